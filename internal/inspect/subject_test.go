package inspect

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
		go s.follow(ctx, func(context.Context, string) (sighting, error) {
			if time.Since(start) > 0 {
				return sighting{}, errors.New("no answer")
			}
			return sighting{Value: "rf1 id=7~1 1 host pod-a", Until: start.Add(5 * time.Second)}, nil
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
		go s.follow(ctx, func(context.Context, string) (sighting, error) { return sighting{}, nil })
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
		go s.follow(ctx, func(context.Context, string) (sighting, error) {
			const leader = "rf1 id=7~1 1 host pod-a"
			if left := time.Until(end); left > 0 {
				return sighting{Value: leader, Until: end.Add(-left / 100)}, nil // each answer allows for less drift than the last
			}
			return sighting{Value: leader, Until: end.Add(100 * time.Millisecond)}, nil
		})
		time.Sleep(4 * time.Second)
		synctest.Wait()
		require.WithinRange(t, s.latest.Load().until, end.Add(-30*time.Millisecond), end)
	})
}

func TestADoubtfulSightingShowsOnlyALaterLeaderOrThePresentOne(t *testing.T) {
	const ann, bob, candidate = "rf1 id=7~1 1 host ann", "rf1 id=8~1 1 host bob", "rf1 id~1 1 host candidate"
	type step struct {
		second   int
		value    string
		doubtful bool
	}
	// Every sighting has three seconds left.
	for name, c := range map[string]struct {
		steps []step
		label string
		until int
	}{
		"the first leader":               {[]step{{0, ann, true}}, "ann", 3},
		"a later leader":                 {[]step{{0, ann, false}, {1, bob, true}}, "bob", 4},
		"a renewal":                      {[]step{{0, ann, false}, {1, ann, true}}, "ann", 4},
		"not an earlier leader":          {[]step{{0, bob, false}, {1, ann, true}}, "bob", 3},
		"not a candidate":                {[]step{{0, ann, false}, {1, candidate, true}}, "ann", 3},
		"not one that has resigned":      {[]step{{0, ann, false}, {1, "", false}, {2, ann, true}}, "", 4},
		"not one whose lease has ended":  {[]step{{0, ann, false}, {4, ann, true}}, "ann", 3},
		"unless a majority shows it too": {[]step{{0, ann, false}, {4, ann, true}, {5, ann, false}}, "ann", 8},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var known answer
				start := time.Now()
				for _, s := range c.steps {
					time.Sleep(time.Until(start.Add(time.Duration(s.second) * time.Second)))
					known.learn(sighting{Value: s.value, Until: time.Now().Add(3 * time.Second), Doubtful: s.doubtful}, time.Now())
				}
				require.Equal(t, c.label, known.holder.Label)
				require.Equal(t, time.Duration(c.until)*time.Second, known.until.Sub(start))
			})
		})
	}
}
