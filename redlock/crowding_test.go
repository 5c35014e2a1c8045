package redlock_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlock"
)

func TestStuckCallsOfUsersLeaveRoomForStatusAndRepair(t *testing.T) {
	const stepsOfOnePurpose = 8
	b := realBed(t, 3)
	var holding atomic.Bool
	var stuck, changes atomic.Int32
	c := clientOf(t, b.connect(b.Addrs(), beforeEach(func(cmd redis.Cmder) error {
		if isStep(cmd, "change") {
			changes.Add(1)
		}
		if holding.Load() && isStep(cmd, "inspect", "entries", "status") {
			stuck.Add(1)
			<-t.Context().Done()
		}
		return nil
	})))
	require.NoError(t, c.Repair(b.ctx))
	// crowd leaves as many steps stuck as the calls can have under way.
	crowd := func(calls ...func(context.Context)) {
		ctx, cancel := context.WithCancel(b.ctx)
		var callers sync.WaitGroup
		stuck.Store(0)
		holding.Store(true)
		for i := range 3 * stepsOfOnePurpose {
			callers.Go(func() { calls[i%len(calls)](ctx) })
		}
		b.await("the steps to be stuck", func() bool { return int(stuck.Load()) >= stepsOfOnePurpose*len(b.Masters) })
		cancel()
		callers.Wait()
		holding.Store(false)
	}

	crowd(func(ctx context.Context) { _, _ = c.Inspect(ctx, "x") }, func(ctx context.Context) { _, _ = c.List(ctx, "*") })
	for _, status := range b.statuses(c) {
		require.NotEqual(t, redlock.Failing, status.State)
	}

	crowd(func(ctx context.Context) { _, _ = c.Status(ctx) })
	require.NoError(t, b.raw[2].FlushAll(b.ctx).Err())
	require.NoError(t, c.Repair(b.ctx))
	require.Positive(t, changes.Load(), "the repair found no room, and had to go round the user's clients")
}
