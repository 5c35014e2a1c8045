package redlock_test

import (
	"context"
	"errors"
	"hash/crc32"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

func TestARenewalWhoseRepliesAreLostDoesNotHideALossFromTheNext(t *testing.T) {
	for kind, option := range map[string]redlock.LockOption{"plain": longLease, "shared": asReader, "limited": redlock.WithLimit(2)} {
		t.Run(kind, func(t *testing.T) {
			b := realBed(t, 3)
			c, paths := b.linked()
			lock := b.acquire(c, "x", longLease, option)
			b.flush(c)
			operator := b.client()
			_, err := operator.ForceRelease(b.ctx, "x")
			require.NoError(t, err)
			b.flush(operator)
			for _, raw := range b.raw {
				// Its note would hide a renewal that puts the key back.
				require.NoError(t, raw.HDel(b.ctx, stateKey, b.entries(raw, forcedNotes)...).Err())
			}

			paths.each((*link.Link).HoldReplies)
			ctx, cancel := context.WithTimeout(b.ctx, 200*time.Millisecond)
			defer cancel()
			require.ErrorIs(t, lock.Extend(ctx, time.Hour), context.DeadlineExceeded)
			paths.each((*link.Link).Sever)
			paths.each((*link.Link).Heal)
			b.await("the holder learns", func() bool {
				err := lock.Extend(b.ctx, time.Hour)
				require.Error(t, err)
				return errors.Is(err, redlock.ErrLost)
			})
			b.awaitOnlyState()
		})
	}
}

func TestAnAcquireThatArrivesAfterItsReleaseStrandsNoKey(t *testing.T) {
	t.Parallel()
	for kind, option := range map[string]redlock.LockOption{"plain": longLease, "shared": asReader} {
		t.Run(kind, func(t *testing.T) {
			b := realBed(t, 3)
			detour := b.linkTo(b.Addrs()[0])
			path := b.linkTo(detour.Addr())
			c := clientOf(t, b.connect([]string{path.Addr(), b.Addrs()[1], b.Addrs()[2]}))
			b.flush(c)
			// A heartbeat may take the connection that is meant for the acquire.
			b.await("the master has refused a late call", func() bool {
				path.Move(detour.Addr())
				b.flush(c)
				detour.Cut()
				path.Redirect(b.Addrs()[0])
				b.cycle(c, "x", longLease, option)
				b.flush(c)
				_, before := detour.Bytes()
				detour.Heal()
				b.await("the late call has run", func() bool { _, received := detour.Bytes(); return received > before })
				// If the lane had yet to give the call up, the release follows it now. A stranded key would stay for an hour.
				b.awaitCopies("x", 0)
				return b.info(0, "errorstats", "errorstat_RFVOID:count=") > 0
			})
		})
	}
}

func TestARenewalPassesTheAcquiresThatAreQueued(t *testing.T) {
	const queued = 16 * redlock.MaxNames
	b := realBed(t, 1)
	path := b.linkTo(b.Addrs()[0])
	oneCallAtATime := closing(t, redis.NewClient(&redis.Options{Addr: path.Addr(), PoolSize: 2}))
	c := clientOf(t, []redis.UniversalClient{oneCallAtATime})
	lock := b.acquire(c, "x", longLease)
	path.Delay(30 * time.Millisecond)
	var flood sync.WaitGroup
	for part := range queued / redlock.MaxNames {
		names := make([]string, redlock.MaxNames)
		for i := range names {
			names[i] = strconv.Itoa(part*redlock.MaxNames + i)
		}
		flood.Go(func() { _, _ = c.TryEach(b.ctx, names, longLease) }) // may well run out of time
	}
	b.await("the flood has begun", func() bool { return b.raw[0].DBSize(b.ctx).Val() > redlock.MaxNames })
	require.NoError(t, lock.Extend(b.ctx, time.Hour))
	require.Less(t, b.info(0, "commandstats", "cmdstat_set:calls="), queued*3/4)
	path.Heal()
	flood.Wait()
}

func TestARenewalWithoutAVerdictHoldsUpNoOther(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	var undecided, sound []*redlock.Lock
	for i := range 10 {
		undecided = append(undecided, b.take(c, "undecided"+strconv.Itoa(i), briefLease))
		sound = append(sound, b.take(c, "sound"+strconv.Itoa(i), briefLease))
	}
	b.flush(c)
	require.NoError(t, b.Masters[2].Freeze())
	for _, lock := range undecided {
		b.keepKeysOff(1, lock.Name())
	}
	for _, lock := range undecided {
		require.ErrorIs(t, b.awaitEnd(lock.Context()), redlock.ErrLost)
	}
	time.Sleep(briefTTL / 2)
	b.free(sound...)
	require.NoError(t, b.Masters[2].Resume())
}

func TestRivalsThatPollDoNotKeepAHolderFromTheOtherMasters(t *testing.T) {
	b := realBed(t, 5)
	lock := b.acquireOnThree(b.client(), "x", longLease)
	value := b.raw[0].Get(b.ctx, "lock:x").Val()
	var stops []func() error
	for range 4 {
		paths := b.linksTo(b.Addrs()...)
		rival := dial(t, paths.addrs())
		paths.each(func(l *link.Link) { l.Delay(10 * time.Millisecond) }) // so that their keys stay a while
		stops = append(stops, repeat(t, func() error {
			if _, err := rival.TryAcquire(b.ctx, "x"); err == nil {
				return errors.New("a rival won")
			}
			return nil
		}))
	}
	b.await("a rival has a key", func() bool { return b.copies("x") > 3 })
	for renewals := 0; b.raw[3].Get(b.ctx, "lock:x").Val() != value || b.raw[4].Get(b.ctx, "lock:x").Val() != value; renewals++ {
		require.Less(t, renewals, 6)
		require.NoError(t, lock.Extend(b.ctx, time.Hour))
		time.Sleep(200 * time.Millisecond) // between two renewals
	}
	for _, stop := range stops {
		require.NoError(t, stop())
	}
}

func TestAStuckObserverDelaysNoExpiryRenewalOrCall(t *testing.T) {
	b := realBed(t, 3)
	unstuck := make(chan struct{})
	defer close(unstuck)
	var ownEvents atomic.Int32
	c := b.client(redlock.WithObserver(func(_ context.Context, e redlock.Event) {
		if e.Kind == redlock.EventAcquire || e.Kind == redlock.EventRelease {
			ownEvents.Add(1)
		} else {
			<-unstuck
		}
	}))
	renewed := b.take(c, "renewed", briefLease)
	require.EqualValues(t, 1, ownEvents.Load())
	for _, lock := range []*redlock.Lock{b.take(c, "short", fixed, redlock.WithTTL(briefTTL/2)), b.take(c, "long", fixed, briefLease)} {
		require.ErrorIs(t, b.awaitEnd(lock.Context()), redlock.ErrLost)
	}
	require.NoError(t, b.Masters[0].Restart(false))
	b.awaitCopies("renewed", 3)
	b.free(renewed)
	require.EqualValues(t, 4, ownEvents.Load())
}

func TestAReleaseThatRacesCloseFreesTheLock(t *testing.T) {
	b := busyBed(t, 3)
	for range 100 {
		c := dial(t, b.Addrs())
		lock := b.acquire(c, "x", longLease) // waits in vain if the last round left it held
		var closer errgroup.Group
		closer.Go(c.Close)
		if err := lock.Release(b.ctx); err != nil {
			require.ErrorIs(t, err, redlock.ErrClosed)
		}
		require.NoError(t, closer.Wait())
	}
	b.awaitOnlyState()
}

func TestEveryCallThatCloseCutsShortSaysErrClosed(t *testing.T) {
	b := realBed(t, 3)
	type call func(*redlock.Client, *redlock.Lock, links) error
	second := func(_ any, err error) error { return err }
	for name, call := range map[string]call{
		"Acquire":    func(c *redlock.Client, _ *redlock.Lock, _ links) error { return second(c.Acquire(b.ctx, "y")) },
		"TryAcquire": func(c *redlock.Client, _ *redlock.Lock, _ links) error { return second(c.TryAcquire(b.ctx, "y")) },
		"TryEach": func(c *redlock.Client, _ *redlock.Lock, _ links) error {
			return second(c.TryEach(b.ctx, []string{"y", "z"}))
		},
		"Once": func(c *redlock.Client, _ *redlock.Lock, _ links) error {
			return second(c.Once(b.ctx, "job", slot(1), nothing))
		},
		"Extend":       func(_ *redlock.Client, l *redlock.Lock, _ links) error { return l.Extend(b.ctx, time.Hour) },
		"Handover":     func(_ *redlock.Client, l *redlock.Lock, _ links) error { return second(l.Handover(b.ctx)) },
		"Release":      func(_ *redlock.Client, l *redlock.Lock, _ links) error { return l.Release(b.ctx) },
		"Inspect":      func(c *redlock.Client, _ *redlock.Lock, _ links) error { return second(c.Inspect(b.ctx, "y")) },
		"List":         func(c *redlock.Client, _ *redlock.Lock, _ links) error { return second(c.List(b.ctx, "")) },
		"ForceRelease": func(c *redlock.Client, _ *redlock.Lock, _ links) error { return second(c.ForceRelease(b.ctx, "y")) },
		"Status":       func(c *redlock.Client, _ *redlock.Lock, _ links) error { return second(c.Status(b.ctx)) },
		"Repair":       func(c *redlock.Client, _ *redlock.Lock, _ links) error { return c.Repair(b.ctx) },
		"ForceRecover": func(c *redlock.Client, _ *redlock.Lock, _ links) error { return c.ForceRecover(b.ctx) },
		"Resize":       func(c *redlock.Client, _ *redlock.Lock, ls links) error { return c.Resize(b.ctx, ls.addrs()[:1]) },
	} {
		c, paths := b.breakable()
		lock := b.acquire(c, name, longLease)
		b.await("every reply has arrived", idle(c))
		paths.each((*link.Link).Cut)
		done := make(chan error, 1)
		go func() { done <- call(c, lock, paths) }()
		b.await("the call is on its way", func() bool { return paths[0].Hindered() > 0 })
		var closer errgroup.Group
		closer.Go(c.Close)
		err := <-done
		paths.each((*link.Link).Heal)
		require.ErrorIs(t, err, redlock.ErrClosed, name)
		require.NoError(t, closer.Wait())
	}
}

func TestADistantNameThatSharesItsCounterWithAHotOneNeedsFewRounds(t *testing.T) {
	const counters, acquires = 4096, 10
	var cold string
	for i := 0; crc32.ChecksumIEEE([]byte(cold))%counters != crc32.ChecksumIEEE([]byte("hot"))%counters; i++ {
		cold = strconv.Itoa(i)
	}
	b := realBed(t, 3)
	near := b.client()
	stop := repeat(t, func() error { return near.Do(b.ctx, "hot", nothing) })
	var slow, repeated atomic.Int32
	far, paths := b.breakable(redlock.WithObserver(func(_ context.Context, e redlock.Event) {
		if e.Rounds > 1 {
			repeated.Add(1)
		}
		if e.Rounds > 3 {
			slow.Add(1)
		}
	}))
	for i, path := range paths {
		path.Delay(time.Duration(20+10*i) * time.Millisecond)
	}
	for range acquires {
		b.cycle(far, cold)
	}
	require.NoError(t, stop())
	require.Positive(t, repeated.Load(), "the names never met")
	require.LessOrEqual(t, slow.Load(), int32(1))
}
