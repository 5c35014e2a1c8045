package redlock_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

func TestAnOverrunHolderCannotTouchTheNext(t *testing.T) {
	b := anyBed(t, 3)
	c, rival := b.client(), b.client()
	old := b.acquire(c, "x", fixed, redlock.WithTTL(500*time.Millisecond))
	next := b.acquire(rival, "x", longLease)
	require.ErrorIs(t, context.Cause(old.Context()), redlock.ErrLost)
	require.ErrorIs(t, old.Release(b.ctx), redlock.ErrLost)
	b.requireHeld(c, "x")

	var guard fencing.Memory
	write := func(context.Context) error { return nil }
	require.NoError(t, guard.Do(b.ctx, "x", next.Token(), write))
	require.ErrorIs(t, guard.Do(b.ctx, "x", old.Token(), write), fencing.ErrStale)
	require.NoError(t, next.Release(b.ctx))
}

func TestExtendingAfterAnotherHolderCameAndWentReportsLoss(t *testing.T) {
	b := anyBed(t, 5)
	old := b.acquire(b.client(), "x", fixed, longLease)
	b.awaitCopies("x", 5)
	b.erase("x")
	b.cycle(b.client(), "x")
	require.ErrorIs(t, old.Extend(b.ctx, time.Hour), redlock.ErrLost)
	require.ErrorIs(t, old.Extend(b.ctx, time.Hour), redlock.ErrLost, "a lost lock stays lost")
	require.Zero(t, old.Validity())
	b.awaitOnlyState()
}

func TestExtendLengthensNeverShortensAndRegainsItsMargin(t *testing.T) {
	b := anyBed(t, 5)
	lock := b.acquireOnThree(b.client(), "x", fixed, redlock.WithTTL(time.Minute))
	require.NoError(t, lock.Extend(b.ctx, time.Hour))
	b.awaitCopies("x", 5)
	require.NoError(t, lock.Extend(b.ctx, patience))
	require.Greater(t, lock.Validity(), 50*time.Minute)
	for _, raw := range b.raw {
		b.await("the key lasts", func() bool { return raw.PTTL(b.ctx, "lock:x").Val() > 50*time.Minute })
	}
	require.ErrorContains(t, lock.Extend(b.ctx, 0), "too short")
}

func TestExtendNamesAMasterThatARivalOccupiesAndSucceedsOnceItLeaves(t *testing.T) {
	b := anyBed(t, 5)
	lock := b.acquire(b.client(), "x", fixed, longLease)
	b.awaitCopies("x", 5)
	require.NoError(t, b.raw[4].Set(b.ctx, "lock:x", "a rival's failed attempt", time.Hour).Err())
	require.NoError(t, b.Masters[0].Kill())
	require.NoError(t, b.Masters[1].Kill())
	err := lock.Extend(b.ctx, time.Hour)
	require.ErrorIs(t, err, redlock.ErrNoQuorum)
	require.ErrorContains(t, err, b.Addrs()[4]+": another client has the name there")
	require.Positive(t, lock.Validity())
	require.NoError(t, b.raw[4].Del(b.ctx, "lock:x").Err())
	require.NoError(t, lock.Extend(b.ctx, time.Hour))
}

func TestReleaseGoesOutWithAnEndedContext(t *testing.T) {
	b := anyBed(t, 3)
	ctx, cancel := context.WithCancel(b.ctx)
	lock, err := b.client().Acquire(ctx, "x", longLease)
	require.NoError(t, err)
	b.awaitCopies("x", 3)
	cancel()
	require.NoError(t, lock.Context().Err(), "the lock outlives the context of its acquire")
	require.NotErrorIs(t, lock.Release(ctx), redlock.ErrLost)
	require.Equal(t, context.Canceled, context.Cause(lock.Context()))
	b.awaitCopies("x", 0)
}

func TestAfterItsKeysAreDeletedOnlyTheNewHandleIsRenewed(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	const ttl = 2 * time.Second
	old := b.acquire(c, "x", redlock.WithTTL(ttl))
	b.awaitCopies("x", 3)
	b.erase("x")
	fresh := b.acquire(c, "x", redlock.WithTTL(ttl))
	require.ErrorIs(t, b.awaitEnd(old.Context()), redlock.ErrLost)
	time.Sleep(ttl)
	b.requireHeld(b.client(), "x")
	require.NoError(t, fresh.Release(b.ctx))
}

func TestACutOffHolderKnowsBeforeARivalWins(t *testing.T) {
	b := realBed(t, 5)
	c, paths := b.linked()
	lock := b.acquire(c, "x", redlock.WithTTL(time.Second))
	ctx, ended := lock.Context(), lock.Context().Done()
	rival := b.goAcquire(b.client(), "x")
	paths[:3].each((*link.Link).Cut)
	b.won(rival)
	require.ErrorIs(t, context.Cause(ctx), redlock.ErrLost)
	<-ended
	paths.each((*link.Link).Heal)
}

func TestReentryIsCountedAndCostsNoRoundTrip(t *testing.T) {
	b := anyBed(t, 3)
	c, paths := b.linked()
	outer := b.acquire(c, "x", longLease)
	b.flush(c)
	before := paths.sent()
	derived, cancel := context.WithTimeout(outer.Context(), patience)
	defer cancel()
	middle, err := c.Acquire(derived, "x")
	require.NoError(t, err)
	inner, err := c.TryAcquire(middle.Context(), "x")
	require.NoError(t, err)
	require.NoError(t, c.Do(inner.Context(), "x", func(ctx context.Context, token fencing.Token) error {
		require.Equal(t, outer.Token(), token)
		return c.Do(ctx, "x", nothing)
	}))
	require.NoError(t, middle.Release(b.ctx))
	require.NoError(t, middle.Release(b.ctx), "and does not count twice")
	require.NoError(t, outer.Release(b.ctx))
	require.Equal(t, before, paths.sent())

	require.Error(t, outer.Context().Err())
	require.NoError(t, inner.Context().Err())
	b.requireHeld(c, "x")
	_, err = b.client().TryAcquire(inner.Context(), "x")
	require.ErrorIs(t, err, redlock.ErrHeld, "another client does not re-enter")
	other, err := c.TryAcquire(inner.Context(), "y")
	require.NoError(t, err)
	require.NoError(t, other.Release(b.ctx))
	require.NoError(t, inner.Release(b.ctx))
	b.awaitOnlyState()
}

func TestALostLockCannotBeReentered(t *testing.T) {
	b := anyBed(t, 1)
	c := b.client()
	lock := b.acquire(c, "x", fixed, redlock.WithTTL(500*time.Millisecond))
	require.ErrorIs(t, b.awaitEnd(lock.Context()), redlock.ErrLost)
	_, err := c.Acquire(lock.Context(), "x")
	require.ErrorIs(t, err, redlock.ErrLost)
	fresh, err := c.Acquire(context.WithoutCancel(lock.Context()), "x")
	require.NoError(t, err)
	require.Greater(t, fresh.Token(), lock.Token())
}

func TestAHandedOverLockIsResumedOnce(t *testing.T) {
	b := anyBed(t, 5)
	origin, heir := b.client(), b.client()
	lock := b.acquire(origin, "x\xff.y", longLease)
	inner, err := origin.Acquire(lock.Context(), "x\xff.y")
	require.NoError(t, err)
	_, err = lock.Handover(b.ctx)
	require.ErrorContains(t, err, "re-entered")
	require.NoError(t, inner.Release(b.ctx))

	text, err := lock.Handover(b.ctx)
	require.NoError(t, err)
	require.Zero(t, lock.Validity())
	require.NoError(t, lock.Release(b.ctx))
	require.NoError(t, origin.Close())
	b.requireHeld(heir, "x\xff.y")

	_, err = heir.Resume(b.ctx, text[:len(text)-1])
	require.ErrorContains(t, err, "damaged")
	_, err = b.client(redlock.WithPrefix("other:")).Resume(b.ctx, text)
	require.ErrorContains(t, err, "prefix")
	resumed, err := heir.Resume(b.ctx, text+"\r\n")
	require.NoError(t, err)
	require.Equal(t, lock.Token(), resumed.Token())
	b.flush(heir)
	_, err = b.client().Resume(b.ctx, text)
	require.ErrorIs(t, err, redlock.ErrLost)

	require.NoError(t, resumed.Extend(b.ctx, time.Hour))
	require.NoError(t, resumed.Release(b.ctx))
	_, err = heir.Resume(b.ctx, text)
	require.ErrorIs(t, err, redlock.ErrLost)
	b.awaitOnlyState()
	require.Greater(t, b.cycle(heir, "x\xff.y"), lock.Token())
}
