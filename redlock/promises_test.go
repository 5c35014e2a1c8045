package redlock_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

func TestAReleaseTellsOfALossThatAFarMasterConfirms(t *testing.T) {
	b := realBed(t, 3)
	c, paths := b.linked()
	lock := b.acquire(c, "x", fixed, longLease)
	b.awaitCopies("x", 3)
	b.await("every reply has arrived", idle(c))
	b.part(1, 2).erase("x")
	paths[2].Delay(100 * time.Millisecond)
	require.ErrorIs(t, lock.Release(b.ctx), redlock.ErrLost)
}

func TestResumeGivesTheReceiversLeaseEvenIfItIsShorter(t *testing.T) {
	b := realBed(t, 1)
	text, err := b.acquire(b.client(), "x", redlock.WithTTL(time.Hour)).Handover(b.ctx)
	require.NoError(t, err)
	_, err = b.client().Resume(b.ctx, text, redlock.WithTTL(time.Minute))
	require.NoError(t, err)
	require.LessOrEqual(t, b.raw[0].PTTL(b.ctx, "lock:x").Val(), time.Minute)
}

func TestShutdownGrantsTheFurtherLocksThatHeldWorkNeeds(t *testing.T) {
	b := anyBed(t, 3)
	c, other := b.client(), b.client()
	busy := b.acquire(other, "busy", longLease)
	outer, err := multilock.Acquire(b.ctx, c, []string{"a", "b"})
	require.NoError(t, err)
	stopped := make(chan error, 1)
	go func() { stopped <- c.Shutdown(b.ctx) }()
	b.await("new work is refused", func() bool { return errors.Is(c.Do(b.ctx, "new", nothing), redlock.ErrClosed) })

	inner := make(chan outcome, 1)
	go func() {
		lock, err := c.Acquire(outer.Context(), "busy")
		inner <- outcome{lock: lock, err: err}
	}()
	b.awaitWaiters("busy", 1)
	b.free(busy)
	lock := b.won(inner)
	require.NoError(t, outer.Release(b.ctx))
	require.ErrorIs(t, c.Do(context.WithoutCancel(outer.Context()), "new", nothing), redlock.ErrClosed, "that work is over")
	require.NoError(t, lock.Extend(b.ctx, time.Minute), "the inner lock outlives the outer")
	b.free(lock)
	require.NoError(t, <-stopped)
}

func TestAnotherLibrarysHashExcludesUntilItExpires(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	b.everywhere("HSET", "lock:x", "thread", "1")
	b.everywhere("PEXPIRE", "lock:x", "60000")
	b.requireRefused(c, "x")
	b.requireRefused(c, "x", redlock.Shared())
	info, err := c.Inspect(b.ctx, "x")
	require.NoError(t, err)
	require.True(t, info.Held)
	_, err = c.ForceRelease(b.ctx, "x")
	require.ErrorContains(t, err, "another library")
	b.everywhere("PEXPIRE", "lock:x", "100")
	b.cycle(c, "x")
}

func TestOnceSeesItsSlotTakenThoughTheNearestMasterMissedTheRecord(t *testing.T) {
	b := realBed(t, 3)
	runner, paths := b.linked()
	paths[2].Sever()
	other, otherPaths := b.linked()
	otherPaths[1].Sever()
	ran, err := runner.Once(b.ctx, "job", slot(1), func(context.Context, fencing.Token) error {
		require.False(t, b.once(other, slot(1)))
		return nil
	})
	require.NoError(t, err)
	require.True(t, ran)
}

func TestForgettingSlotsBringsBackNoOlderOne(t *testing.T) {
	b := anyBed(t, 1)
	c := b.client()
	for i := 1; i <= 70; i++ {
		require.True(t, b.once(c, slot(i)))
	}
	forget := func(from int) int {
		forgotten, err := c.ForgetSlots(b.ctx, "job", slot(from))
		require.NoError(t, err)
		return forgotten
	}
	require.Equal(t, 2, forget(69))
	for i := 1; i <= 70; i++ {
		require.Equal(t, i >= 69, b.once(c, slot(i)), i)
	}
	forget(3)
	jobs, err := c.Jobs(b.ctx, "job")
	require.NoError(t, err)
	require.Empty(t, jobs[0].Slots)
	require.False(t, b.once(c, slot(2)))
	require.True(t, b.once(c, slot(3)))
}

func TestACopyCarriesAJobsPromise(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	require.True(t, b.once(c, slot(1)))
	const record = "lock:job__redfence__once"
	var promised string
	// A call for a taken slot promises a ballot and writes nothing under it, unless it sees the slot before it has the lock.
	b.await("a ballot is only promised", func() bool {
		require.False(t, b.once(c, slot(1)))
		b.flush(c)
		promised = b.raw[1].HGet(b.ctx, record, "promised").Val()
		return promised == b.raw[2].HGet(b.ctx, record, "promised").Val() && promised != b.raw[1].HGet(b.ctx, record, "ballot").Val()
	})
	require.NoError(t, b.Masters[0].Restart(false))
	require.NoError(t, c.Repair(b.ctx))
	require.Equal(t, promised, b.raw[0].HGet(b.ctx, record, "promised").Val())
}

func TestAnExtensionShortensNoLease(t *testing.T) {
	b := realBed(t, 1)
	for name, opts := range map[string][]redlock.LockOption{"plain": nil, "reader": {redlock.Shared()}, "slot": {redlock.WithLimit(1)}} {
		lock := b.acquire(b.client(), name, append(opts, fixed, redlock.WithTTL(time.Hour))...)
		require.NoError(t, lock.Extend(b.ctx, time.Minute))
		require.Greater(t, b.raw[0].PTTL(b.ctx, "lock:"+name).Val(), 2*time.Minute, name)
	}
	soon := strconv.FormatInt(time.Now().Add(2*time.Minute).UnixMilli(), 10)
	require.EqualValues(t, 1, b.raw[0].ZCount(b.ctx, "lock:reader__redfence__holders", soon, "+inf").Val(), "the reader's own lease")
}

func TestAReaderWhoseLeaseHasEndedOnTheMasterCannotExtend(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	early := b.acquire(c, "x", redlock.Shared(), fixed, redlock.WithTTL(time.Minute))
	b.acquire(c, "x", redlock.Shared(), fixed, redlock.WithTTL(time.Hour))
	const holders = "lock:x__redfence__holders"
	b.everywhere("ZADD", holders, "1000", b.raw[0].ZRange(b.ctx, holders, 0, 0).Val()[0]) // as if the master's clock had jumped
	require.ErrorIs(t, early.Extend(b.ctx, time.Minute), redlock.ErrLost)
}
