package redlock_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

func TestAFailedMinorityIsBypassedAndUsedAgain(t *testing.T) {
	t.Parallel()
	restart := func(m testbed.Master) error { return m.Restart(false) }
	for fault, steps := range map[string][2]func(testbed.Master) error{
		"frozen": {testbed.Master.Freeze, testbed.Master.Resume},
		"dead":   {testbed.Master.Kill, restart},
	} {
		t.Run(fault, func(t *testing.T) {
			b := realBed(t, 5)
			c := b.client()
			last := b.cycle(c, "x")
			require.NoError(t, steps[0](b.Masters[0]))
			require.NoError(t, steps[0](b.Masters[1]))
			for range 2000 { // far more than the bed's deadline allows if any call waits for them
				token := b.cycle(c, "x", longLease)
				require.Greater(t, token, last)
				last = token
			}
			require.NoError(t, steps[1](b.Masters[0]))
			require.NoError(t, steps[1](b.Masters[1]))
			b.await("they vote again", func() bool {
				lock := b.acquire(c, "probe")
				defer func() { require.NoError(t, lock.Release(b.ctx)) }()
				time.Sleep(10 * time.Millisecond)
				return b.copies("probe") == 5 && b.isMember(0) && b.isMember(1)
			})
			require.NoError(t, b.Masters[2].Kill())
			require.NoError(t, b.Masters[3].Kill())
			require.Greater(t, b.cycle(c, "x"), last)
		})
	}
}

func TestAMasterWhoseNameDoesNotResolveIsBypassed(t *testing.T) {
	b := anyBed(t, 3)
	// The resolver refuses an empty label without asking anyone.
	c := dial(t, []string{b.Addrs()[0], b.Addrs()[1], "no..host:6379"})
	require.Positive(t, b.cycle(c, "x"))
}

func TestADeadlineIsKeptWhileAMajorityIsFrozen(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	lock := b.acquire(c, "held", longLease)
	b.awaitCopies("held", 3)
	require.NoError(t, b.Masters[0].Freeze())
	require.NoError(t, b.Masters[1].Freeze())
	for _, call := range []func(context.Context) error{
		func(ctx context.Context) error { _, err := c.TryAcquire(ctx, "x", longLease); return err },
		func(ctx context.Context) error { _, err := c.Acquire(ctx, "x", longLease); return err },
		func(ctx context.Context) error { _, err := c.Inspect(ctx, "x"); return err },
		func(ctx context.Context) error { return lock.Extend(ctx, time.Hour) },
		lock.Release,
	} {
		ctx, cancel := context.WithTimeout(b.ctx, 200*time.Millisecond)
		err := call(ctx)
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, redlock.ErrNoQuorum)
		require.ErrorContains(t, err, b.Addrs()[0]+": no answer", "and not go-redis's own timeout")
	}
	require.NoError(t, b.Masters[0].Resume())
	require.NoError(t, b.Masters[1].Resume())
	b.awaitOnlyState()
}

func TestGrantsThatArriveAfterTheLeaseDoNotCount(t *testing.T) {
	b := realBed(t, 3)
	c, paths := b.linked()
	paths.each((*link.Link).HoldReplies)
	late := make(chan error, 1)
	go func() {
		_, err := c.TryAcquire(b.ctx, "x", redlock.WithTTL(time.Second))
		late <- err
	}()
	b.awaitCopies("x", 3)
	b.awaitCopies("x", 0)
	paths.each((*link.Link).Heal)
	require.ErrorIs(t, <-late, redlock.ErrNoQuorum)
}

func TestALostReplyCostsNeitherTheLockNorTheOrder(t *testing.T) {
	b := realBed(t, 1)
	c, paths := b.linked()
	before := b.cycle(c, "x")
	paths[0].LoseNextReply()
	lock, err := c.TryAcquire(b.ctx, "x", longLease)
	require.NoError(t, err)
	require.Equal(t, before+2, lock.Token(), "the request ran twice")
	paths[0].LoseNextReply()
	require.NoError(t, lock.Release(b.ctx))
	require.Greater(t, b.cycle(c, "x"), lock.Token())
}

func TestALostReplyDoesNotHideALoss(t *testing.T) {
	b := realBed(t, 1)
	c, paths := b.linked()
	lock := b.acquire(c, "x", longLease)
	b.erase("x")
	paths[0].LoseNextReply()
	require.ErrorIs(t, lock.Extend(b.ctx, time.Hour), redlock.ErrLost, "a second run must not find a key that the first has set")
}

func TestAFullMasterStillReleases(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	lock := b.acquire(c, "x", longLease)
	b.everywhere("CONFIG", "SET", "maxmemory", "1")
	_, err := c.TryAcquire(b.ctx, "y")
	require.ErrorIs(t, err, redlock.ErrNoQuorum)
	require.ErrorContains(t, err, "OOM")
	require.NoError(t, lock.Release(b.ctx))
	require.Zero(t, b.copies("x"))
}

func TestAnAcquireThatAFrozenMasterRunsLateIsStillReleased(t *testing.T) {
	const ttl = 4 * time.Second
	b := realBed(t, 1)
	c := b.client()
	b.flush(c)
	require.NoError(t, b.Masters[0].Freeze())
	_, err := c.Acquire(b.ctx, "x", redlock.WithTTL(ttl), redlock.WithWait(200*time.Millisecond))
	require.ErrorIs(t, err, redlock.ErrNoQuorum)
	time.Sleep(ttl + 100*time.Millisecond) // the key's own time starts only when the master wakes
	require.NoError(t, b.Masters[0].Resume())
	b.awaitOnlyState()
	b.flush(c)
	require.Zero(t, b.copies("x"))
	require.Zero(t, b.info(0, "stats", "expired_keys:"), "the key was left to expire")
}
