package redlock_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

func TestShutdownLetsWorkFinishAndRefusesMore(t *testing.T) {
	b := anyBed(t, 3)
	c, other := b.client(), b.client()
	b.acquire(other, "busy", longLease)
	waiting := b.goAcquire(c, "busy")
	b.awaitWaiters("busy", 1)
	const ttl = 2 * time.Second
	stopped := make(chan error, 1)
	ran, err := c.Ensure(b.ctx, "job", slot(1), func(ctx context.Context, _ fencing.Token) error {
		go func() { stopped <- c.Shutdown(b.ctx) }()
		require.ErrorIs(t, (<-waiting).err, redlock.ErrClosed)
		b.await("new locks are refused", func() bool { return errors.Is(c.Do(b.ctx, "new", nothing), redlock.ErrClosed) })
		time.Sleep(ttl + ttl/4)
		b.requireHeld(other, "job")
		b.flush(other) // or a slow master could grant that attempt after the release
		require.Empty(t, stopped)
		return c.Do(ctx, "job", nothing)
	}, redlock.WithTTL(ttl))
	require.True(t, ran)
	require.NoError(t, err)
	require.NoError(t, <-stopped)
	require.Zero(t, b.copies("job"))
	require.False(t, b.ensure(other, slot(1)))
	_, err = c.Status(b.ctx)
	require.ErrorIs(t, err, redlock.ErrClosed)
}

func TestTheLastReleaseBeforeAShutdownSucceeds(t *testing.T) {
	b := anyBed(t, 3)
	for range 20 {
		c := b.client()
		lock := b.acquire(c, "x")
		stopped := make(chan error, 1)
		go func() { stopped <- c.Shutdown(b.ctx) }()
		time.Sleep(time.Millisecond)
		require.NoError(t, lock.Release(b.ctx))
		require.NoError(t, <-stopped)
	}
}

func TestShutdownGivesUpItsLocksWhenItsContextEnds(t *testing.T) {
	b := anyBed(t, 3)
	c := b.client()
	lock := b.acquire(c, "x", longLease)
	ctx, cancel := context.WithTimeout(b.ctx, 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, c.Shutdown(ctx), context.DeadlineExceeded)
	require.ErrorIs(t, context.Cause(lock.Context()), redlock.ErrClosed)
	b.awaitCopies("x", 0)
	require.NoError(t, b.client().Shutdown(ctx), "with nothing held, nothing is cut short")
}
