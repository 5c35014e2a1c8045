package main

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

const stateKey = "__redfence__state"

// rollout is an application half moved from redsync, on five masters.
type rollout struct {
	group   *testbed.Group
	masters []redis.UniversalClient
	old     *redsync.Redsync
	locks   *redlock.Client
}

func newRollout(t *testing.T) (context.Context, rollout) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	group := bedtest.Real(t, 5)
	masters := bedtest.Clients(t, group)
	var pools []redsyncredis.Pool
	for _, master := range masters {
		pools = append(pools, goredis.NewPool(master))
	}
	locks, err := redlock.New(masters, redlock.WithPrefix(""))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, locks.Close()) })
	return ctx, rollout{group, masters, redsync.New(pools...), locks}
}

func (r rollout) mutex(name string) *redsync.Mutex {
	return r.old.NewMutex(name, redsync.WithExpiry(5*time.Minute), redsync.WithTries(1e6), redsync.WithRetryDelay(5*time.Millisecond))
}

func unlock(ctx context.Context, t *testing.T, mutex *redsync.Mutex) {
	released, err := mutex.UnlockContext(ctx)
	assert.True(t, released, err)
}

func TestRedfenceWaitsForRedsync(t *testing.T) {
	ctx, r := newRollout(t)
	mutex := r.mutex("order:1")
	require.NoError(t, mutex.LockContext(ctx))
	_, err := r.locks.TryAcquire(ctx, "order:1")
	require.ErrorIs(t, err, redlock.ErrHeld)
	info, err := r.locks.Inspect(ctx, "order:1")
	require.NoError(t, err)
	assert.True(t, info.Held)
	assert.Zero(t, info.Holder)
	listed, err := r.locks.List(ctx, "")
	require.NoError(t, err)
	assert.Empty(t, listed)

	var waiter errgroup.Group
	waiter.Go(func() error {
		return r.locks.Do(ctx, "order:1", func(context.Context, fencing.Token) error { return nil })
	})
	require.Eventually(t, func() bool {
		info, err := r.locks.Inspect(ctx, "order:1")
		return err == nil && info.Waiters == 1
	}, time.Minute, 10*time.Millisecond)
	unlock(ctx, t, mutex)
	require.NoError(t, waiter.Wait(), "redsync wakes nobody, and its lease is longer than this test")
}

func TestRedsyncIsRefusedWhileRedfenceHolds(t *testing.T) {
	ctx, r := newRollout(t)
	lock, err := r.locks.Acquire(ctx, "order:1")
	require.NoError(t, err)
	mutex := r.mutex("order:1")
	var taken *redsync.ErrTaken
	require.ErrorAs(t, mutex.TryLockContext(ctx), &taken)
	require.NoError(t, lock.Extend(ctx, time.Minute), "redsync's clean-up must leave the lock alone")
	require.NoError(t, lock.Release(ctx))
	require.NoError(t, mutex.LockContext(ctx))
}

func TestBothContendAndNeverOverlap(t *testing.T) {
	ctx, r := newRollout(t)
	var inside, overlaps atomic.Int32
	work := func() {
		if inside.Add(1) > 1 {
			overlaps.Add(1)
		}
		time.Sleep(2 * time.Millisecond)
		inside.Add(-1)
	}
	withRedfence := func() error {
		return r.locks.Do(ctx, "stock", func(context.Context, fencing.Token) error { work(); return nil })
	}
	withRedsync := func() error {
		mutex := r.mutex("stock")
		if err := mutex.LockContext(ctx); err != nil {
			return err
		}
		defer unlock(ctx, t, mutex)
		work()
		return nil
	}
	require.NoError(t, r.locks.Repair(ctx)) // so that redsync does not finish while the group is founded
	var instances errgroup.Group
	for _, turn := range []func() error{withRedfence, withRedsync, withRedfence, withRedsync} {
		instances.Go(func() error {
			for range 25 {
				if err := turn(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, instances.Wait())
	assert.Zero(t, overlaps.Load())
}

// stored is a key's value and the time at which it expires.
type stored struct {
	dump    string
	expires time.Duration
}

// contents returns every key of a master but redfence's state and the lock "ours".
func contents(ctx context.Context, t *testing.T, master redis.UniversalClient) map[string]stored {
	keys, err := master.Keys(ctx, "*").Result()
	require.NoError(t, err)
	all := map[string]stored{}
	for _, key := range keys {
		dump, err := master.Dump(ctx, key).Result()
		require.NoError(t, err)
		expires, err := master.PExpireTime(ctx, key).Result()
		require.NoError(t, err)
		all[key] = stored{dump, expires}
	}
	delete(all, stateKey)
	delete(all, "ours")
	return all
}

// fill gives a master keys of each type, some of which differ between masters.
func fill(ctx context.Context, t *testing.T, master redis.UniversalClient, serial int) {
	_, err := master.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.Set(ctx, "session", "the same everywhere", time.Hour)
		p.Set(ctx, "cache", serial, time.Duration(serial+1)*time.Hour)
		p.Set(ctx, "setting", "for ever", 0)
		p.Set(ctx, "model", "rf1 is only a word here", 0)
		p.HSet(ctx, "cart", "item", serial)
		p.Expire(ctx, "cart", time.Hour)
		p.RPush(ctx, "jobs", "a", "b")
		p.ZAdd(ctx, "scores", redis.Z{Score: 1, Member: "a"})
		return nil
	})
	require.NoError(t, err)
}

func TestRepairLeavesTheApplicationsKeysAlone(t *testing.T) {
	ctx, r := newRollout(t)
	for i, master := range r.masters {
		fill(ctx, t, master, i)
	}
	require.NoError(t, r.mutex("theirs").LockContext(ctx))
	var before []map[string]stored
	for _, master := range r.masters {
		before = append(before, contents(ctx, t, master))
	}
	require.NoError(t, r.locks.Repair(ctx))
	_, err := r.locks.Acquire(ctx, "ours", redlock.WithTTL(time.Hour)) // no renewal will restore it
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		info, err := r.locks.Inspect(ctx, "ours")
		return err == nil && len(info.Masters) == 5
	}, time.Minute, 10*time.Millisecond)

	// One master comes back empty, and another with the application's keys but not redfence's.
	require.NoError(t, r.group.Masters[0].Restart(false))
	before[0] = map[string]stored{}
	require.NoError(t, r.masters[1].Del(ctx, stateKey, "ours").Err())
	require.NoError(t, r.locks.Repair(ctx))

	for i, master := range r.masters {
		assert.EqualValues(t, 1, master.Exists(ctx, "ours").Val(), "master %d has redfence's lock", i)
		assert.Equal(t, before[i], contents(ctx, t, master), "master %d", i)
	}
	_, err = r.locks.TryAcquire(ctx, "theirs")
	require.ErrorIs(t, err, redlock.ErrHeld)
}

func TestANameThatIsAnApplicationsKeyIsNeverOverwritten(t *testing.T) {
	ctx, r := newRollout(t)
	for _, master := range r.masters {
		fill(ctx, t, master, 0)
	}
	before := contents(ctx, t, r.masters[0])
	_, err := r.locks.TryAcquire(ctx, "setting")
	require.ErrorIs(t, err, redlock.ErrHeld)
	_, err = r.locks.TryAcquire(ctx, "cart")
	require.ErrorIs(t, err, redlock.ErrHeld, "a hash that expires may be Redisson's lock")
	_, err = r.locks.TryAcquire(ctx, "jobs")
	require.ErrorContains(t, err, "WRONGTYPE")
	require.NoError(t, r.locks.Close()) // which sends the releases of the failed attempts
	assert.Equal(t, before, contents(ctx, t, r.masters[0]))
}

func TestForceReleaseCannotTellAStringFromALock(t *testing.T) {
	ctx, r := newRollout(t)
	for _, master := range r.masters {
		fill(ctx, t, master, 0)
	}
	_, err := r.locks.ForceRelease(ctx, "setting")
	require.NoError(t, err)
	_, err = r.locks.TryAcquire(ctx, "setting")
	require.NoError(t, err, "the guide warns of this")
}
