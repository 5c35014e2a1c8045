package redlock_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

func slot(i int) time.Time { return time.Unix(int64(60*i), 0) }

func (b *bed) once(c *redlock.Client, at time.Time) bool {
	b.t.Helper()
	ran, err := c.Once(b.ctx, "job", at, nothing)
	require.NoError(b.t, err)
	return ran
}

func TestEachSlotRunsOnceAcrossInstances(t *testing.T) {
	b := anyBed(t, 5)
	var runs [20]atomic.Int32
	var reported, inside atomic.Int32
	var instances errgroup.Group
	for instance := range 3 {
		c := b.client()
		instances.Go(func() error {
			for i := range runs {
				time.Sleep(time.Duration(instance*(i%3)) * time.Millisecond)
				ran, err := c.Once(b.ctx, "job", slot(i), func(context.Context, fencing.Token) error {
					defer inside.Add(-1)
					runs[i].Add(1)
					if inside.Add(1) != 1 {
						return errors.New("two runs overlap")
					}
					time.Sleep(time.Millisecond)
					return nil
				})
				if err != nil {
					return err
				}
				if ran {
					reported.Add(1)
				}
			}
			return nil
		})
	}
	require.NoError(t, instances.Wait())
	for i := range runs {
		require.EqualValues(t, 1, runs[i].Load(), "slot %d", i)
	}
	require.EqualValues(t, len(runs), reported.Load())
}

func TestALongRunHoldsUpTheNextSlotButNotItsOwnCallers(t *testing.T) {
	b := realBed(t, 3)
	c, other := b.client(), b.client()
	var next errgroup.Group
	var over atomic.Bool
	const ttl = 2 * time.Second
	ran, err := c.Once(b.ctx, "job", slot(1), func(ctx context.Context, _ fencing.Token) error {
		defer over.Store(true)
		require.False(t, b.once(other, slot(1)))
		ran, err := other.Once(b.ctx, "job", slot(1), nothing, redlock.WithWait(0))
		require.NoError(t, err)
		require.False(t, ran)
		_, err = other.Once(b.ctx, "job", slot(2), nothing, redlock.WithWait(0))
		require.ErrorIs(t, err, redlock.ErrHeld)
		_, err = c.Once(ctx, "job", slot(3), nothing)
		require.ErrorContains(t, err, "under the lock")
		next.Go(func() error {
			if ran, err := other.Once(b.ctx, "job", slot(2), nothing); !ran || !over.Load() {
				return errors.Join(errors.New("the next slot overlapped or did not run"), err)
			}
			return nil
		})
		time.Sleep(ttl + ttl/4)
		return nil
	}, redlock.WithTTL(ttl))
	require.NoError(t, err)
	require.True(t, ran)
	require.NoError(t, next.Wait())
}

func TestSlotsAreInstantsInAnyOrderWithinABoundedHistory(t *testing.T) {
	b := anyBed(t, 1)
	c := b.client()
	require.True(t, b.once(c, slot(2)))
	require.True(t, b.once(c, slot(1)), "an instance whose clock is behind")
	require.False(t, b.once(c, slot(1).In(time.FixedZone("east", 3600))))
	for i := 3; i < 200; i++ {
		require.True(t, b.once(c, slot(i)))
	}
	require.False(t, b.once(c, slot(1)), "forgotten, and still not repeated")
	require.Less(t, len(b.raw[0].HGet(b.ctx, "lock:job__redfence__once", "value").Val()), 4096)
}

func TestAFailedRunIsNotRepeated(t *testing.T) {
	b := anyBed(t, 3)
	c, failure := b.client(), errors.New("the mail server is down")
	ran, err := c.Once(b.ctx, "job", slot(1), func(context.Context, fencing.Token) error { return failure })
	require.True(t, ran)
	require.ErrorIs(t, err, failure)
	require.False(t, b.once(c, slot(1)))
}

func TestOnceWaitsOutAMissingQuorum(t *testing.T) {
	b := anyBed(t, 3)
	c, paths := b.linked()
	paths[:2].each((*link.Link).Cut)
	ran, err := c.Once(b.ctx, "job", slot(1), nothing, redlock.WithWait(200*time.Millisecond))
	require.False(t, ran)
	require.ErrorIs(t, err, redlock.ErrNoQuorum)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	time.AfterFunc(300*time.Millisecond, paths[0].Heal)
	require.True(t, b.once(c, slot(1)))
	paths[1].Heal()
}

func TestASlotSurvivesARejoin(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	require.True(t, b.once(c, slot(1)))
	b.flush(c)
	require.NoError(t, b.raw[2].Del(b.ctx, "lock:job__redfence__once").Err()) // as if it had missed the write
	require.NoError(t, b.Masters[0].Restart(false))
	require.NoError(t, c.Repair(b.ctx))
	require.NoError(t, b.Masters[1].Kill())
	require.False(t, b.once(c, slot(1)))
	require.True(t, b.once(c, slot(2)))
}

func TestAWaitThatEndsDuringTheRecordDoesNotSpendTheSlot(t *testing.T) {
	const wait = 700 * time.Millisecond
	b := anyBed(t, 3)
	c := clientOf(t, b.connect(b.Addrs(), beforeEach(func(cmd redis.Cmder) error {
		// Each is short of a stall, which would have the call sent again past this hook.
		if isStep(cmd, "promise", "accept") {
			time.Sleep(wait * 4 / 7)
		}
		return nil
	})))
	b.cycle(c, "job")
	ran, err := c.Once(b.ctx, "job", slot(1), nothing, redlock.WithWait(wait))
	require.NoError(t, err)
	require.True(t, ran)
}
