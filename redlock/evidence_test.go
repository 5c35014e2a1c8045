package redlock_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

func (b *bed) restart(keepData bool) {
	for _, m := range b.Masters {
		require.NoError(b.t, m.Restart(keepData))
	}
}

func TestAHolderThatWasForcedOutDoesNotReplaceItsSuccessor(t *testing.T) {
	for name, fromSnapshot := range map[string]bool{"which the snapshot has": true, "which has put its key back": false} {
		t.Run(name, func(t *testing.T) {
			bedtest.InVirtualTime(t, func(t *testing.T) {
				b, lease := virtualBed(t, 1).founded(), redlock.WithTTL(3*briefTTL)
				forced, paths := b.breakable()
				old := b.acquire(forced, "x", lease)
				paths.each((*link.Link).Sever)
				c := b.client()
				b.erase("x") // as a forced release whose note has been lost
				successor := b.acquire(c, "x", lease)
				b.everywhere("SAVE")
				b.restart(fromSnapshot)
				b.await("the successor renews", func() bool { return successor.Extend(b.ctx, 3*briefTTL) == nil })

				paths.each((*link.Link).Heal)
				b.await("the forced holder has tried", func() bool {
					require.Error(t, old.Extend(b.ctx, time.Hour))
					return b.raw[0].Get(b.ctx, "lock:x").Val() == "rf1 blocked"
				})
				require.NoError(t, successor.Extend(b.ctx, 3*briefTTL))
				b.free(successor)
				require.Equal(t, 1, b.copies("x"), "nothing proves that the forced holder is over")
			})
		})
	}
}

func TestAResizeIsRefusedIfItsTrialFails(t *testing.T) {
	b := blankBed(t, 5)
	b.part(0, 1, 2).founded()
	b.part(4).everywhere("ACL", "SETUSER", "default", "-hscan")
	c := b.client()
	lock := b.acquire(c, "x", briefLease)
	err := c.Resize(b.ctx, b.Addrs())
	require.ErrorContains(t, err, "was refused")
	require.ErrorContains(t, err, b.Addrs()[4])
	require.Equal(t, []int{0, 1, 2}, b.members(c))
	b.free(lock)
}

func TestAResizeIsRefusedIfARenewedLeaseWouldNotOutlastItsPause(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3)
		b.part(0).founded()
		operator := clientOf(t, b.connect(b.Addrs(), beforeEach(func(cmd redis.Cmder) error {
			if isStep(cmd, "entries") {
				time.Sleep(2 * time.Second) // as if the ledger were huge, or the link narrow
			}
			return nil
		})))
		c := b.client()
		lock := b.acquire(c, "x", redlock.WithTTL(3*time.Second))
		err := operator.Resize(b.ctx, b.Addrs())
		require.ErrorContains(t, err, `the lease of "x"`)
		require.ErrorContains(t, err, "use leases of at least")
		require.Equal(t, []int{0}, b.members(c))
		b.free(lock)

		b.acquire(c, "x", fixed, redlock.WithTTL(4*time.Second))
		require.NoError(t, operator.Resize(b.ctx, b.Addrs()), "a lease that nobody renews loses nothing")
	})
}

func TestANewMasterThatFailsAfterTheSealHoldsNobodyUp(t *testing.T) {
	b := blankBed(t, 3)
	b.part(0).founded()
	operator := clientOf(t, b.connect(b.Addrs(), beforeEach(func(redis.Cmder) error {
		if b.raw[0].HGet(b.ctx, stateKey, "standing").Val() == "sealed" {
			return b.raw[2].Do(b.ctx, "ACL", "SETUSER", "default", "-hscan").Err()
		}
		return nil
	})))
	lock := b.acquire(operator, "x", longLease)
	err := operator.Resize(b.ctx, b.Addrs())
	require.ErrorContains(t, err, "the resize is done, but "+b.Addrs()[2])
	require.Equal(t, []int{0, 1}, b.members(operator))
	b.free(lock)
}

func TestRenewalsWaitForASealToEnd(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 2)
		b.part(0).founded()
		var renewals, duringTheCopy atomic.Int64
		var copyHeld atomic.Bool
		sealed := func() bool { return b.raw[0].HGet(b.ctx, stateKey, "standing").Val() == "sealed" }
		c := clientOf(t, b.connect(b.Addrs(), beforeEach(func(cmd redis.Cmder) error {
			if isStep(cmd, "extend") {
				renewals.Add(1)
			}
			if isStep(cmd, "entries") && sealed() && !copyHeld.Swap(true) {
				// A renewal may cross the seal, or follow the copy while the old master is
				// still sealed. Between those, one comes due within two seconds.
				time.Sleep(time.Second)
				before := renewals.Load()
				time.Sleep(1500 * time.Millisecond)
				duringTheCopy.Store(renewals.Load() - before)
			}
			return nil
		})))
		lock := b.acquire(c, "x", redlock.WithTTL(6*time.Second))
		require.NoError(t, c.Resize(b.ctx, b.Addrs()[1:]))
		require.True(t, copyHeld.Load())
		require.Zero(t, duringTheCopy.Load())
		b.await("it is renewed", func() bool { return lock.Validity() > 4*time.Second })
	})
}

func TestARefusedResizeTouchesNoGroupOfACluster(t *testing.T) {
	t.Parallel()
	b := &bed{t: t, ctx: t.Context()}
	addrs := []string{"redis+cluster://" + bedtest.Cluster(t), "redis+cluster://" + bedtest.Cluster(t)}
	founder := dial(t, addrs)
	require.NoError(t, founder.Repair(b.ctx))
	require.NoError(t, founder.Close())
	for _, addr := range addrs {
		cluster := closing(t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{strings.TrimPrefix(addr, "redis+cluster://")}}))
		groups, _, err := master.Layouts([]redis.UniversalClient{cluster}, "lock:", 16)
		require.NoError(t, err)
		require.EqualValues(t, 1, cluster.Del(b.ctx, script.NewLayout(groups[3]).State).Val())
	}

	c := dial(t, addrs)
	require.ErrorContains(t, c.Resize(b.ctx, addrs[:1]), "redfence status --wait", "one of the groups has no state")
	require.False(t, slices.ContainsFunc(b.statuses(c), func(s redlock.MasterStatus) bool { return s.State == redlock.Spare }))

	require.NoError(t, c.Repair(b.ctx))
	require.NoError(t, c.Resize(b.ctx, addrs[:1]))
}

func TestAClientFollowsTheKeyLayoutThatIsStored(t *testing.T) {
	for _, founder := range []string{"routed", "plain"} {
		t.Run(founder, func(t *testing.T) {
			t.Parallel()
			b, pair := &bed{t: t, ctx: t.Context()}, bedtest.Sentinel(t)
			// With reads routed, go-redis gives a Cluster's client for the one primary.
			open := func(routed bool) *redlock.Client {
				if routed {
					return clientOf(t, []redis.UniversalClient{closing(t, redis.NewFailoverClusterClient(pair.Options()))})
				}
				return clientOf(t, []redis.UniversalClient{closing(t, redis.NewFailoverClient(pair.Options()))})
			}
			first, other := open(founder == "routed"), func() *redlock.Client { return open(founder != "routed") }
			lock := b.acquire(first, "x", longLease)
			require.True(t, b.once(first, slot(1)))

			b.requireHeld(other(), "x")
			require.False(t, b.once(other(), slot(1)))
			_, err := multilock.Acquire(b.ctx, other(), []string{"x", "y"}, redlock.WithWait(0))
			require.ErrorIs(t, err, redlock.ErrHeld)
			held, err := other().List(b.ctx, "")
			require.NoError(t, err)
			require.Len(t, held, 1)
			require.Len(t, b.statuses(other()), len(b.statuses(first)))
			require.Zero(t, <-election.Observe(b.ctx, other(), "nobody"))
			text, err := lock.Handover(b.ctx)
			require.NoError(t, err)
			_, err = other().Resume(b.ctx, text)
			require.NoError(t, err)
		})
	}
}

func TestAClusterBesideOneGroupIsRefusedWithTheStepsThatWork(t *testing.T) {
	b := realBed(t, 1)
	both := append(b.Addrs(), "redis+cluster://"+bedtest.Cluster(t))
	c := dial(t, both)
	_, err := c.Acquire(b.ctx, "x")
	for _, err := range []error{err, c.Repair(b.ctx), c.Resize(b.ctx, both[1:]), b.statuses(c)[0].Err} {
		require.ErrorContains(t, err, "stop every client")
	}
	require.Equal(t, []string{stateKey}, b.raw[0].Keys(b.ctx, "*").Val())

	tagged := redlock.WithPrefix("{lock}:")
	b.acquire(b.client(tagged), "x", fixed, longLease)
	require.NoError(t, dial(t, both, tagged).Resize(b.ctx, both[1:]))
	b.requireHeld(dial(t, both[1:], tagged), "x")
}

func TestASnapshotFromBeforeAShrinkNamesTheWayOut(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		b.everywhere("SAVE")
		operator := b.client()
		require.NoError(t, operator.Resize(b.ctx, b.Addrs()[:1]))
		require.NoError(t, operator.Close())
		b.part(0).restart(true)

		c := b.part(0).client()
		ctx, cancel := context.WithTimeout(b.ctx, time.Second)
		defer cancel()
		_, err := c.Acquire(ctx, "x")
		require.ErrorContains(t, err, "redfence recover --force")
		status := b.statuses(c)[0]
		require.True(t, status.Stuck)
		require.Contains(t, status.Detail, "redfence recover --force")
		require.NoError(t, c.ForceRecover(b.ctx))
		b.cycle(c, "x")
	})
}

func TestAMarkHandsOnTheRosterToClientsWithNoMemory(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		veteran, paths := b.breakable()
		require.NoError(t, veteran.Resize(b.ctx, paths.addrs()[:1]))
		b.restart(false)
		b.await("the veteran has marked the master", func() bool { return b.raw[0].HExists(b.ctx, stateKey, "n").Val() })
		require.NoError(t, veteran.Close())
		paths[1:].each((*link.Link).Sever)

		newcomer := b.clientAt(paths.addrs())
		b.cycle(newcomer, "x")
		require.Equal(t, []int{0}, b.members(newcomer))
	})
}

func TestALeaseWithAFractionOfAMillisecondDoesNotHoldARecoverUp(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		c := b.client()
		b.cycle(c, "x", redlock.WithTTL(time.Second+time.Microsecond))
		b.restart(false)
		b.cycle(c, "x")
	})
}
