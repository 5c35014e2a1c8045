package redlock_test

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

// fill takes every slot of a limited lock, and returns the locks by slot.
func (b *bed) fill(c *redlock.Client, name string, k int, opts ...redlock.LockOption) []*redlock.Lock {
	b.t.Helper()
	locks := make([]*redlock.Lock, k)
	for range k {
		lock := b.take(c, name, append([]redlock.LockOption{redlock.WithLimit(k), longLease}, opts...)...)
		require.Nil(b.t, locks[lock.Slot()], "slot %d has two holders", lock.Slot())
		locks[lock.Slot()] = lock
	}
	return locks
}

// lineUp has n new clients wait for a slot, one behind the other.
func (b *bed) lineUp(name string, k, n int) (line []<-chan outcome) {
	for i := range n {
		line = append(line, b.goAcquire(b.client(), name, redlock.WithLimit(k), longLease))
		b.awaitQueue(name, strconv.Itoa(k), i+1)
	}
	return line
}

func TestALimitAdmitsThatManyAndFindsTheLastFreeSlot(t *testing.T) {
	b := busyBed(t, 3)
	c, rival := b.client(), b.client()
	for _, k := range []int{1, 2, 7, 1024} {
		name, limit := strconv.Itoa(k), redlock.WithLimit(k)
		locks := b.fill(c, name, k)
		b.requireRefused(rival, name, limit)
		for _, slot := range []int{0, k / 2, k - 1} {
			b.free(locks[slot])
			next := b.take(rival, name, limit, longLease)
			require.Equal(t, slot, next.Slot())
			require.Equal(t, name, next.Name())
			require.Greater(t, next.Token(), locks[slot].Token())
			b.requireRefused(c, name, limit)
			locks[slot] = next
		}
		b.free(locks...)
	}
	b.awaitOnlyState()
}

func TestContendersNeverShareASlotAndItsTokensRise(t *testing.T) {
	const k = 4
	b := realBed(t, 3)
	var inside [k]atomic.Bool
	var last [k]atomic.Int64
	var contenders errgroup.Group
	for range 6 {
		c := b.client()
		for range 2 {
			contenders.Go(func() error {
				for range 25 {
					lock, err := c.Acquire(b.ctx, "x", redlock.WithLimit(k), longLease)
					if err != nil {
						return err
					}
					slot, token := lock.Slot(), int64(lock.Token())
					if inside[slot].Swap(true) || last[slot].Swap(token) >= token {
						return fmt.Errorf("slot %d has a second holder, or token %d is out of order", slot, token)
					}
					time.Sleep(time.Millisecond)
					inside[slot].Store(false)
					if err := lock.Release(b.ctx); err != nil {
						return err
					}
				}
				return nil
			})
		}
	}
	require.NoError(t, contenders.Wait())
	b.awaitOnlyState()
}

// With a count on each master, three such clients would each find room on their two.
func TestClientsOnDifferentMajoritiesShareOneLimit(t *testing.T) {
	b := realBed(t, 3)
	for unreachable := range 3 {
		c, paths := b.breakable()
		paths[unreachable].Sever()
		if unreachable < 2 {
			b.take(c, "x", redlock.WithLimit(2), fixed, longLease)
		} else {
			b.requireRefused(c, "x", redlock.WithLimit(2))
		}
	}
}

func TestAsManySimultaneousTriesWinAsThereAreSlots(t *testing.T) {
	const k = 4
	b := realBed(t, 3)
	var clients []*redlock.Client
	for range k {
		clients = append(clients, b.client())
	}
	for round := range 20 {
		var tries errgroup.Group
		for _, c := range clients {
			tries.Go(func() error {
				_, err := c.TryAcquire(b.ctx, strconv.Itoa(round), redlock.WithLimit(k), longLease)
				return err
			})
		}
		require.NoError(t, tries.Wait())
	}
}

func TestANewInstanceWaitsWhileEverySlotIsTaken(t *testing.T) {
	b := realBed(t, 3)
	locks := b.fill(b.client(), "x", 3)
	newcomer := b.lineUp("x", 3, 1)[0]
	for _, lock := range locks {
		require.NoError(t, lock.Extend(b.ctx, time.Hour))
	}
	require.Empty(t, newcomer)
	b.free(locks[1])
	require.Equal(t, 1, b.won(newcomer).Slot())
}

func TestWaitersForASlotAreServedInOrderAndNoOnePassesThem(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	locks := b.fill(c, "x", 2)
	line := b.lineUp("x", 2, 5)
	for i, next := range line {
		b.free(locks[i%2])
		b.requireRefused(c, "x", redlock.WithLimit(2))
		locks[i%2] = b.won(next)
		require.Equal(t, i%2, locks[i%2].Slot())
	}
}

func TestSlotsThatComeBackTogetherServeAsManyWaitersAtOnce(t *testing.T) {
	const k = 4
	t.Run("of several clients", func(t *testing.T) {
		b := realBed(t, 3)
		holder := b.client()
		b.requireWoken(func(name string) func() {
			locks, line := b.fill(holder, name, k), b.lineUp(name, k, k)
			return func() {
				b.free(locks...)
				for _, waiter := range line {
					b.won(waiter)
				}
			}
		})
	})
	for _, whose := range []string{"another client", "the holder's client"} {
		t.Run("of "+whose, func(t *testing.T) {
			b := realBed(t, 3)
			holder := b.client()
			c := holder
			if whose == "another client" {
				c = b.client()
			}
			b.requireWoken(func(name string) func() {
				locks := b.fill(holder, name, k)
				var line []<-chan outcome
				for range k {
					line = append(line, b.goAcquire(c, name, redlock.WithLimit(k), longLease))
				}
				b.awaitQueue(name, strconv.Itoa(k), k)
				return func() {
					b.free(locks...)
					for _, waiter := range line {
						b.won(waiter)
					}
				}
			})
		})
	}
}

func TestWaitersForASlotAreNearlySilent(t *testing.T) {
	b := realBed(t, 3)
	locks, line := b.fill(b.client(), "x", 8), b.lineUp("x", 8, 3)
	b.await("two seconds pass with about a call a second from each client", func() bool {
		before := b.scriptCalls()
		time.Sleep(2 * time.Second)
		return b.scriptCalls()-before <= 16
	})
	b.free(locks...)
	for _, waiter := range line {
		b.won(waiter)
	}
}

func TestAFreeSlotCostsOneRoundWhateverTheLimit(t *testing.T) {
	b := realBed(t, 1)
	var rounds atomic.Int64
	c := b.client(redlock.WithObserver(func(_ context.Context, e redlock.Event) {
		if e.Kind == redlock.EventAcquire {
			rounds.Store(int64(e.Rounds))
		}
	}))
	cost := func(k int) int { return b.commandsOf(c, func() { b.cycle(c, "x", redlock.WithLimit(k)) }) }
	require.InDelta(t, cost(2), cost(1024), 1, "the first use of a counter is one write more")
	require.EqualValues(t, 1, rounds.Load())
	b.await("a cycle is two calls, unless a heartbeat falls into it", func() bool {
		before := b.scriptCalls()
		b.cycle(c, "x", redlock.WithLimit(1024))
		return b.scriptCalls()-before == 2
	})
}

func TestSlotsOfOneOffNamesThatAreNeverReleasedLeaveNoKey(t *testing.T) {
	b := realBed(t, 3)
	c, paths := b.breakable()
	for name := range 20 {
		b.fill(c, strconv.Itoa(name), 3, briefLease)
	}
	b.goAcquire(c, "19", redlock.WithLimit(3))
	b.awaitQueue("19", "3", 1)
	paths.each((*link.Link).Sever)
	b.awaitOnlyState()
}

func TestASlotIsRenewedAndPassesOnWhenItsHolderIsCutOff(t *testing.T) {
	b := realBed(t, 3)
	c, paths := b.breakable()
	locks := b.fill(c, "x", 2, briefLease)
	line := b.lineUp("x", 2, 2)
	time.Sleep(briefTTL)
	require.Positive(t, min(locks[0].Validity(), locks[1].Validity()))
	require.Empty(t, line[0])
	paths.each((*link.Link).Sever)
	for _, waiter := range line {
		next := b.won(waiter)
		require.ErrorIs(t, context.Cause(locks[next.Slot()].Context()), redlock.ErrLost)
		require.Greater(t, next.Token(), locks[next.Slot()].Token())
	}
}

func TestCallersThatDisagreeOnTheLimitGetTheLargest(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	b.fill(c, "x", 2)
	b.lineUp("x", 2, 1)
	for range 3 {
		require.GreaterOrEqual(t, b.take(c, "x", redlock.WithLimit(5)).Slot(), 2)
	}
	b.requireRefused(c, "x", redlock.WithLimit(5))
}

func TestAPlainOrSharedLockTakesSlotZeroAndBlocksNoOther(t *testing.T) {
	for kind, option := range map[string]redlock.LockOption{"plain": longLease, "shared": redlock.Shared()} {
		t.Run(kind, func(t *testing.T) {
			b := realBed(t, 3)
			c, limit := b.client(), redlock.WithLimit(3)
			first := b.take(b.client(), "x", option)
			plain := b.goAcquire(b.client(), "x", longLease)
			b.awaitWaiters("x", 1)
			one, other := b.take(c, "x", limit), b.take(c, "x", limit)
			require.ElementsMatch(t, []int{1, 2}, []int{one.Slot(), other.Slot()})
			limited := b.lineUp("x", 3, 1)[0]
			b.free(one)
			require.Equal(t, one.Slot(), b.won(limited).Slot())
			b.free(first)
			b.requireRefused(c, "x", limit)
			require.Zero(t, b.won(plain).Slot())
		})
	}
}

func TestAWaiterForASlotIsWokenByAHolderOfAnotherKind(t *testing.T) {
	for kind, option := range map[string]redlock.LockOption{"plain": longLease, "shared": redlock.Shared(), "another limit": redlock.WithLimit(3)} {
		t.Run(kind, func(t *testing.T) {
			b := realBed(t, 3)
			c := b.client()
			b.requireWoken(func(name string) func() {
				locks := b.fill(c, name, 3)
				b.free(locks[0])
				holder := b.take(c, name, option)
				waiter := b.lineUp(name, 2, 1)[0]
				return func() {
					b.free(holder)
					b.won(waiter)
				}
			})
		})
	}
}

func TestAWriterOrReaderIsWokenByTheHolderOfSlotZero(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	b.requireWoken(func(name string) func() {
		locks := b.fill(c, name, 2)
		writer := b.goAcquire(b.client(), name)
		b.awaitWaiters(name, 1)
		return func() {
			b.free(locks[0])
			b.won(writer)
		}
	})
	b.requireWoken(func(name string) func() {
		locks := b.fill(c, "r"+name, 2)
		reader := b.goAcquire(b.client(), "r"+name, redlock.Shared())
		b.awaitQueue("r"+name, "shared", 1)
		return func() {
			b.free(locks[0])
			b.won(reader)
		}
	})
}

func TestReenteringALimitedLockTakesNoSecondSlot(t *testing.T) {
	b := realBed(t, 3)
	c, limit := b.client(), redlock.WithLimit(2)
	outer := b.fill(c, "x", 2)[1]
	inner, err := c.TryAcquire(outer.Context(), "x", limit)
	require.NoError(t, err)
	require.Equal(t, 1, inner.Slot())
	require.Equal(t, outer.Token(), inner.Token())
	for _, other := range []redlock.LockOption{longLease, redlock.Shared(), redlock.WithLimit(3)} {
		_, err = c.Acquire(outer.Context(), "x", other, redlock.WithWait(patience))
		require.ErrorContains(t, err, "same kind")
	}
	b.free(outer)
	b.requireRefused(c, "x", limit)
	b.free(inner)
	require.Equal(t, 1, b.take(c, "x", limit).Slot())
}

func TestSlotsAndTheirTokensSurviveARepairOfEveryMaster(t *testing.T) {
	b := realBed(t, 3)
	holder, paths := b.breakable()
	locks := b.fill(holder, "x", 3)
	paths.each((*link.Link).Sever)
	b.roll()
	rival := b.client()
	b.requireRefused(rival, "x", redlock.WithLimit(3))
	paths.each((*link.Link).Heal)
	for _, lock := range locks {
		b.await("the holder is back", func() bool { return lock.Extend(b.ctx, time.Hour) == nil })
	}
	b.free(locks...)
	for slot, next := range b.fill(rival, "x", 3) {
		require.Greater(t, next.Token(), locks[slot].Token())
	}
}

func TestListShowsEachSlotAndForceReleaseFreesThemAll(t *testing.T) {
	b := realBed(t, 3)
	c, operator := b.client(), b.client()
	locks := b.fill(c, "x", 12, redlock.WithLabel("worker"))
	b.fill(c, "xy", 2)
	b.free(locks[0])
	b.flush(c)
	held, err := operator.List(b.ctx, "x")
	require.NoError(t, err)
	require.Len(t, held, 11)
	for i, info := range held {
		require.Equal(t, []any{"x", i + 1, "worker"}, []any{info.Name, info.Slot, info.Holder.Label})
	}
	for pattern, want := range map[string]int{"": 13, "x?": 2, "*y": 2, "*1": 0, "*slot*": 0} {
		held, err = operator.List(b.ctx, pattern)
		require.NoError(t, err)
		require.Len(t, held, want, "the pattern %q", pattern)
	}

	found, err := operator.ForceRelease(b.ctx, "x")
	require.NoError(t, err)
	require.True(t, found.Held)
	b.fill(operator, "x", 12)
	b.requireRefused(operator, "xy", redlock.WithLimit(2))
	for _, lock := range locks[1:] {
		require.ErrorIs(t, lock.Extend(b.ctx, time.Hour), redlock.ErrLost)
	}
}

func TestInspectCountsThoseWhoWaitForASlot(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	b.fill(c, "x", 2)
	b.lineUp("x", 2, 2)
	info, err := c.Inspect(b.ctx, "x")
	require.NoError(t, err)
	require.Equal(t, 2, info.Waiters)
}

func TestAMultiLockTakesASlotOfEachName(t *testing.T) {
	b := realBed(t, 3)
	names, limit := []string{"a", "b", "c"}, redlock.WithLimit(3)
	var held []*multilock.Lock
	for range 3 {
		lock, err := multilock.TryAcquire(b.ctx, b.client(), names, limit)
		require.NoError(t, err)
		held = append(held, lock)
	}
	for _, name := range names {
		require.ElementsMatch(t, []int{0, 1, 2}, []int{held[0].Slot(name), held[1].Slot(name), held[2].Slot(name)})
	}
	c := b.client()
	_, err := multilock.TryAcquire(b.ctx, c, names, limit)
	require.ErrorIs(t, err, redlock.ErrHeld)
	var waiter errgroup.Group
	waiter.Go(func() error {
		return multilock.Do(b.ctx, c, names, func(context.Context, *multilock.Lock) error { return nil }, limit)
	})
	b.awaitQueue("a", "3", 1)
	require.NoError(t, held[1].Release(b.ctx))
	require.NoError(t, waiter.Wait())
}

func TestCombinationsThatMakeNoSenseAreRefused(t *testing.T) {
	b := anyBed(t, 1)
	c := b.client()
	for _, k := range []int{-1, 0, 1025} {
		_, err := c.TryAcquire(b.ctx, "x", redlock.WithLimit(k))
		require.ErrorContains(t, err, "not from 1 to 1024")
	}
	_, err := c.TryAcquire(b.ctx, "x", redlock.WithLimit(2), redlock.Shared())
	require.ErrorContains(t, err, "both shared and limited")
	for _, kind := range []redlock.LockOption{redlock.WithLimit(2), redlock.Shared()} {
		ran, err := c.Once(b.ctx, "job", slot(1), func(context.Context, fencing.Token) error { return nil }, kind)
		require.False(t, ran)
		require.ErrorContains(t, err, "shared or limited")
		lock := b.take(c, "x", kind)
		_, err = lock.Handover(b.ctx)
		require.ErrorContains(t, err, "shared or limited")
		b.free(lock)
	}
}

func TestATryThatMetASplitVoteOnOneSlotDoesNotGiveUpAtTheHolderOfTheNext(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	b.flush(c)
	// A try begins at each slot in turn, so one of the two meets the split first.
	for range 2 {
		b.everywhere("DEL", "lock:x", slotKey(1))
		for _, raw := range b.raw[1:] {
			require.NoError(t, raw.Set(b.ctx, "lock:x", "holder", time.Hour).Err())
		}
		for i, raw := range b.raw[:2] {
			require.NoError(t, raw.Set(b.ctx, slotKey(1), "rival"+strconv.Itoa(i), 50*time.Millisecond).Err())
		}
		lock := b.take(c, "x", redlock.WithLimit(2))
		require.Equal(t, 1, lock.Slot())
		b.free(lock)
		b.flush(c)
	}
}
