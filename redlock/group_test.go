package redlock_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

// requireNoGrant has c wait for name for longer than any repair that needs no Recover.
func (b *bed) requireNoGrant(c *redlock.Client) error {
	b.t.Helper()
	_, err := c.Acquire(b.ctx, "x", briefLease, redlock.WithWait(5*time.Second))
	require.ErrorIs(b.t, err, context.DeadlineExceeded)
	return err
}

// keepKeysOff has master refuse name until undo is called, so that the others alone hold it.
func (b *bed) keepKeysOff(master int, name string) (undo func()) {
	require.NoError(b.t, b.raw[master].Set(b.ctx, "lock:"+name, "squatter", 0).Err())
	return func() { require.NoError(b.t, b.raw[master].Del(b.ctx, "lock:"+name).Err()) }
}

func TestAnIdleClientMakesAboutOneCallASecond(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		var calls atomic.Int64
		b.flush(clientOf(t, b.connect(b.Addrs(), beforeEach(func(redis.Cmder) error {
			calls.Add(1)
			return nil
		}))))
		before := calls.Load()
		time.Sleep(time.Minute)
		require.InDelta(t, 60, calls.Load()-before, 15)
	})
}

func TestAHolderKeepsItsLocksThroughARecover(t *testing.T) {
	b, lease := realBed(t, 3), redlock.WithTTL(2*briefTTL)
	c := b.client()
	locks := append(b.fill(c, "limited", 2, lease), b.take(c, "plain", lease), b.take(c, "shared", asReader, lease))
	b.restart(false)
	// Until then a new process cannot tell masters that are all blank from a new group.
	b.await("the holder has noticed", func() bool { return b.raw[0].HExists(b.ctx, stateKey, "n").Val() })
	rival := dial(t, b.Addrs())
	require.NoError(t, rival.Repair(b.ctx))
	b.requireHeld(rival, "plain")
	b.requireHeld(rival, "shared")
	b.requireRefused(rival, "limited", redlock.WithLimit(2))
	b.free(locks...)
	require.Greater(t, b.cycle(rival, "plain"), locks[2].Token())
}

func TestNoGroupIsFoundedBesideAServerThatRefusesToAnswer(t *testing.T) {
	b := blankBed(t, 3)
	b.part(2).everywhere("CONFIG", "SET", "requirepass", "secret")
	_, err := b.client().TryAcquire(b.ctx, "x")
	require.ErrorIs(t, err, redlock.ErrNoQuorum)
	require.Regexp(t, "NOAUTH|needs a password", err.Error())
}

func TestAMasterThatFailsOverAndBackMustRejoin(t *testing.T) {
	b := realBed(t, 3)
	stale := b.laggingReplica()
	holder, holderPaths := b.breakable()
	undo := b.keepKeysOff(2, "x")
	b.acquire(holder, "x", fixed, longLease)
	b.await("every reply has arrived", idle(holder))
	holderPaths.each((*link.Link).Sever)
	undo()
	b.follow(0, stale)
	b.part(0).everywhere("REPLICAOF", "NO", "ONE")
	require.Equal(t, 1, b.copies("x"))

	rival, paths := b.breakable()
	paths[1].Sever()
	_, err := rival.TryAcquire(b.ctx, "x")
	require.ErrorIs(t, err, redlock.ErrNoQuorum)
	paths[1].Heal()
	require.NoError(t, rival.Repair(b.ctx))
	paths[1].Sever()
	b.requireHeld(rival, "x")
}

func TestAFirstReplicaIsNotTakenForAFailover(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	b.cycle(c, "x", longLease)
	b.laggingReplica()
	b.take(c, "x")
}

// Two clients disagree on one of three servers, and each loses another of the two that they share.
func TestAClientWhoseMasterHasLostItsSeatIsToldToCheckTheLists(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 4)
		old, oldPaths := b.part(0, 1, 2).founded().breakable()
		before := b.cycle(old, "x")
		b.awaitCopies("x", 0)
		oldPaths.each((*link.Link).Sever)
		moved, paths := b.part(3, 1, 2).breakable()
		require.NoError(t, moved.Repair(b.ctx))
		paths[1].Sever()
		require.Greater(t, b.acquire(moved, "x", fixed, longLease).Token(), before)

		oldPaths[:2].each((*link.Link).Heal)
		require.ErrorContains(t, b.requireNoGrant(old), "check that all clients list the same masters")
		_, err := b.clientAt(oldPaths.addrs()).TryAcquire(b.ctx, "x")
		require.ErrorIs(t, err, redlock.ErrNoQuorum, "a client with no memory")
	})
}

func TestAMasterOfAnotherGroupIsReportedAndLeftAlone(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 6)
		ours, theirs := b.part(0, 1, 2).founded(), b.part(3, 4, 5).founded()
		holder, paths := ours.breakable()
		paths[0].Sever()
		b.acquire(holder, "x", longLease)
		before := b.raw[5].HGet(b.ctx, stateKey, "seating").Val()

		mistaken := b.part(0, 1, 5).client()
		b.awaitStates(mistaken, redlock.Member, redlock.Member, redlock.Failing)
		require.ErrorContains(t, b.statuses(mistaken)[2].Err, "another group")
		_ = b.requireNoGrant(mistaken)
		require.Equal(t, before, b.raw[5].HGet(b.ctx, stateKey, "seating").Val())
		b.awaitStates(theirs.client(), redlock.Member, redlock.Member, redlock.Member)
	})
}

func TestWithExistingGroupBlankMastersWaitAMinuteForEveryClient(t *testing.T) {
	b := blankBed(t, 3)
	for _, c := range []*redlock.Client{b.client(redlock.WithExistingGroup()), b.client()} {
		_, err := c.TryAcquire(b.ctx, "x")
		require.ErrorIs(t, err, redlock.ErrNoQuorum)
		status := b.statuses(c)[0]
		require.Equal(t, redlock.CatchingUp, status.State)
		require.Greater(t, status.CatchUp, time.Minute-patience)
	}
}

// infoOutside lets a client call INFO on servers that know it by another name, under which scripts cannot find it.
var infoOutside = beforeEach(func(cmd redis.Cmder) error {
	if cmd.Name() == "info" {
		cmd.Args()[0] = "outside-info"
	}
	return nil
})

func TestAMasterThatWasAReplicaForAMomentIsUsedAgainWhereScriptsAreDeniedInfo(t *testing.T) {
	b := blankBed(t, 1, "--rename-command", "INFO", "OUTSIDE-INFO")
	masters := b.connect(b.Addrs(), infoOutside)
	c := clientOf(t, masters)
	b.cycle(c, "x", briefLease)
	b.everywhere("REPLICAOF", "127.0.0.1", "0")
	b.await("the client has seen the replica", func() bool {
		_, err := c.TryAcquire(b.ctx, "x")
		return err != nil && strings.Contains(err.Error(), "it is a replica")
	})
	b.everywhere("REPLICAOF", "NO", "ONE")
	b.cycle(c, "x", briefLease)
}

func TestARestartIsSeenWhereOnlyScriptsAreDeniedInfo(t *testing.T) {
	b := blankBed(t, 3, "--rename-command", "INFO", "OUTSIDE-INFO")
	require.ErrorContains(t, b.raw[0].Eval(b.ctx, "return redis.call('INFO')", nil).Err(), "nknown")
	holderPaths, paths := b.linksTo(b.Addrs()...), b.linksTo(b.Addrs()...)
	holder, rival := clientOf(t, b.connect(holderPaths.addrs(), infoOutside)), clientOf(t, b.connect(paths.addrs(), infoOutside))
	require.NoError(t, holder.Repair(b.ctx))
	b.flush(rival)
	require.True(t, b.statuses(rival)[0].SeesRestarts)
	require.NoError(t, b.raw[0].Save(b.ctx).Err())

	undo := b.keepKeysOff(2, "x")
	b.acquire(holder, "x", fixed, longLease)
	b.await("every reply has arrived", idle(holder))
	holderPaths.each((*link.Link).Sever)
	undo()
	paths[1].Sever()
	require.NoError(t, b.Masters[0].Restart(true))
	require.ErrorIs(t, b.requireNoGrant(rival), redlock.ErrNoQuorum)
	paths[1].Heal()
	require.NoError(t, rival.Repair(b.ctx))
	require.Equal(t, 2, b.copies("x"))
}

func TestAMasterThatDeniesInfoAltogetherIsRefusedUnlessMembershipIsOff(t *testing.T) {
	b := blankBed(t, 1, "--rename-command", "INFO", "")
	_, err := b.client().TryAcquire(b.ctx, "x")
	require.ErrorIs(t, err, redlock.ErrNoQuorum)
	require.ErrorContains(t, err, "add +info")
	require.Empty(t, b.raw[0].Keys(b.ctx, "*").Val())

	var log logText
	var seen health
	c := b.client(redlock.WithoutMembership(), redlock.WithObserver(seen.observe), log.option())
	b.cycle(c, "x")
	status := b.statuses(c)[0]
	require.NoError(t, c.Close())
	require.False(t, status.SeesRestarts)
	require.True(t, seen.of(status.Addr).RestartsUnseen)
	require.NotEmpty(t, log.with("can go unseen"))
}

func TestAKeyThatCannotBeReadFailsTheCopy(t *testing.T) {
	b := realBed(t, 3)
	holder, paths := b.breakable()
	b.acquire(holder, "hidden", fixed, longLease)
	b.awaitCopies("hidden", 3)
	paths.each((*link.Link).Sever)
	require.NoError(t, b.Masters[0].Restart(false))
	b.everywhere("ACL", "SETUSER", "narrow", "on", ">pw", "~lock:__redfence__*", "~lock:own*", "+@all")
	var urls []string
	for _, addr := range b.Addrs() {
		urls = append(urls, "redis://narrow:pw@"+addr)
	}
	narrow := dial(t, urls)
	b.await("Repair says why it fails", func() bool {
		ctx, cancel := context.WithTimeout(b.ctx, 2*time.Second)
		defer cancel()
		err := narrow.Repair(ctx)
		require.Error(t, err)
		return strings.Contains(err.Error(), "access") // servers differ in the rest
	})
	require.Equal(t, redlock.CatchingUp, b.statuses(narrow)[0].State)
	require.NoError(t, b.client().Repair(b.ctx))
	require.Equal(t, 3, b.copies("hidden"))
}

func TestARingIsRefused(t *testing.T) {
	b := anyBed(t, 2)
	ring := closing(t, redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": b.Addrs()[0], "b": b.Addrs()[1]}}))
	_, err := redlock.New([]redis.UniversalClient{ring})
	require.ErrorContains(t, err, "moves keys between servers")
}

func TestAPrefixInsideAnotherIsAGroupOfItsOwn(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		inner, paths := b.breakable(redlock.WithPrefix("lock:v2:"))
		require.NoError(t, inner.Repair(b.ctx))
		outer := b.client()
		b.take(outer, "ours", longLease)
		locks := append(b.fill(inner, "limited", 2), b.take(inner, "plain", longLease), b.take(inner, "shared", asReader, longLease))
		require.True(t, b.once(inner, slot(1)))
		require.True(t, b.once(outer, slot(1)))
		for c, want := range map[*redlock.Client]int{outer: 1, inner: 4} {
			held, err := c.List(b.ctx, "")
			require.NoError(t, err)
			require.Len(t, held, want)
		}

		// The outer group's repair neither copies the inner one's locks nor removes them.
		b.await("every reply has arrived", idle(inner))
		paths.each((*link.Link).Sever)
		innerKeys := b.raw[0].Keys(b.ctx, "lock:v2:*").Val()
		b.part(0).everywhere("DEL", stateKey, "lock:v2:limited")
		b.part(1, 2).everywhere("DEL", "lock:v2:plain")
		require.NoError(t, outer.Repair(b.ctx))
		require.ElementsMatch(t, innerKeys, append(b.raw[0].Keys(b.ctx, "lock:v2:*").Val(), "lock:v2:limited"))

		require.NoError(t, b.Masters[0].Restart(false))
		require.NoError(t, outer.Repair(b.ctx))
		require.Zero(t, b.part(0).copies("v2:shared")+b.part(0).copies("v2:limited__redfence__slot1"))
		paths.each((*link.Link).Heal)
		require.NoError(t, inner.Repair(b.ctx))
		require.Equal(t, 3, b.copies("v2:shared"))
		b.free(locks[3])
	})
}
