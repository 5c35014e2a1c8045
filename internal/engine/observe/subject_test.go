package observe

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestALeaderStandsThroughFailedQuestionsAndNoLongerThanItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		start, s := time.Now(), &subject{stale: make(chan struct{}, 1)}
		s.latest.Store(&answer{replaced: make(chan struct{})})
		go s.follow(ctx, func(context.Context, string) (string, time.Time, error) {
			if time.Since(start) > 0 {
				return "", time.Time{}, errors.New("no answer")
			}
			return "rf1 id=7~1 1 host pod-a", start.Add(5 * time.Second), nil
		})
		time.Sleep(time.Minute)
		synctest.Wait()
		last := s.latest.Load()
		require.Equal(t, "pod-a", last.holder.Label)
		require.Equal(t, start.Add(5*time.Second), last.until)
		require.InDelta(t, 70, s.asked.Load(), 15, "about one a second, and a few more as the lease ends")
	})
}

func TestAnAnnouncementAsksAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		s := &subject{stale: make(chan struct{}, 1)}
		s.latest.Store(&answer{replaced: make(chan struct{})})
		go s.follow(ctx, func(context.Context, string) (string, time.Time, error) { return "", time.Time{}, nil })
		synctest.Wait()
		s.stale <- struct{}{}
		synctest.Wait()
		require.EqualValues(t, 2, s.latest.Load().question)
	})
}

func TestALeaseThatWasShownToEndComesBackOnlyIfItWasRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		shown := answer{until: start.Add(time.Second), atMost: start.Add(1100 * time.Millisecond)}
		closerGuess, renewed := start.Add(1050*time.Millisecond), start.Add(2*time.Second)
		require.True(t, shown.isOutdatedBy(closerGuess))
		time.Sleep(time.Second)
		require.False(t, shown.isOutdatedBy(closerGuess))
		require.True(t, shown.isOutdatedBy(renewed))
	})
}

func TestAKeyThatLingersOnOneMasterDoesNotBringALeaderBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		start, s := time.Now(), &subject{stale: make(chan struct{}, 1)}
		end := start.Add(3 * time.Second)
		s.latest.Store(&answer{replaced: make(chan struct{})})
		go s.follow(ctx, func(context.Context, string) (string, time.Time, error) {
			const leader = "rf1 id=7~1 1 host pod-a"
			if left := time.Until(end); left > 0 {
				return leader, end.Add(-left / 100), nil // each answer allows for less drift than the last
			}
			return leader, end.Add(100 * time.Millisecond), nil
		})
		time.Sleep(4 * time.Second)
		synctest.Wait()
		require.WithinRange(t, s.latest.Load().until, end.Add(-30*time.Millisecond), end)
	})
}
