package multilock_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

// longLease outlasts every test, so that waiting for an expiry cannot pass one.
var longLease = redlock.WithTTL(time.Hour)

func TestMain(m *testing.M) {
	bedtest.Overlap(4)
	goleak.VerifyTestMain(m)
}

type bed struct {
	t     *testing.T
	ctx   context.Context
	group *testbed.Group
	raw   []redis.UniversalClient
}

func newBed(t *testing.T, start func(testing.TB, int) *testbed.Group, n int) *bed {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	group := start(t, n)
	b := &bed{t: t, ctx: ctx, group: group, raw: bedtest.Clients(t, group)}
	require.NoError(t, b.client(bedtest.NewServers[redlock.Option]()).Repair(ctx))
	return b
}

func realMasters(t testing.TB, n int) *testbed.Group { return bedtest.Real(t, n) }

func (b *bed) client(opts ...redlock.Option) *redlock.Client {
	c, err := redlock.Dial(b.ctx, b.group.Addrs(), opts...)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { require.NoError(b.t, c.Close()) })
	return c
}

func (b *bed) hold(name string) *redlock.Lock {
	lock, err := b.client().Acquire(b.ctx, name, longLease)
	require.NoError(b.t, err)
	return lock
}

// awaitKeys waits until every master has want of the keys.
func (b *bed) awaitKeys(want int64, keys ...string) {
	b.t.Helper()
	for _, raw := range b.raw {
		for raw.Exists(b.ctx, keys...).Val() != want {
			time.Sleep(time.Millisecond)
			require.NoError(b.t, b.ctx.Err())
		}
	}
	require.NoError(b.t, b.ctx.Err())
}

func (b *bed) erase(key string) {
	b.awaitKeys(1, key)
	for _, raw := range b.raw {
		// A key that is missing beside its entry would pass for evicted.
		require.NoError(b.t, raw.HDel(b.ctx, "lock:__redfence__state", "entry:"+key).Err())
		require.NoError(b.t, raw.Del(b.ctx, key).Err())
	}
}

// acquireLater returns a function that waits for the lock.
func (b *bed) acquireLater(names []string, opts ...redlock.LockOption) func() *multilock.Lock {
	var lock *multilock.Lock
	var call errgroup.Group
	c := b.client()
	call.Go(func() (err error) {
		lock, err = multilock.Acquire(b.ctx, c, names, opts...)
		return err
	})
	return func() *multilock.Lock {
		require.NoError(b.t, call.Wait())
		return lock
	}
}

func numbered(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

func TestEveryNameIsHeldWithItsOwnToken(t *testing.T) {
	b := newBed(t, bedtest.Any, 3)
	c, names := b.client(), []string{"b", "a", "b"}
	first, err := multilock.Acquire(b.ctx, c, names, longLease)
	require.NoError(t, err)
	require.Equal(t, []string{"b", "a", "b"}, names, "the caller's list is left as it was")
	require.Zero(t, first.Token("c"))
	require.Greater(t, first.Validity(), 50*time.Minute)
	for _, name := range names {
		_, err = c.TryAcquire(b.ctx, name)
		require.ErrorIs(t, err, redlock.ErrHeld)
	}
	require.NoError(t, first.Context().Err())
	require.NoError(t, first.Release(b.ctx))
	require.NoError(t, first.Release(b.ctx))
	require.Equal(t, context.Canceled, context.Cause(first.Context()))
	require.Zero(t, first.Validity())

	second, err := multilock.TryAcquire(b.ctx, c, names)
	require.NoError(t, err)
	for _, name := range names {
		require.Positive(t, first.Token(name))
		require.Greater(t, second.Token(name), first.Token(name))
	}
}

func TestABadListIsRefusedBeforeAnythingIsTaken(t *testing.T) {
	b := newBed(t, bedtest.Any, 1)
	c := b.client()
	for mistake, names := range map[string][]string{
		"list of names is empty": nil,
		"limit is 1024":          numbered(redlock.MaxNames + 1),
		"name is empty":          {"a", ""},
		"too long":               {"a", strings.Repeat("z", redlock.MaxNameLength+1)},
	} {
		_, err := multilock.Acquire(b.ctx, c, names)
		require.ErrorContains(t, err, mistake)
	}
	require.ErrorContains(t, multilock.Do(b.ctx, c, []string{"a"}, nil), "nil")
	require.EqualValues(t, 1, b.raw[0].DBSize(b.ctx).Val())
}

func TestAFailureOrCancellationRollsBack(t *testing.T) {
	b := newBed(t, bedtest.Any, 3)
	c, names := b.client(), []string{"a", "b", "c"}
	b.hold("b")
	_, err := multilock.TryAcquire(b.ctx, c, names, longLease)
	require.ErrorIs(t, err, redlock.ErrHeld)
	b.awaitKeys(0, "lock:a", "lock:c")

	ctx, cancel := context.WithCancel(b.ctx)
	var call errgroup.Group
	call.Go(func() error { _, err := multilock.Acquire(ctx, c, names, longLease); return err })
	b.awaitKeys(2, "lock:a", "lock:b__redfence__queue")
	cancel()
	require.ErrorIs(t, call.Wait(), context.Canceled)
	b.awaitKeys(0, "lock:a", "lock:c")

	_, err = multilock.Acquire(b.ctx, c, names, longLease, redlock.WithWait(time.Second))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, redlock.ErrHeld)
	b.awaitKeys(0, "lock:a", "lock:c")
}

func TestAnEarlierNameIsRenewedDuringTheWait(t *testing.T) {
	b := newBed(t, realMasters, 3)
	const ttl = 2 * time.Second
	rival := b.hold("b")
	won := b.acquireLater([]string{"a", "b"}, redlock.WithTTL(ttl))
	b.awaitKeys(2, "lock:a", "lock:b__redfence__queue")
	holder := b.raw[0].Get(b.ctx, "lock:a").Val()
	time.Sleep(ttl + ttl/4)
	require.NoError(t, rival.Release(b.ctx))
	require.Positive(t, won().Validity())
	require.Equal(t, holder, b.raw[0].Get(b.ctx, "lock:a").Val())
}

func TestANameThatExpiresDuringTheWaitIsTakenAgain(t *testing.T) {
	b := newBed(t, realMasters, 3)
	rival := b.hold("b")
	won := b.acquireLater([]string{"a", "b"}, redlock.WithTTL(2*time.Second), redlock.WithoutRenewal())
	b.awaitKeys(2, "lock:a", "lock:b__redfence__queue")
	thief := b.hold("a")
	require.NoError(t, rival.Release(b.ctx))
	b.awaitKeys(1, "lock:a__redfence__queue")
	require.NoError(t, thief.Release(b.ctx))
	require.Greater(t, won().Token("a"), thief.Token())
}

func TestTheLossOfOneNameEndsTheContext(t *testing.T) {
	b := newBed(t, bedtest.Any, 3)
	lock, err := multilock.Acquire(b.ctx, b.client(), []string{"a", "b"}, redlock.WithTTL(3*time.Second))
	require.NoError(t, err)
	ended := lock.Context().Done()
	b.erase("lock:b")
	select {
	case <-ended:
	case <-b.ctx.Done():
	}
	require.ErrorIs(t, context.Cause(lock.Context()), redlock.ErrLost)
	require.ErrorContains(t, context.Cause(lock.Context()), `"b"`)
	require.Zero(t, lock.Validity())
	require.ErrorIs(t, lock.Release(b.ctx), redlock.ErrLost)
}

func TestDoReleasesAndReportsALoss(t *testing.T) {
	b := newBed(t, bedtest.Any, 3)
	c, names := b.client(), []string{"a", "b"}
	require.PanicsWithValue(t, "boom", func() {
		_ = multilock.Do(b.ctx, c, names, func(context.Context, *multilock.Lock) error { panic("boom") }, longLease)
	})
	b.awaitKeys(0, "lock:a", "lock:b")
	require.ErrorIs(t, multilock.Do(b.ctx, c, names, func(context.Context, *multilock.Lock) error {
		b.erase("lock:a")
		return nil
	}, longLease), redlock.ErrLost)
	b.awaitKeys(0, "lock:a", "lock:b")
}

func TestReentryWorksInBothDirections(t *testing.T) {
	b := newBed(t, bedtest.Any, 3)
	c := b.client()
	require.NoError(t, c.Do(b.ctx, "a", func(ctx context.Context, outer fencing.Token) error {
		return multilock.Do(ctx, c, []string{"a", "b"}, func(ctx context.Context, lock *multilock.Lock) error {
			require.Equal(t, outer, lock.Token("a"))
			return c.Do(ctx, "b", func(_ context.Context, inner fencing.Token) error {
				require.Equal(t, lock.Token("b"), inner)
				return nil
			})
		}, longLease)
	}, longLease))
	b.awaitKeys(0, "lock:a", "lock:b")
}

func TestListsInAnyOrderAndSingleLocksAllFinish(t *testing.T) {
	b := newBed(t, bedtest.Any, 3)
	var inside [4]atomic.Int32
	var workers errgroup.Group
	for worker := range 6 {
		c, random := b.client(), rand.New(rand.NewPCG(7, uint64(worker)))
		workers.Go(func() (err error) {
			for round := 0; round < 15 && err == nil; round++ {
				picked := random.Perm(len(inside))[:1+worker%len(inside)]
				var names []string
				for _, i := range picked {
					names = append(names, strconv.Itoa(i))
				}
				err = multilock.Do(b.ctx, c, names, func(context.Context, *multilock.Lock) error {
					for _, i := range picked {
						defer inside[i].Add(-1)
						if inside[i].Add(1) != 1 {
							return fmt.Errorf("%d has two holders", i)
						}
					}
					time.Sleep(time.Millisecond)
					return nil
				}, longLease)
			}
			return err
		})
	}
	require.NoError(t, workers.Wait())
}

func TestBusySingleLocksDoNotStarveAList(t *testing.T) {
	b := newBed(t, bedtest.Any, 3)
	names := numbered(3)
	busy, stop := context.WithCancel(b.ctx)
	defer stop()
	var workers errgroup.Group
	for i := range 2 * len(names) {
		c := b.client()
		workers.Go(func() (err error) {
			for err == nil {
				err = c.Do(busy, names[i/2], func(context.Context, fencing.Token) error {
					time.Sleep(5 * time.Millisecond)
					return nil
				}, longLease)
			}
			return err
		})
	}
	c := b.client()
	for range 10 {
		require.NoError(t, multilock.Do(b.ctx, c, names, func(context.Context, *multilock.Lock) error { return nil }, longLease))
	}
	stop()
	require.ErrorIs(t, workers.Wait(), context.Canceled)
}

func TestAHundredFreeNamesAreOneCall(t *testing.T) {
	b := newBed(t, realMasters, 1)
	c := b.client()
	_, err := multilock.Acquire(b.ctx, c, []string{"loads the script"})
	require.NoError(t, err)
	// A heartbeat may fall into one round, and cannot fall into each.
	require.True(t, slices.ContainsFunc(make([]int, 5), func(int) bool {
		require.NoError(t, b.raw[0].ConfigResetStat(b.ctx).Err())
		lock, err := multilock.Acquire(b.ctx, c, numbered(100))
		require.NoError(t, err)
		require.NoError(t, lock.Release(b.ctx))
		return strings.Contains(b.raw[0].Info(b.ctx, "commandstats").Val(), "cmdstat_evalsha:calls=2,")
	}))
}

func TestAShortWaitOutlastsTheFoundingOfANewGroup(t *testing.T) {
	t.Parallel()
	b := &bed{t: t, ctx: t.Context(), group: bedtest.Any(t, 1)}
	_, err := multilock.Acquire(b.ctx, b.client(), numbered(3), redlock.WithWait(time.Second))
	require.NoError(t, err)
}

func TestAWaitThatEndsSaysWhatItWasFor(t *testing.T) {
	b := newBed(t, realMasters, 3)
	c, names := b.client(), []string{"a", "b"}
	require.NoError(t, b.group.Masters[0].Freeze())
	require.NoError(t, b.group.Masters[1].Freeze())
	_, err := multilock.Acquire(b.ctx, c, names, redlock.WithWait(300*time.Millisecond))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, redlock.ErrNoQuorum)
	require.ErrorContains(t, err, b.group.Addrs()[1])
	_, err = multilock.TryAcquire(b.ctx, c, names)
	require.ErrorIs(t, err, redlock.ErrNoQuorum)
	require.NotErrorIs(t, err, context.DeadlineExceeded)
}
