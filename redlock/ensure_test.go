package redlock_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

func (b *bed) ensure(c *redlock.Client, at time.Time) bool {
	b.t.Helper()
	ran, err := c.Ensure(b.ctx, "job", at, nothing)
	require.NoError(b.t, err)
	return ran
}

func TestEnsureRunsASlotUntilItSucceeds(t *testing.T) {
	b := anyBed(t, 3)
	failure := errors.New("the mail server is down")
	var runs, inside, failures, successes atomic.Int32
	var instances errgroup.Group
	for range 5 {
		c := b.client()
		instances.Go(func() error {
			ran, err := c.Ensure(b.ctx, "job", slot(1), func(context.Context, fencing.Token) error {
				defer inside.Add(-1)
				if inside.Add(1) != 1 {
					return errors.New("two runs overlap")
				}
				time.Sleep(20 * time.Millisecond)
				if runs.Add(1) < 3 {
					return failure
				}
				return nil
			})
			if ran && errors.Is(err, failure) {
				failures.Add(1)
				return nil
			} else if ran {
				successes.Add(1)
			}
			return err
		})
	}
	require.NoError(t, instances.Wait())
	require.Equal(t, []int32{3, 2, 1}, []int32{runs.Load(), failures.Load(), successes.Load()})
	require.False(t, b.once(b.client(), slot(1)), "Once shares the record")
}

func TestEnsureLeavesTheSlotToAnotherAfterAPanic(t *testing.T) {
	b := anyBed(t, 1)
	c := b.client()
	require.Panics(t, func() {
		_, _ = c.Ensure(b.ctx, "job", slot(1), func(context.Context, fencing.Token) error { panic("a bug") })
	})
	require.True(t, b.ensure(c, slot(1)))
	require.False(t, b.ensure(c, slot(1)))
}

func TestAStandbyTakesOverFromARunThatIsCutOff(t *testing.T) {
	b := anyBed(t, 3)
	c, paths := b.linked()
	standby := b.client()
	ran, err := c.Ensure(b.ctx, "job", slot(1), func(ctx context.Context, _ fencing.Token) error {
		paths.each((*link.Link).Sever)
		require.True(t, b.ensure(standby, slot(1)))
		require.ErrorIs(t, context.Cause(ctx), redlock.ErrLost)
		require.True(t, b.ensure(standby, slot(2)))
		paths.each((*link.Link).Heal)
		b.cycle(c, "the masters are back")
		return nil
	}, redlock.WithTTL(2*time.Second))
	require.True(t, ran)
	require.ErrorIs(t, err, redlock.ErrLost)
	require.False(t, b.ensure(standby, slot(2)), "the late record did not replace the newer one")
}

func TestASuccessIsRecordedAfterTheContextHasEnded(t *testing.T) {
	b := anyBed(t, 3)
	c, paths := b.linked()
	ctx, cancel := context.WithCancel(b.ctx)
	ran, err := c.Ensure(ctx, "job", slot(1), func(context.Context, fencing.Token) error {
		cancel()
		return nil
	})
	require.True(t, ran)
	require.NoError(t, err)
	require.False(t, b.ensure(c, slot(1)))

	ran, err = c.Ensure(b.ctx, "job", slot(2), func(context.Context, fencing.Token) error {
		paths.each((*link.Link).Sever)
		time.AfterFunc(200*time.Millisecond, func() { paths.each((*link.Link).Heal) })
		return nil
	})
	require.True(t, ran)
	require.NoError(t, err, "it waits out a missing quorum")
	require.False(t, b.ensure(c, slot(2)))
}

func TestSlotsFromTheFutureAreAnErrorUntilTheyAreForgotten(t *testing.T) {
	b := anyBed(t, 3)
	c, now := b.client(), time.Now().Truncate(time.Minute)
	for i := range 64 {
		require.True(t, b.once(c, now.AddDate(1, 0, i)))
	}
	_, err := c.Once(b.ctx, "job", now, nothing)
	require.ErrorIs(t, err, redlock.ErrSlotsAhead)
	_, err = c.Ensure(b.ctx, "job", now, nothing)
	require.ErrorIs(t, err, redlock.ErrSlotsAhead)
	require.False(t, b.once(c, now.AddDate(1, 0, 0)), "this one did run")

	forgotten, err := c.ForgetSlots(b.ctx, "job", now.AddDate(1, 0, 1))
	require.NoError(t, err)
	require.Equal(t, 63, forgotten)
	require.True(t, b.once(c, now))
	jobs, err := c.Jobs(b.ctx, "j*")
	require.NoError(t, err)
	require.Equal(t, []redlock.Job{{Name: "job", Slots: []time.Time{now, now.AddDate(1, 0, 0)}}}, jobs)
}
