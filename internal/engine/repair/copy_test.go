package repair_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
	"github.com/redfence/redfence/redlock"
)

// cutOffFromFirst keeps a client from the first master once cut is set, so that it neither repairs nor releases there.
func cutOffFromFirst(cut *atomic.Bool) tap {
	return func(master int, _ redis.Cmder) error {
		if master == 0 && cut.Load() {
			return errors.New("the master is out of reach")
		}
		return nil
	}
}

func TestACopyCarriesEachKindOfLockWithWhatIsLeftOfItsLease(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		var cut atomic.Bool
		b.takeEachKind(b.client(cutOffFromFirst(&cut)))
		cut.Store(true)
		b.restartEmpty(0)
		b.repair()
		require.ElementsMatch(t, b.keys(1), b.keys(0))
		for _, key := range []string{"lock:plain", "lock:shared", "lock:limited"} {
			require.Equal(t, b.raw[1].Get(b.ctx, key).Val(), b.raw[0].Get(b.ctx, key).Val())
			source, target := b.raw[1].PTTL(b.ctx, key).Val(), b.raw[0].PTTL(b.ctx, key).Val()
			require.Greater(t, source, time.Hour-patience, key)
			require.GreaterOrEqual(t, target, source, key)
			require.Less(t, target, source+time.Minute, key)
		}
	})
}

func TestACopyLeavesNoKeyOfASnapshotBehind(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		c := b.client()
		locks := b.takeEachKind(c)
		b.do(0, "SAVE")
		require.NoError(t, redlock.ReleaseAll(b.ctx, locks...))
		require.NoError(t, c.Close())
		require.NoError(t, b.Masters[0].Restart(true))
		require.Contains(t, b.keys(0), "lock:plain")
		b.repair()
		require.Equal(t, []string{stateKey}, b.keys(0))
	})
}

func TestACopyLeavesNoKeyOfAReleaseThatCrossedIt(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		var cut, released atomic.Bool
		locks := b.takeEachKind(b.client(cutOffFromFirst(&cut)))
		cut.Store(true)
		b.restartEmpty(0)
		b.repair(func(_ int, cmd redis.Cmder) error {
			if isStep(cmd, "edit_holders") && !released.Swap(true) {
				assert.NoError(t, redlock.ReleaseAll(b.ctx, locks...))
			}
			return nil
		})
		require.True(t, released.Load(), "nothing was copied")
		require.Equal(t, []string{stateKey}, b.keys(0))
	})
}

func TestACopyLowersNoCounter(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		b.leave("x")
		counter := script.CounterField(int(script.CounterOf("x")))
		high, err := b.raw[0].HIncrBy(b.ctx, stateKey, counter, 1000).Result()
		require.NoError(t, err)
		b.do(0, "SAVE")
		require.NoError(t, b.Masters[0].Restart(true))
		b.repair()
		kept, err := b.raw[0].HGet(b.ctx, stateKey, counter).Int64()
		require.NoError(t, err)
		require.Equal(t, high, kept)
	})
}

func TestACopyCarriesTheHighestCounterOfAnySource(t *testing.T) {
	for _, ahead := range []int{1, 2} {
		onGroup(t, 3, func(t *testing.T, b *bed) {
			b.leave("x")
			counter := script.CounterField(int(script.CounterOf("x")))
			b.do(ahead, "HINCRBY", stateKey, counter, 1000)
			b.restartEmpty(0)
			b.repair()
			require.Equal(t, b.raw[ahead].HGet(b.ctx, stateKey, counter).Val(), b.raw[0].HGet(b.ctx, stateKey, counter).Val())
		})
	}
}

func TestAnotherLibrarysFailedTryDoesNotKeepOutACopy(t *testing.T) {
	onGroup(t, 5, func(t *testing.T, b *bed) {
		// The lock is on a bare majority, so it is lost if one of those masters loses it.
		b.do(3, "SET", "lock:x", "squatter")
		b.do(4, "SET", "lock:x", "squatter")
		b.leave("x")
		b.restartEmpty(0)
		b.do(3, "DEL", "lock:x")
		b.do(4, "DEL", "lock:x")
		b.do(0, "SET", "lock:x", "theirs", "EX", 60)
		b.repair()
		b.do(0, "EVAL", "return redis.call('GET', KEYS[1]) == 'theirs' and redis.call('DEL', KEYS[1]) or 0", 1, "lock:x")
		_, err := b.client().TryAcquire(b.ctx, "x")
		require.ErrorIs(t, err, redlock.ErrHeld)
	})
}

func TestAMasterWhoseCopyFailsIsNotAdmittedUntilAnotherSucceeds(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		b.leave("x")
		b.restartEmpty(0)
		failing, failed := context.WithCancel(b.ctx)
		defer failed()
		stopSoon := sync.OnceFunc(func() { time.AfterFunc(2*time.Second, failed) })
		c := b.client(func(_ int, cmd redis.Cmder) error {
			if isStep(cmd, "edit_holders") {
				stopSoon()
				return errors.New("the write is refused")
			}
			return nil
		})
		require.ErrorIs(t, c.Repair(failing), context.Canceled)
		require.False(t, b.isAdmitted(0))

		b.repair()
		require.True(t, b.isAdmitted(0))
		require.Contains(t, b.keys(0), "lock:x")
	})
}

// A reader's lock costs a step more than a plain one, so a page of them is beyond its budget.
func TestACopyWritesWhatOneStepHadNoBudgetFor(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		var cut atomic.Bool
		c := b.client(cutOffFromFirst(&cut))
		for i := range step.PageSize {
			_, err := c.TryAcquire(b.ctx, strconv.Itoa(i), redlock.Shared(), redlock.WithTTL(time.Hour))
			require.NoError(t, err)
		}
		synctest.Wait()
		cut.Store(true)
		b.restartEmpty(0)
		b.repair()
		require.ElementsMatch(t, b.keys(1), b.keys(0))
	})
}

func TestACopyThatOneSourceFailsReadsNoMoreOfTheOther(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		b.leave("x")
		b.restartEmpty(0)
		var failed, readOn atomic.Bool
		c := b.client(func(master int, cmd redis.Cmder) error {
			switch {
			case master == 2 && isStep(cmd, "entries"):
				time.Sleep(50 * time.Millisecond)
				failed.Store(true)
				return errors.New("the read is refused")
			case master == 1 && isStep(cmd, "entries"):
				time.Sleep(500 * time.Millisecond)
			case master == 1 && isStep(cmd, "jobs"):
				readOn.Store(true)
			}
			return nil
		})
		ctx, cancel := context.WithTimeout(b.ctx, 10*time.Second)
		defer cancel()
		require.ErrorIs(t, c.Repair(ctx), context.DeadlineExceeded)
		require.True(t, failed.Load())
		require.False(t, readOn.Load())
	})
}
