package redlock_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

func TestInspectShowsTheHolderAndItsWaiters(t *testing.T) {
	b := realBed(t, 5)
	operator := b.client()
	b.acquireOnThree(b.client(), "x", longLease, redlock.WithLabel("nightly report"))
	require.NoError(t, b.Masters[4].Freeze())
	info, err := operator.Inspect(b.ctx, "x")
	require.NoError(t, err)
	host, _ := os.Hostname()
	require.True(t, info.Held)
	require.Equal(t, redlock.Holder{Host: host, PID: os.Getpid(), Label: "nightly report"}, info.Holder)
	require.Equal(t, b.Addrs()[:3], info.Masters)
	require.InDelta(t, 3600, info.Left.Seconds(), 60)
	require.NoError(t, b.Masters[4].Resume())

	b.part(0).plant("stray", "rf1 id 1 host ", time.Hour)
	info, err = operator.Inspect(b.ctx, "stray")
	require.NoError(t, err)
	require.Equal(t, redlock.Info{Name: "stray"}, info)
}

func TestListMatchesNamesUnderAPrefixThatLooksLikeAPattern(t *testing.T) {
	b := realBed(t, 3)
	c, neighbour := b.client(redlock.WithPrefix("[ab]*:")), b.client(redlock.WithPrefix("a:"))
	b.acquire(neighbour, "order:0")
	for _, name := range []string{"order:2", "stock", "order:1"} {
		b.acquire(c, name)
	}
	require.True(t, b.once(c, slot(1)))
	b.everywhere("LPUSH", "[ab]*:order:list", "item")
	for pattern, want := range map[string][]string{"order:*": {"order:1", "order:2"}, "": {"order:1", "order:2", "stock"}, "none": nil} {
		held, err := c.List(b.ctx, pattern)
		require.NoError(t, err)
		var names []string
		for _, info := range held {
			names = append(names, info.Name)
		}
		require.Equal(t, want, names)
	}
}

func TestForceReleasePassesTheLockOnAndTheHolderLearns(t *testing.T) {
	b := anyBed(t, 3)
	old := b.acquire(b.client(), "x", longLease)
	waiting := b.goAcquire(b.client(), "x")
	b.awaitWaiters("x", 1)
	info, err := b.client().ForceRelease(b.ctx, "x")
	require.NoError(t, err)
	require.True(t, info.Held)
	require.Equal(t, 1, info.Waiters)
	require.Greater(t, b.won(waiting).Token(), old.Token())
	require.ErrorIs(t, old.Extend(b.ctx, time.Hour), redlock.ErrLost)
}

func TestStatusTellsEachStateAndChangesNothing(t *testing.T) {
	t.Parallel()
	b := bedOf(t, bedtest.Any(t, 3))
	c := dial(t, b.Addrs())
	states := func() (all []redlock.MasterState) {
		statuses, err := c.Status(b.ctx)
		require.NoError(t, err)
		for _, status := range statuses {
			all = append(all, status.State)
		}
		return all
	}
	require.Equal(t, []redlock.MasterState{redlock.Unused, redlock.Unused, redlock.Unused}, states())
	require.Zero(t, b.raw[0].DBSize(b.ctx).Val())
	require.NoError(t, c.Repair(b.ctx))
	require.NoError(t, b.raw[1].FlushAll(b.ctx).Err())
	require.NoError(t, b.Masters[2].Kill())
	require.Equal(t, []redlock.MasterState{redlock.Member, redlock.CatchingUp, redlock.Failing}, states())
}

func TestObserversSeeEveryHoldBeginAndEnd(t *testing.T) {
	b := anyBed(t, 1)
	var mu sync.Mutex
	var seen []string
	var log bytes.Buffer
	c := b.client(redlock.WithLogger(slog.New(slog.NewTextHandler(&log, nil))), redlock.WithObserver(func(_ context.Context, e redlock.Event) {
		mu.Lock()
		defer mu.Unlock()
		text := string(e.Kind) + " " + e.Name + string(e.State)
		if e.Err != nil {
			text += " failed"
		}
		seen = append(seen, text)
	}))
	lock := b.acquire(c, "x", longLease)
	b.requireHeld(c, "x")
	require.NoError(t, lock.Extend(b.ctx, time.Hour))
	require.NoError(t, lock.Release(b.ctx))
	lock = b.acquire(c, "y", longLease)
	b.erase("y")
	require.ErrorIs(t, lock.Release(b.ctx), redlock.ErrLost)
	require.NoError(t, c.Close())
	require.Equal(t, []string{"master member", "acquire x", "acquire x failed", "renew x", "release x", "acquire y", "loss y failed"}, seen)
	require.Regexp(t, `^time=\S+ level=WARN msg="redlock loss" name=y token=\d+ .*\n$`, log.String())
}
