package repair_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/redlock"
)

// A try that finds no quorum calls Demand, and has no other wait, so these tests time Demand by it.

func TestADemandWaitsThroughAFounding(t *testing.T) {
	onBlankMasters(t, 3, func(t *testing.T, b *bed) {
		start := time.Now()
		_, err := b.client().TryAcquire(b.ctx, "x")
		require.NoError(t, err)
		require.GreaterOrEqual(t, time.Since(start), quorum.FoundingWait)
		require.Less(t, time.Since(start), quorum.FoundingWait+time.Second)
	})
}

func TestADemandEndsWithItsContext(t *testing.T) {
	onBlankMasters(t, 3, func(t *testing.T, b *bed) {
		ctx, cancel := context.WithTimeout(b.ctx, quorum.FoundingWait/2)
		defer cancel()
		start := time.Now()
		_, err := b.client().TryAcquire(ctx, "x")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, quorum.FoundingWait/2, time.Since(start))
	})
}

func TestADemandEndsWhenTheClientIsClosed(t *testing.T) {
	onBlankMasters(t, 3, func(t *testing.T, b *bed) {
		c, start := b.client(), time.Now()
		time.AfterFunc(quorum.FoundingWait/2, func() { _ = c.Close() })
		_, err := c.TryAcquire(b.ctx, "x")
		require.ErrorIs(t, err, redlock.ErrClosed)
		require.Equal(t, quorum.FoundingWait/2, time.Since(start))
	})
}

func TestADemandDoesNotWaitThroughARecover(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		b.leave("held")
		b.restartEmpty(0, 1)
		start := time.Now()
		_, err := b.client().TryAcquire(b.ctx, "x")
		require.ErrorIs(t, err, redlock.ErrNoQuorum)
		require.ErrorContains(t, err, "grants resume in")
		require.Less(t, time.Since(start), time.Second)
	})
}

func TestMastersThatAreWipedAgainAndAgainDoNotTrapADemand(t *testing.T) {
	onBlankMasters(t, 1, func(t *testing.T, b *bed) {
		c, start := b.client(), time.Now()
		tried := make(chan error, 1)
		go func() {
			_, err := c.TryAcquire(b.ctx, "x")
			tried <- err
		}()
		b.await("the try ends", func() bool {
			b.do(0, "FLUSHALL")
			return len(tried) > 0
		})
		require.ErrorIs(t, <-tried, redlock.ErrNoQuorum)
		require.Less(t, time.Since(start), quorum.FoundingWait+quorum.VoteLifetime+time.Second)
	})
}
