package redlock_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

// manySlots is more than a master reads with one command.
const manySlots = 64

func slotKey(slot int) string {
	return "lock:x__redfence__slot" + strconv.Itoa(slot)
}

// standInLine puts a waiter that never tries in a queue for the slots of x, behind all who are there.
func (b *bed) standInLine(k int, id string) {
	mode := ":" + strconv.Itoa(k)
	b.everywhere("ZADD", "lock:__redfence__waiters", time.Now().Add(time.Hour).UnixMilli(), id)
	b.everywhere("ZADD", "lock:x__redfence__queue"+mode, time.Now().UnixMicro(), id)
	b.everywhere("ZADD", "lock:x__redfence__limits", 0, mode)
}

// wakeUps returns what the first master tells the waiters of the silent client during work.
func (b *bed) wakeUps(work func()) (told []string) {
	const channel, end = "lock:__redfence__wake:silent-client-id", "end"
	subscription := b.raw[0].Subscribe(b.ctx, channel)
	defer subscription.Close()
	_, err := subscription.Receive(b.ctx)
	require.NoError(b.t, err)
	work()
	require.NoError(b.t, b.raw[0].Publish(b.ctx, channel, end).Err())
	for {
		message, err := subscription.ReceiveMessage(b.ctx)
		require.NoError(b.t, err)
		if message.Payload == end {
			return told
		}
		told = append(told, strings.TrimPrefix(message.Payload, "silent-client-id."))
	}
}

func TestEveryFreeSlotIsToldToAWaiterBeforeAnyAnswers(t *testing.T) {
	const k = 40
	b := anyBed(t, 1)
	locks := b.fill(b.client(), "x", k)
	for i := range k + 5 {
		b.standInLine(k, "silent-client-id."+strconv.Itoa(100+i))
	}
	told, slots := b.wakeUps(func() { b.free(locks...) }), map[string]bool{}
	require.Len(t, told, k)
	for i, message := range told {
		waiter, slot, _ := strings.Cut(message, " ")
		require.Equal(t, strconv.Itoa(100+i), waiter)
		slots[slot] = true
	}
	require.Len(t, slots, k, "no two are sent to one slot")
}

func TestALaterReleaseLeavesAWaiterTheSlotThatItWasToldOf(t *testing.T) {
	b := anyBed(t, 1)
	locks := b.fill(b.client(), "x", 8)
	for i := range 4 {
		b.standInLine(8, "silent-client-id."+strconv.Itoa(i))
	}
	require.Equal(t, []string{"0 7", "1 3", "2 5"}, b.wakeUps(func() {
		for _, slot := range []int{7, 3, 5} {
			b.free(locks[slot])
		}
	}))
}

func TestAWaiterNeedsOneFreeSlotMoreThanThereAreWaitersAhead(t *testing.T) {
	b := realBed(t, 1)
	c, limit := b.client(), redlock.WithLimit(4)
	locks := b.fill(c, "x", 4)
	b.standInLine(4, "silent-client-id.1")
	waiter := b.goAcquire(b.client(), "x", limit)
	b.awaitQueue("x", "4", 2)
	b.free(locks[1])
	b.requireRefused(c, "x", limit)
	require.Empty(t, waiter)
	b.free(locks[2])
	require.Contains(t, []int{1, 2}, b.won(waiter).Slot(), "a wake-up binds no waiter to its slot")
	for range 4 { // a client begins with each slot in turn, so one of these asks for the free one
		b.requireRefused(c, "x", limit)
	}
}

func TestAClientKeepsNoMorePlacesThanTheLimitAndServesItsCallersInOrder(t *testing.T) {
	b := realBed(t, 1)
	c, limit := b.client(), redlock.WithLimit(2)
	held := b.fill(b.client(), "x", 2)[1]
	var line []<-chan outcome
	for i := range 2 {
		line = append(line, b.goAcquire(c, "x", limit))
		b.awaitQueue("x", "2", i+1)
	}
	line = append(line, b.goAcquire(c, "x", limit))
	_, err := c.Acquire(b.ctx, "x", limit, redlock.WithWait(200*time.Millisecond))
	require.ErrorIs(t, err, redlock.ErrHeld)
	require.EqualValues(t, 2, b.raw[0].ZCard(b.ctx, "lock:x__redfence__queue:2").Val())
	for _, next := range line {
		b.free(held)
		held = b.won(next)
	}
}

func TestALaterCallerLeavesTheSlotsOfASmallerLimitToItsWaiter(t *testing.T) {
	b := realBed(t, 1)
	c, limit := b.client(), redlock.WithLimit(4)
	locks := b.fill(c, "x", 4)
	b.standInLine(2, "silent-client-id.1")
	b.free(locks[1])
	b.requireRefused(c, "x", limit)
	b.free(locks[3])
	require.Equal(t, 3, b.take(c, "x", limit).Slot())
}

func TestARefusalAndAReleaseReadManySlotsWithEachCommand(t *testing.T) {
	const k = 1024
	b := busyBed(t, 1)
	c := b.client()
	locks := b.fill(c, "x", k)
	require.Less(t, b.commandsOf(c, func() { b.requireRefused(c, "x", redlock.WithLimit(k)) }), k/8)
	b.standInLine(k, "silent-client-id.1")
	require.Less(t, b.commandsOf(c, func() { b.free(locks[700]) }), k/8)
}

func TestATryFindsASlotThatWasFreedAfterItWasFoundTaken(t *testing.T) {
	limit := redlock.WithLimit(manySlots)
	t.Run("by its holder", func(t *testing.T) {
		b := anyBed(t, 1)
		c := b.client()
		locks := b.fill(c, "x", manySlots)
		b.requireRefused(c, "x", limit)
		for _, slot := range []int{0, 7, manySlots - 1} {
			b.free(locks[slot])
			require.Equal(t, slot, b.take(c, "x", limit).Slot())
		}
	})
	t.Run("by another library", func(t *testing.T) {
		b := anyBed(t, 1)
		c := b.client()
		b.fill(c, "x", manySlots)
		for _, slot := range []int{7, 40} {
			b.everywhere("SET", slotKey(slot), "theirs", "PX", 3_600_000)
			b.everywhere("HDEL", stateKey, "entry:"+slotKey(slot))
		}
		b.requireRefused(c, "x", limit)
		for _, slot := range []int{40, 7} {
			b.everywhere("DEL", slotKey(slot))
			require.Equal(t, slot, b.take(c, "x", limit).Slot())
		}
	})
}

func TestNoOneElseGetsTheFreeSlotThatAHolderWaitsFor(t *testing.T) {
	b := anyBed(t, 1)
	c, limit := b.client(), redlock.WithLimit(3)
	locks := b.fill(c, "x", 3)
	b.standInLine(3, "holder")
	b.everywhere("ZADD", "lock:x__redfence__queue:3", -1, "holder")
	b.free(locks[1])
	for range 3 { // one of them begins at slot 1
		b.requireRefused(c, "x", limit)
	}
	b.free(locks[2])
	require.Equal(t, 2, b.take(c, "x", limit).Slot())
}

func TestASlotIsKeptForTheHolderThatWaitsToPutItsKeyBack(t *testing.T) {
	b := realBed(t, 3)
	c, limit := b.client(), redlock.WithLimit(3)
	locks := b.fill(c, "x", 3)
	b.flush(c)
	require.NoError(t, b.raw[0].Set(b.ctx, slotKey(1), "squatter", time.Hour).Err())
	b.await("the holder is in line", func() bool {
		require.NoError(t, locks[1].Extend(b.ctx, time.Hour))
		return b.raw[0].ZCard(b.ctx, "lock:x__redfence__queue:3").Val() == 1
	})
	require.EqualValues(t, 1, b.raw[0].ZCount(b.ctx, "lock:x__redfence__queue:3", "-1", "-1").Val(), "it names slot 1")
	b.free(locks[2])
	// Release waits only for a majority, and a slow master may run the next acquire first.
	b.await("the slot is free there", func() bool { return b.raw[0].Exists(b.ctx, slotKey(2)).Val() == 0 })
	next := b.take(c, "x", limit, longLease)
	b.await("its other slots are still granted there", func() bool { return b.raw[0].Exists(b.ctx, slotKey(next.Slot())).Val() == 1 })
}

func TestAHashOnTheNameCostsALimitedLockOnlySlotZero(t *testing.T) {
	b := anyBed(t, 3)
	c, limit := b.client(), redlock.WithLimit(3)
	for _, name := range []string{"expiring", "lasting"} {
		b.everywhere("HSET", "lock:"+name, "thread", 1)
		b.everywhere("PEXPIRE", "lock:expiring", 3_600_000)
		one, other := b.take(c, name, limit), b.take(c, name, limit)
		require.ElementsMatch(t, []int{1, 2}, []int{one.Slot(), other.Slot()})
		for range 3 { // one of them begins at slot 0
			b.requireRefused(c, name, limit)
		}
	}
}

func TestSlotOfShowsTheSlotOfALockThatTheContextCarries(t *testing.T) {
	b := anyBed(t, 1)
	c, limit := b.client(), redlock.WithLimit(3)
	locks := b.fill(c, "x", 3)
	b.free(locks[2])
	requireSlot := func(ctx context.Context, name string, want int, wantHeld bool) {
		t.Helper()
		slot, held := redlock.SlotOf(ctx, name)
		require.Equal(t, []any{want, wantHeld}, []any{slot, held})
	}
	require.NoError(t, c.Do(b.ctx, "x", func(ctx context.Context, _ fencing.Token) error {
		return b.client().Do(ctx, "plain", func(ctx context.Context, _ fencing.Token) error {
			requireSlot(ctx, "x", 2, true)
			requireSlot(ctx, "plain", 0, true)
			requireSlot(ctx, "other", 0, false)
			requireSlot(ctx, "", 0, false)
			return nil
		})
	}, limit))
	require.NoError(t, multilock.Do(b.ctx, c, []string{"x", "y"}, func(ctx context.Context, _ *multilock.Lock) error {
		requireSlot(ctx, "x", 2, true)
		return nil
	}, limit))
	requireSlot(locks[1].Context(), "x", 1, true)
	requireSlot(locks[2].Context(), "x", 0, false)
}
