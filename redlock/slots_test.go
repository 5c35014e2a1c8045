package redlock_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

// manySlots is enough for a master to keep notes of the taken ones.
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

// noteTaken has the masters search a full lock, and keeps their notes from ending with time.
func (b *bed) noteTaken(c *redlock.Client, name string, k int) {
	b.await("the masters have notes", func() bool {
		b.requireRefused(c, name, redlock.WithLimit(k))
		b.await("every reply has arrived", idle(c))
		return b.raw[0].Persist(b.ctx, "lock:"+name+"__redfence__taken").Val()
	})
}

func TestEveryFreeSlotIsOfferedBeforeAnyWaiterAnswers(t *testing.T) {
	const k = 40
	b := anyBed(t, 1)
	locks := b.fill(b.client(), "x", k)
	for i := range k + 5 {
		b.standInLine(k, "silent-client-id."+strconv.Itoa(100+i))
	}
	b.free(locks...)
	offers, slots := b.raw[0].HGetAll(b.ctx, "lock:x__redfence__offers").Val(), map[string]bool{}
	for i := range k {
		require.Contains(t, offers, "silent-client-id."+strconv.Itoa(100+i))
	}
	for _, slot := range offers {
		slots[slot] = true
	}
	require.Len(t, offers, k)
	require.Len(t, slots, k, "no two are sent to one slot")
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
	require.Contains(t, []int{1, 2}, b.won(waiter).Slot(), "an offer binds no waiter to its slot")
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

func TestARefusalAndAReleaseDoNotReadEverySlot(t *testing.T) {
	const k = 1024
	b := busyBed(t, 1)
	c := b.client()
	locks := b.fill(c, "x", k)
	b.noteTaken(c, "x", k)
	// A command counts once however many keys it reads, so this counts the keys.
	reads := func(work func()) int {
		before := b.info(0, "stats", "keyspace_hits:")
		work()
		return b.info(0, "stats", "keyspace_hits:") - before
	}
	require.Less(t, reads(func() { b.requireRefused(c, "x", redlock.WithLimit(k)) }), 50)
	b.standInLine(k, "silent-client-id.1")
	require.Less(t, reads(func() { b.free(locks[700]) }), 50)
}

func TestATryFindsASlotThatWasFreedAfterItWasFoundTaken(t *testing.T) {
	limit := redlock.WithLimit(manySlots)
	t.Run("by its holder", func(t *testing.T) {
		b := anyBed(t, 1)
		c := b.client()
		locks := b.fill(c, "x", manySlots)
		b.noteTaken(c, "x", manySlots)
		for _, slot := range []int{0, 7, manySlots - 1} {
			b.free(locks[slot])
			require.Equal(t, slot, b.take(c, "x", limit).Slot())
		}
	})
	t.Run("by another library, which keeps no notes", func(t *testing.T) {
		b := anyBed(t, 1)
		c := b.client()
		b.fill(c, "x", manySlots)
		for _, slot := range []int{7, 40} {
			b.everywhere("SET", slotKey(slot), "theirs", "PX", 3_600_000)
			b.everywhere("HDEL", stateKey, "entry:"+slotKey(slot))
		}
		b.everywhere("DEL", "lock:x__redfence__taken")
		b.noteTaken(c, "x", manySlots)
		for _, slot := range []int{40, 7} {
			b.everywhere("DEL", slotKey(slot))
			require.Equal(t, slot, b.take(c, "x", limit).Slot())
		}
	})
}

func TestNotesOfTakenSlotsEndWithinASecondAndWithTheFirstLease(t *testing.T) {
	const notes = "lock:x__redfence__taken"
	b := realBed(t, 1)
	c := b.client()
	b.fill(c, "x", manySlots)
	for lease, most := range map[time.Duration]time.Duration{time.Hour: time.Second, 500 * time.Millisecond: 500 * time.Millisecond} {
		var left time.Duration
		b.await("the master has notes", func() bool {
			b.everywhere("DEL", notes)
			b.plant("x__redfence__slot7", "rf1 other.1~22 1 host ", lease)
			_, err := c.TryAcquire(b.ctx, "x", redlock.WithLimit(manySlots))
			left = b.raw[0].PTTL(b.ctx, notes).Val()
			return err != nil && left > 0
		})
		require.LessOrEqual(t, left, most)
	}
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
	require.Equal(t, []string{"1"}, b.raw[0].HVals(b.ctx, "lock:x__redfence__offers").Val())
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
