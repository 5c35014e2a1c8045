package event

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAStuckObserverLosesRenewalsButNoLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, seen := make(chan struct{}), map[Kind]int{}
		bus := NewBus(func(_ context.Context, e Event) {
			<-release
			seen[e.Kind]++
		}, true)
		bus.Post(t.Context(), Event{Kind: Renew})
		synctest.Wait()
		for range maxQueued + 10 {
			bus.Post(t.Context(), Event{Kind: Renew})
		}
		loss := bus.Post(t.Context(), Event{Kind: Loss})
		close(release)
		bus.Flush(time.Second)
		loss.Deliver()
		require.Equal(t, map[Kind]int{Renew: 1 + maxQueued, Loss: 1}, seen)
	})
}

func TestACallersEventWaitsOnlyBrieflyForAnEarlierOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		bus := NewBus(func(_ context.Context, e Event) {
			if e.Kind == Master {
				<-release
			}
		}, true)
		start := time.Now()
		bus.Post(t.Context(), Event{Kind: Master, Start: start})
		bus.Report(t.Context(), Event{Kind: Acquire, Start: start})
		require.Equal(t, patience, time.Since(start))
	})
}
