package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/jobs"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/redlock"
)

const jobRecord = "lock:job__redfence__once"

func TestOnceStartsOnlyWhenTheReplicaHasItsRecord(t *testing.T) {
	primary, replica, stream := replicated(t)
	c, paths := primary.breakable()
	ran, err := c.Once(primary.ctx, "job", slot(1), func(ctx context.Context, _ fencing.Token) error {
		return replica.raw[0].HGet(ctx, jobRecord, "value").Err()
	})
	require.NoError(t, err)
	require.True(t, ran)

	require.NoError(t, replica.Masters[0].Freeze())
	// The wait of three seconds runs out while the primary is being asked, which must not get the blame.
	var delaying sync.WaitGroup
	delaying.Go(func() {
		time.Sleep(2800 * time.Millisecond)
		paths[0].HoldReplies()
		time.Sleep(400 * time.Millisecond)
		paths[0].Heal()
	})
	ran, err = c.Once(primary.ctx, "job", slot(2), nothing, redlock.WithWait(time.Second))
	delaying.Wait()
	require.ErrorContains(t, err, "replica")
	require.False(t, ran)

	stream[0].Cut()
	require.NoError(t, replica.Masters[0].Kill())
	primary.everywhere("CLIENT", "KILL", "TYPE", "replica")
	require.True(t, primary.once(c, slot(2)), "the record was withdrawn, and a replica that is down stops no job")
}

func TestARunThatOutlivesALossOfDataPutsItsRecordBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		c, other := b.client(), b.client()
		_, err := c.Once(b.ctx, "job", slot(1), func(context.Context, fencing.Token) error {
			require.NoError(t, b.Masters[0].Restart(false))
			b.await("the record is back", func() bool { return b.raw[0].HExists(b.ctx, jobRecord, "value").Val() })
			require.False(t, b.once(other, slot(1)))
			return nil
		}, redlock.WithTTL(5*time.Second))
		require.NoError(t, err)
	})
}

func TestAMasterThatMissedARecoverBringsNoOldRecordBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		short := redlock.WithTTL(3 * time.Second)
		once := func(c *redlock.Client, i int) bool {
			ran, err := c.Once(b.ctx, "job", slot(i), nothing, short)
			require.NoError(t, err)
			return ran
		}
		c, paths := b.breakable()
		for i := range 10 {
			require.True(t, once(c, i))
		}
		b.flush(c)
		paths[2].Sever()
		require.NoError(t, b.Masters[0].Restart(false))
		require.NoError(t, b.Masters[1].Restart(false))
		time.Sleep(70 * time.Second) // for the Recover
		fresh, paths := b.breakable()
		paths[2].Sever()
		require.True(t, once(fresh, 20))
		paths[2].Heal()
		require.NoError(t, fresh.Repair(b.ctx))
		paths[0].Sever()
		require.False(t, once(fresh, 20))
	})
}

func TestChangesOfARegisterLoseNoOther(t *testing.T) {
	b := anyBed(t, 3)
	const clients, each = 4, 10
	var writers errgroup.Group
	for client := range clients {
		g, err := (*engine.Client)(b.client()).Group("set")
		require.NoError(t, err)
		writers.Go(func() (err error) {
			for i := 0; i < each && err == nil; i++ {
				word := fmt.Sprintf("%d.%d", client, i)
				_, err = g.ChangeRegister(b.ctx, "set", 0, func(old engine.Register, _ int64) (string, error) {
					if slices.Contains(strings.Fields(old.Value), word) {
						return old.Value, nil
					}
					return old.Value + " " + word, nil
				})
			}
			return err
		})
	}
	require.NoError(t, writers.Wait())
	g, err := (*engine.Client)(b.client()).Group("set")
	require.NoError(t, err)
	stored, err := g.ReadRegister(b.ctx, "set")
	require.NoError(t, err)
	require.Len(t, strings.Fields(stored.Value), clients*each)
}

func TestNoSlotIsDroppedInSilence(t *testing.T) {
	b := anyBed(t, 1)
	c := b.client()
	for i := range record.Remembered {
		require.True(t, b.ensure(c, slot(1+i)))
	}
	_, err := c.Ensure(b.ctx, "job", slot(0), nothing)
	require.ErrorContains(t, err, "nothing shows whether this one has run")
	_, err = jobs.Pause().Apply(b.ctx, (*engine.Client)(c), "job")
	require.NoError(t, err)
	_, err = c.Once(b.ctx, "job", slot(100), nothing)
	require.ErrorContains(t, err, "paused")
}

func TestASecondTickInOnePeriodIsToldFromAnotherHostsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		c := (*engine.Client)(b.client())
		tick := jobs.Call{Name: "job", Due: time.Now().Truncate(time.Hour), AtMostOnce: true, Period: time.Hour, Lock: lockopt.Options{TTL: time.Minute}}
		tick.Func = func(context.Context, int64) error { return nil }
		_, err := tick.Do(b.ctx, c)
		require.NoError(t, err)
		for _, isQuiet := range []bool{true, false} {
			time.Sleep(30 * time.Second)
			_, err = tick.Do(b.ctx, c)
			refusal, _ := errors.AsType[*jobs.Refusal](err)
			require.Equal(t, isQuiet, refusal.IsQuiet(), err)
		}
	})
}
