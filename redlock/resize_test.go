package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

// members returns the masters that vote, as c sees them.
func (b *bed) members(c *redlock.Client) (masters []int) {
	b.t.Helper()
	for i, status := range b.statuses(c) {
		if status.State == redlock.Member {
			masters = append(masters, i)
		}
	}
	return masters
}

// contend has each client take turns at one name until stop, which reports a
// failed call, a second holder or a token out of order.
func (b *bed) contend(clients ...*redlock.Client) (stop func() error) {
	var inside atomic.Bool
	var last atomic.Int64
	var stops []func() error
	for _, c := range clients {
		stops = append(stops, repeat(b.t, func() error {
			return c.Do(b.ctx, "hot", func(_ context.Context, token fencing.Token) error {
				defer inside.Store(false)
				if inside.Swap(true) || last.Swap(int64(token)) >= int64(token) {
					return fmt.Errorf("token %d is a second holder's, or out of order", token)
				}
				time.Sleep(time.Millisecond)
				return nil
			}, longLease, redlock.WithWait(patience))
		}))
	}
	awaitGrant := func() {
		before := last.Load()
		b.await("the name is granted again", func() bool { return last.Load() > before })
	}
	awaitGrant()
	return func() (err error) {
		awaitGrant()
		for _, stop := range stops {
			err = errors.Join(err, stop())
		}
		return err
	}
}

// The history search and the simulation play the other shapes of a resize.
func TestAResizeUnderLoadKeepsLocksTokensAndJobSlots(t *testing.T) {
	keepsBusy(t)
	b := bedOf(t, bedtest.Real(t, 5))
	from, to := []int{0, 1, 2}, []int{2, 3, 4}
	b.part(from...).founded()
	holder, operator := b.client(), b.client()
	require.NoError(t, operator.Repair(b.ctx))
	require.Equal(t, from, b.members(operator))
	held := append(b.fill(holder, "limited", 2), b.take(holder, "plain", fixed, longLease),
		b.take(holder, "renewed", redlock.WithTTL(2*briefTTL)), b.take(holder, "shared", asReader, longLease))
	require.True(t, b.once(holder, slot(1)))
	quiet := b.cycle(holder, "quiet")
	stop := b.contend(holder, b.client(), b.client())

	next := b.part(to...)
	require.NoError(t, operator.Resize(b.ctx, next.Addrs()))
	require.NoError(t, stop())
	var seats []int
	for i, status := range b.statuses(operator) {
		require.Equal(t, len(to), status.Seats)
		if slices.Contains(to, i) {
			seats = append(seats, status.Seat)
		} else {
			require.Equal(t, redlock.Spare, status.State)
			require.NoError(t, b.Masters[i].Kill())
		}
	}
	require.ElementsMatch(t, []int{1, 2, 3}, seats)

	rival := next.client()
	for _, lock := range held {
		require.NoError(t, context.Cause(lock.Context()), lock.Name())
		b.requireRefused(rival, lock.Name())
		require.NoError(t, lock.Extend(b.ctx, time.Hour))
	}
	require.False(t, b.once(rival, slot(1)))
	require.Greater(t, b.cycle(rival, "quiet"), quiet)
	b.free(held...)
	require.Greater(t, b.cycle(rival, "plain"), held[2].Token())
	b.take(rival, "hot")
}

func TestAResizeCarriesTenThousandLocks(t *testing.T) {
	bedtest.Long(t)
	keepsBusy(t)
	b := bedOf(t, bedtest.Real(t, 3))
	b.part(0).founded()
	c := b.client()
	require.NoError(t, c.Repair(b.ctx))
	var takers errgroup.Group
	takers.SetLimit(200)
	for i := range 10_000 {
		takers.Go(func() error {
			_, err := c.Acquire(b.ctx, strconv.Itoa(i), longLease)
			return err
		})
	}
	require.NoError(t, takers.Wait())
	require.NoError(t, c.Resize(b.ctx, b.Addrs()))
	for _, raw := range b.raw {
		require.Len(t, raw.Keys(b.ctx, "lock:[0-9]*").Val(), 10_000)
	}
}

func TestAResizeThatCannotSucceedChangesNothing(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 5)
		b.part(0, 1, 2).founded()
		c := b.client()
		require.NoError(t, c.Repair(b.ctx))
		lock := b.take(c, "x", longLease)
		before := b.raw[0].HGet(b.ctx, stateKey, "seating").Val()
		require.NoError(t, b.Masters[2].Kill())
		require.NoError(t, b.Masters[4].Kill())

		addrs := b.Addrs()
		for cause, next := range map[string][]string{
			"every new master must answer: " + addrs[4]: {addrs[0], addrs[1], addrs[4]},
			"not one of the client's masters":           {addrs[0], "127.0.0.1:1"},
			"listed twice":                              {addrs[0], addrs[1], addrs[0]},
			"no masters":                                nil,
		} {
			require.ErrorContains(t, c.Resize(b.ctx, next), cause)
		}
		b.cycle(c, "y")
		require.NoError(t, b.Masters[1].Freeze())
		require.ErrorIs(t, c.Resize(b.ctx, []string{addrs[0], addrs[3]}), redlock.ErrNoQuorum)
		require.NoError(t, b.Masters[1].Resume())
		require.Equal(t, before, b.raw[0].HGet(b.ctx, stateKey, "seating").Val())

		require.NoError(t, c.Resize(b.ctx, []string{addrs[0], addrs[1], addrs[3]}), "a dead member can be replaced")
		require.NoError(t, b.Masters[0].Kill())
		b.free(lock)
	})
}

// dyingAfter is a client whose calls all fail once it has made so many of a
// repair's writes. It calls died then.
func (b *bed) dyingAfter(writes int64, died func()) *redlock.Client {
	var made atomic.Int64
	return clientOf(b.t, b.connect(b.Addrs(), beforeEach(func(cmd redis.Cmder) error {
		if isStep(cmd, "change", "merge_counters") && cmd.Name() == "evalsha" {
			made.Add(1)
		}
		if made.Load() > writes {
			died()
			return errors.New("the process has died")
		}
		return nil
	})))
}

func TestAResizeThatIsKilledAtAnyWriteIsFinishedOrForgotten(t *testing.T) {
	const writes = 21 // three spares, trial copies, promises, seals, floors, copies and admissions
	finished := 0
	for killedAfter := range int64(writes) {
		t.Run(fmt.Sprint("after ", killedAfter), func(t *testing.T) {
			bedtest.InVirtualTime(t, func(t *testing.T) {
				b := virtualBed(t, 6)
				old, next := b.part(0, 1, 2), b.part(3, 4, 5)
				holder, paths := old.breakable(newServers)
				require.NoError(t, holder.Repair(b.ctx))
				lock := b.take(holder, "x", fixed, longLease)
				last := b.cycle(holder, "y")
				b.await("the release has reached every master", idle(holder))
				paths.each((*link.Link).Sever)

				ctx, died := context.WithCancel(b.ctx)
				defer died()
				require.Error(t, b.dyingAfter(killedAfter, died).Resize(ctx, next.Addrs()))
				var grants int
				for _, set := range []*bed{old, next} {
					// Told that the group exists, since servers that nothing has marked yet are blank.
					c := set.client(redlock.WithExistingGroup())
					if _, err := c.TryAcquire(b.ctx, "z", longLease); err == nil {
						grants++
					}
					require.NoError(t, c.Close())
				}
				require.LessOrEqual(t, grants, 1, "both sets grant")

				survivor := b.client()
				require.Greater(t, b.cycle(survivor, "y"), last)
				b.requireHeld(survivor, lock.Name())
				require.NoError(t, survivor.Repair(b.ctx))
				members := b.members(survivor)
				require.Contains(t, [][]int{{0, 1, 2}, {3, 4, 5}}, members)
				if members[0] == 3 {
					finished++
				}
				require.NoError(t, survivor.Resize(b.ctx, next.Addrs()))
				b.requireHeld(survivor, lock.Name())
			})
		})
	}
	require.Positive(t, finished)
}

func TestTwoResizesAtOnceEndInOneGroup(t *testing.T) {
	for name, goals := range map[string][][]int{
		"to the same masters":  {{0, 1, 2, 3, 4}, {0, 1, 2, 3, 4}},
		"to different masters": {{0, 1, 3}, {2, 3, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			bedtest.InVirtualTime(t, func(t *testing.T) {
				b := virtualBed(t, 5)
				b.part(0, 1, 2).founded()
				c := b.client()
				lock := b.acquire(c, "x", fixed, longLease)
				stop := b.contend(c, b.client())
				var resizes errgroup.Group
				for _, goal := range goals {
					operator, addrs := b.client(), b.part(goal...).Addrs()
					resizes.Go(func() error { return operator.Resize(b.ctx, addrs) })
				}
				require.NoError(t, resizes.Wait())
				require.NoError(t, stop())
				require.NoError(t, c.Repair(b.ctx))
				require.Contains(t, goals, b.members(c))
				b.requireHeld(b.client(), "x")
				b.free(lock)
			})
		})
	}
}

func TestAMasterThatWasRemovedComesBackWithoutItsOldLocks(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		c := b.client()
		released, kept := b.take(c, "released", longLease), b.take(c, "kept", longLease)
		require.NoError(t, c.Resize(b.ctx, b.Addrs()[:1]))
		_, err := b.part(0).client().ForceRelease(b.ctx, released.Name())
		require.NoError(t, err)
		require.NoError(t, c.Resize(b.ctx, b.Addrs()))
		require.Zero(t, b.copies(released.Name()))
		require.Equal(t, 3, b.copies(kept.Name()))
	})
}

func TestAMasterRejoinsFromASnapshotOfALargerGroup(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 5).founded()
		smaller, operator := b.part(0, 1, 2), b.client()
		require.NoError(t, b.raw[0].Save(b.ctx).Err())
		require.NoError(t, operator.Resize(b.ctx, smaller.Addrs()))
		require.NoError(t, operator.Close())
		c := smaller.client()
		b.take(c, "x", fixed, longLease)
		require.NoError(t, b.Masters[0].Restart(true))
		require.NoError(t, c.Repair(b.ctx))
		require.Equal(t, 3, b.copies("x"))
	})
}
