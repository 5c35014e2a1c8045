package redlock_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

var shortPause = redlock.WithRecoveryWait(3 * time.Second)

func TestAShortRecoveryWaitKeepsLiveHoldersAndNoOthers(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		var log logText
		rival := b.client(shortPause, log.option())
		cutOff, paths := b.breakable(shortPause)
		// Neither lease is due for renewal while the test runs, and by default the pause would last a minute.
		live, forgotten := b.acquire(b.client(shortPause), "live", longLease), b.acquire(cutOff, "forgotten", longLease)
		b.cycle(rival, "other")
		paths[0].Cut()
		require.NoError(t, b.Masters[0].Restart(false))

		_, err := rival.Acquire(b.ctx, "other", redlock.WithWait(time.Second))
		require.ErrorContains(t, err, "Redis restarted empty or was flushed, and grants resume in")
		require.Greater(t, b.acquire(rival, "forgotten").Token(), forgotten.Token())
		b.requireHeld(rival, "live")
		require.NoError(t, live.Release(b.ctx))
		require.Equal(t, "recovered", b.statuses(rival)[0].Began)

		paths[0].Heal()
		require.ErrorContains(t, b.awaitEnd(forgotten.Context()), "another holder has the name now")
		require.NoError(t, rival.Close())
		require.Len(t, log.with(`cause="Redis restarted empty or was flushed" length=`), 1)
		require.Len(t, log.with("granted again"), 1)
	})
}

func TestTheRecoveryWaitIsAtLeastThreeSeconds(t *testing.T) {
	for _, wait := range []time.Duration{-1, 0, 3*time.Second - 1} {
		_, err := redlock.Dial(t.Context(), []string{"127.0.0.1:1"}, redlock.WithRecoveryWait(wait))
		require.ErrorContains(t, err, "is not from 3s")
	}
}

func TestAHolderPutsItsKeyBackAfterAFlushLongBeforeItsRenewal(t *testing.T) {
	b := realBed(t, 1)
	var log logText
	c := b.client(log.option(), redlock.WithRecoveryWait(3*time.Second))
	lock := b.acquire(c, "stock", longLease)
	before := b.statuses(c)[0]
	b.everywhere("FLUSHALL")
	b.awaitCopies("stock", 1)
	b.awaitStates(c, redlock.Member)
	b.requireHeld(c, "stock")
	require.NoError(t, lock.Context().Err())
	require.NotEmpty(t, log.with("was flushed"))
	after := b.statuses(c)[0]
	require.Equal(t, "recovered", after.Began)
	require.True(t, after.Since.After(before.Since))
}

func TestAHolderThatSleptThroughAFoundingLearnsOfItAndFollowsTheNewGroup(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		var log logText
		c, paths := b.breakable(log.option())
		lock := b.acquire(c, "stock", longLease)
		paths[0].Sever()
		b.everywhere("FLUSHALL")
		time.Sleep(time.Second) // The new group takes its tokens from the clock, which must have moved on.
		b.founded()
		paths[0].Heal()
		// The next renewal would show it too, but is 20 s away.
		beforeRenewal, cancel := context.WithTimeout(lock.Context(), 12*time.Second)
		defer cancel()
		require.ErrorContains(t, b.awaitEnd(beforeRenewal), "its key is gone from the server")
		b.await("the flush is logged", func() bool { return log.with("lost all its data") != nil })
		require.Greater(t, b.cycle(c, "stock"), lock.Token())
	})
}
