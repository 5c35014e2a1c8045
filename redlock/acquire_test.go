package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

func TestALockExcludesAndItsTokensRise(t *testing.T) {
	for _, n := range []int{1, 2, 3, 4, 5} {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			b := anyBed(t, n)
			clients := []*redlock.Client{b.client(), b.client()}
			var last fencing.Token
			for i := range 10 {
				lock := b.acquire(clients[i%2], "stock", redlock.WithTTL(time.Minute))
				require.Greater(t, lock.Token(), last)
				require.Positive(t, lock.Validity())
				require.Less(t, lock.Validity(), time.Minute-602*time.Millisecond, "1% and 2 ms are kept for drift")
				b.requireHeld(clients[0], "stock")
				b.requireHeld(clients[1], "stock")
				require.NoError(t, lock.Release(b.ctx))
				require.Zero(t, lock.Validity())
				require.NoError(t, lock.Release(b.ctx), "a second release does nothing")
				last = lock.Token()
			}
			b.awaitOnlyState()
		})
	}
}

func TestGoroutinesOfOneClientAndOfSeveralExcludeEachOther(t *testing.T) {
	b := anyBed(t, 5)
	clients := []*redlock.Client{b.client(), b.client(), b.client()}
	var inside, last atomic.Int64
	var workers errgroup.Group
	for i := range 12 {
		workers.Go(func() (err error) {
			for range 10 {
				err = errors.Join(err, clients[i%3].Do(b.ctx, "hot", func(_ context.Context, token fencing.Token) error {
					defer inside.Add(-1)
					if inside.Add(1) != 1 || last.Swap(int64(token)) >= int64(token) {
						return errors.New("two holders, or a token out of order")
					}
					time.Sleep(200 * time.Microsecond)
					return nil
				}))
			}
			return err
		})
	}
	require.NoError(t, workers.Wait())
}

func TestOneOfSimultaneousTriesWins(t *testing.T) {
	b := busyBed(t, 5)
	clients := make([]*redlock.Client, 8)
	for i := range clients {
		clients[i] = b.client()
	}
	for round := range 100 {
		if round == 70 {
			require.NoError(t, b.Masters[4].Freeze())
		}
		var wins atomic.Int32
		var tries errgroup.Group
		for _, c := range clients {
			tries.Go(func() error {
				_, err := c.TryAcquire(b.ctx, strconv.Itoa(round), longLease)
				if err == nil {
					wins.Add(1)
				} else if !errors.Is(err, redlock.ErrHeld) {
					return err
				}
				return nil
			})
		}
		require.NoError(t, tries.Wait())
		require.EqualValues(t, 1, wins.Load(), "round %d", round)
	}
	require.NoError(t, b.Masters[4].Resume())
}

func TestTokensRiseOverChangingMajorities(t *testing.T) {
	b := realBed(t, 5)
	var last fencing.Token
	var rounds atomic.Int64
	// The highest of each majority's own counters would give 1, 2, 3, 2.
	for _, absent := range [][]int{{3, 4}, {2, 4}, {2, 3}, {0, 1}} {
		addrs := b.Addrs()
		for _, i := range absent {
			cut, err := link.New(addrs[i])
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, cut.Close()) })
			cut.Cut()
			addrs[i] = cut.Addr()
		}
		c := dial(t, addrs, redlock.WithObserver(func(_ context.Context, e redlock.Event) { rounds.Add(int64(e.Rounds)) }))
		lock := b.acquire(c, "x", longLease)
		require.Greater(t, lock.Token(), last)
		last = lock.Token()
		b.erase("x") // as if it had expired, so no release evens the counters
	}
	require.EqualValues(t, 1+2+2+2, rounds.Load(), "unequal counters need the second round")
}

func TestAnUncontendedCycleIsTwoCallsAMaster(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	b.cycle(c, "warm-up")
	// A master is examined once a second, by a call of its own if that falls between two of ours.
	b.await("fifty cycles in a row have taken a hundred calls", func() bool {
		before := b.scriptCalls()
		for range 50 {
			b.cycle(c, "x")
		}
		return b.scriptCalls()-before == 100
	})
	require.Zero(t, b.info(0, "commandstats", "cmdstat_subscribe:calls="))
}

func TestStorageStaysBoundedOverOneOffNames(t *testing.T) {
	b := busyBed(t, 1)
	c := b.client()
	first := b.cycle(c, "reused")
	names := make([]string, redlock.MaxNames)
	for round := range 50 {
		for i := range names {
			names[i] = fmt.Sprintf("order:%d:%d", round, i)
		}
		locks, err := c.TryEach(b.ctx, names)
		require.NoError(t, err)
		require.NotContains(t, locks, (*redlock.Lock)(nil))
		require.NoError(t, redlock.ReleaseAll(b.ctx, locks...))
	}
	b.awaitOnlyState()
	require.InDelta(t, 4096+8, b.raw[0].HLen(b.ctx, stateKey).Val(), 8, "every counter is in use")
	size, err := b.raw[0].MemoryUsage(b.ctx, stateKey, 0).Result()
	require.NoError(t, err)
	require.Less(t, size, int64(1<<20))
	require.Greater(t, b.cycle(c, "reused"), first)
}

func TestAnyBytesAreAName(t *testing.T) {
	b := anyBed(t, 3)
	c, rival := b.client(), b.client()
	for _, name := range []string{" ", "a\x00b\r\n", "\xff\xfe", "'); redis.call('FLUSHALL') --", "{tag}*?[", "state", strings.Repeat("é", 512)} {
		lock := b.acquire(c, name)
		b.awaitCopies(name, 3)
		b.requireHeld(rival, name)
		require.NoError(t, lock.Release(b.ctx))
	}
	b.awaitOnlyState()
}

func TestAnotherLibrarysLockExcludes(t *testing.T) {
	b := anyBed(t, 3)
	b.everywhere("SET", "lock:x", "theirs", "PX", 60000)
	_, err := b.client().TryAcquire(b.ctx, "x")
	require.ErrorIs(t, err, redlock.ErrHeld)
	require.ErrorContains(t, err, "another library")
}

func TestOneBadKeyDoesNotFailItsBatch(t *testing.T) {
	b := anyBed(t, 1)
	b.everywhere("LPUSH", "lock:list", "item")
	c := b.client()
	locks, err := c.TryEach(b.ctx, []string{"a", "list", "z"})
	require.NoError(t, err)
	require.NotNil(t, locks[0])
	require.Nil(t, locks[1])
	require.NotNil(t, locks[2])
	_, err = c.TryAcquire(b.ctx, "list")
	require.ErrorContains(t, err, "WRONGTYPE")
	require.NoError(t, redlock.ReleaseAll(b.ctx, locks...))
	require.EqualValues(t, 1, b.raw[0].LLen(b.ctx, "lock:list").Val())
}

func TestRandomCancellationLeavesNothingBehind(t *testing.T) {
	b := realBed(t, 5)
	c := b.client()
	var wins atomic.Int32
	var workers errgroup.Group
	for worker := range 8 {
		workers.Go(func() error {
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			for range 100 {
				ctx, cancel := context.WithTimeout(b.ctx, 20*time.Microsecond<<random.IntN(14))
				lock, err := c.Acquire(ctx, strconv.Itoa(random.IntN(6)), longLease)
				if err == nil {
					wins.Add(1)
					err = lock.Release(ctx)
				}
				cancel()
				if err != nil && !errors.Is(err, context.DeadlineExceeded) {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, workers.Wait())
	require.Positive(t, wins.Load())
	require.Less(t, wins.Load(), int32(800))
	b.awaitOnlyState()
	b.await("the client sends nothing but its one heartbeat a second", func() bool {
		calls := func() int { return b.info(0, "commandstats", "cmdstat_evalsha:calls=") }
		acquires := func() int {
			return b.info(0, "commandstats", "cmdstat_get:calls=") + b.info(0, "commandstats", "cmdstat_hincrby:calls=")
		}
		callsBefore, acquiresBefore := calls(), acquires()
		time.Sleep(1900 * time.Millisecond)
		return calls()-callsBefore <= 2 && acquires() == acquiresBefore
	})
}

func TestDoReleasesOnReturnErrorAndPanic(t *testing.T) {
	b := anyBed(t, 3)
	c := b.client()
	require.NoError(t, c.Do(b.ctx, "x", nothing, longLease))
	b.awaitCopies("x", 0)

	failure := errors.New("out of stock")
	require.Same(t, failure, c.Do(b.ctx, "x", func(context.Context, fencing.Token) error { return failure }, longLease))
	b.awaitCopies("x", 0)

	require.PanicsWithValue(t, "boom", func() {
		_ = c.Do(b.ctx, "x", func(context.Context, fencing.Token) error { panic("boom") }, longLease)
	})
	b.awaitCopies("x", 0)
}

func TestDoReportsALossThatItsFunctionIgnored(t *testing.T) {
	b := anyBed(t, 3)
	err := b.client().Do(b.ctx, "x", func(context.Context, fencing.Token) error {
		b.awaitCopies("x", 3)
		b.erase("x")
		return nil
	})
	require.ErrorIs(t, err, redlock.ErrLost)
}

func TestDoLimitsTheWaitButNotTheWork(t *testing.T) {
	b := anyBed(t, 3)
	c := b.client()
	holder := b.acquire(b.client(), "x")
	ran := false
	err := c.Do(b.ctx, "x", func(context.Context, fencing.Token) error { ran = true; return nil }, redlock.WithWait(time.Second))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, redlock.ErrHeld)
	require.False(t, ran)
	require.NoError(t, holder.Release(b.ctx))

	caller, cancel := context.WithCancel(b.ctx)
	defer cancel()
	require.NoError(t, c.Do(caller, "x", func(ctx context.Context, _ fencing.Token) error {
		time.Sleep(1100 * time.Millisecond)
		require.NoError(t, ctx.Err())
		cancel()
		require.ErrorIs(t, ctx.Err(), context.Canceled)
		return nil
	}, redlock.WithWait(time.Second)))
}

func TestATryFollowsTheReleaseOfACancelledCallThatTravelsWithIt(t *testing.T) {
	t.Parallel()
	for kind, option := range map[string]redlock.LockOption{"writer": fixed, "reader": asReader} {
		t.Run(kind, func(t *testing.T) {
			b := anyBed(t, 1)
			c, paths := b.linked()
			paths.each((*link.Link).HoldReplies)
			ctx, cancel := context.WithCancel(b.ctx)
			var cancelled errgroup.Group
			cancelled.Go(func() error {
				_, err := c.TryAcquire(ctx, "x", longLease, option)
				return err
			})
			b.awaitCopies("x", 1)
			cancel()
			require.ErrorIs(t, cancelled.Wait(), context.Canceled)

			// The release and the try both wait for the reply, and then leave in one call.
			time.AfterFunc(50*time.Millisecond, func() { paths.each((*link.Link).Heal) })
			b.take(c, "x")
		})
	}
}
