package redlock_test

import (
	"errors"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

func (b *bed) isMember(master int) bool {
	c := b.client()
	defer c.Close()
	statuses, err := c.Status(b.ctx)
	require.NoError(b.t, err)
	return statuses[master].State == redlock.Member
}

// laggingReplica returns the address of a promoted copy of the first master as it is now.
func (b *bed) laggingReplica() string {
	require.NoError(b.t, b.raw[0].ConfigSet(b.ctx, "repl-diskless-sync-delay", "0").Err())
	host, port, _ := net.SplitHostPort(b.Addrs()[0])
	replica := bedOf(b.t, bedtest.Real(b.t, 1, "--replicaof", host, port))
	b.await("it has the state", func() bool { return replica.raw[0].Exists(b.ctx, stateKey).Val() == 1 })
	replica.everywhere("REPLICAOF", "NO", "ONE")
	return replica.Addrs()[0]
}

// The history search plays every loss on the embedded server. These two depend on what the INFO of a real one shows.
func TestALockOnThreeSurvivesOneOfThemLosingIt(t *testing.T) {
	t.Parallel()
	for _, loss := range []string{"snapshot", "replica"} {
		t.Run(loss, func(t *testing.T) {
			b := realBed(t, 5)
			require.NoError(t, b.raw[0].Save(b.ctx).Err())
			addrs, promoted := b.Addrs(), b.laggingReplica()
			lock := b.acquireOnThree(b.client(), "x", fixed, longLease)
			switch loss {
			case "snapshot":
				require.NoError(t, b.Masters[0].Restart(true))
			case "replica":
				require.NoError(t, b.Masters[0].Kill())
				addrs[0] = promoted
			}
			rival := dial(t, addrs)
			b.await("the rival's tries have repaired it", func() bool {
				b.requireHeld(rival, "x")
				statuses, err := rival.Status(b.ctx)
				return err == nil && statuses[0].State == redlock.Member
			})
			// Now only the repaired master stands between the rival and a majority.
			require.NoError(t, b.Masters[1].Kill())
			require.NoError(t, b.Masters[2].Kill())
			b.requireHeld(rival, "x")
			_, err := rival.ForceRelease(b.ctx, "x")
			require.NoError(t, err)
			require.Greater(t, b.cycle(rival, "x"), lock.Token())
		})
	}
}

func TestWithoutMembershipARestartGivesTwoHolders(t *testing.T) {
	t.Parallel()
	b := bedOf(t, bedtest.Any(t, 5))
	lock := b.acquireOnThree(b.client(redlock.WithoutMembership()), "x", fixed, longLease)
	require.NoError(t, b.Masters[0].Restart(false))
	b.acquire(b.client(redlock.WithoutMembership()), "x")
	require.Positive(t, lock.Validity())
}

func TestASingleMasterThatIsRolledBackWaitsOutTheLeaseAndSaysSo(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		c, paths := b.breakable()
		lease := redlock.WithTTL(4 * time.Second)
		b.cycle(c, "x", lease)
		b.everywhere("SAVE")
		lock := b.acquire(c, "x", lease)
		paths[0].Sever()
		b.restart(true)

		rival := b.client()
		_, err := rival.TryAcquire(b.ctx, "x")
		require.ErrorIs(t, err, redlock.ErrNoQuorum)
		require.Regexp(t, b.Addrs()[0]+`: catching up: Redis restarted or failed over, and grants resume in \d`, err.Error())
		require.Greater(t, b.acquire(rival, "x").Token(), lock.Token())
		require.Zero(t, lock.Validity())
	})
}

func TestANewGroupWorksAtOnceForADozenClients(t *testing.T) {
	for _, fault := range []string{"none", "dead", "frozen"} {
		t.Run(fault, func(t *testing.T) {
			bedtest.InVirtualTime(t, func(t *testing.T) {
				b := virtualBed(t, 5)
				switch fault {
				case "dead":
					require.NoError(t, b.Masters[0].Kill())
				case "frozen":
					require.NoError(t, b.Masters[0].Freeze())
				}
				var tries errgroup.Group
				for i := range 12 {
					c := b.client()
					tries.Go(func() error {
						_, err := c.TryAcquire(b.ctx, strconv.Itoa(i))
						return err
					})
				}
				require.NoError(t, tries.Wait())
				require.NoError(t, b.Masters[0].Kill())
			})
		})
	}
}

func TestTokensRiseAfterEveryMasterLosesEverything(t *testing.T) {
	b := anyBed(t, 5)
	var last fencing.Token
	for range 10 {
		// Each client is new, so nothing but its clock tells it of the earlier tokens.
		c := b.client(newServers)
		lock, err := c.TryAcquire(b.ctx, "x")
		require.NoError(t, err)
		require.Greater(t, lock.Token(), last)
		last = lock.Token()
		require.NoError(t, c.Close())
		b.everywhere("FLUSHALL")
	}
}

func TestAMajorityThatLostItsDataRecoversWithTheLocksThatAreLeft(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 5).founded()
		c, lease := b.client(), redlock.WithTTL(4*time.Second)
		b.flushLease = lease
		forgotten := b.acquireOnThree(c, "forgotten", fixed, lease)
		b.plant("remembered", "rf1 id 1 host ", time.Hour)
		for _, m := range b.Masters[:3] {
			require.NoError(t, m.Restart(false))
		}
		rival := b.clientAt(b.Addrs())
		_, err := rival.TryAcquire(b.ctx, "forgotten", lease)
		failure, ok := errors.AsType[*redlock.QuorumError](err)
		require.True(t, ok, "%v", err)
		require.Len(t, failure.Failures, 3)
		require.ErrorContains(t, failure.Failures[2].Err, "grants resume in")

		require.Greater(t, b.acquire(rival, "forgotten", lease).Token(), forgotten.Token())
		require.Zero(t, forgotten.Validity())
		require.NoError(t, rival.Repair(b.ctx))
		require.Equal(t, 5, b.copies("remembered"))
	})
}

func TestAGroupThatCannotRepairItselfSaysSoAndCanBeForced(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		last := b.cycle(b.client(), "x", redlock.WithTTL(3*time.Second))
		require.NoError(t, b.Masters[0].Kill())
		require.NoError(t, b.Masters[1].Restart(false))
		c := b.clientAt(b.Addrs())
		_, err := c.Acquire(b.ctx, "x", redlock.WithWait(4*time.Second), redlock.WithTTL(3*time.Second))
		require.ErrorIs(t, err, redlock.ErrNoQuorum)
		require.ErrorContains(t, err, "force a recovery")
		require.False(t, b.isMember(1))
		require.NoError(t, c.ForceRecover(b.ctx))
		require.Greater(t, b.cycle(c, "x"), last)
	})
}

func TestANewerFormatIsRefusedAndLeftUntouched(t *testing.T) {
	b := anyBed(t, 3)
	require.NoError(t, b.raw[0].FlushAll(b.ctx).Err())
	require.NoError(t, b.raw[1].HSet(b.ctx, stateKey, "v", "3").Err())
	require.NoError(t, b.raw[2].HSet(b.ctx, stateKey, "v", "3").Err())
	before := b.raw[1].HGetAll(b.ctx, stateKey).Val()
	c := b.client()
	_, err := c.Acquire(b.ctx, "x")
	require.ErrorContains(t, err, "newer format")
	require.NoError(t, b.ctx.Err())
	require.NoError(t, c.Close())
	require.Equal(t, before, b.raw[1].HGetAll(b.ctx, stateKey).Val())
	require.Zero(t, b.copies("x"))
}

func TestRepairWorksInPagesAndLeavesOtherKeysAlone(t *testing.T) {
	t.Parallel()
	b := bedOf(t, bedtest.Real(t, 3))
	const locks, unrelated = 10_000, 50_000
	c := b.client(redlock.WithPrefix(""))
	require.NoError(t, c.Repair(b.ctx))
	b.everywhere("DEBUG", "POPULATE", unrelated)
	b.everywhere("SET", "session", "not a lock", "EX", 3600)
	b.everywhere("EVAL", `for i = 1, tonumber(ARGV[1]) do
		local key, holder = 'order:' .. i, 'rf1 ' .. i .. ' 1 host '
		redis.call('SET', key, holder, 'EX', 3600)
		redis.call('HSET', KEYS[1], 'entry:' .. key, ARGV[2] .. ' 1 ' .. holder)
	end return 1`, 1, "__redfence__state", locks, time.Now().Add(time.Hour).UnixMilli())
	require.NoError(t, b.Masters[0].Restart(false))
	require.NoError(t, b.raw[0].Set(b.ctx, "key:1", "its own", 0).Err())

	require.NoError(t, c.Repair(b.ctx))
	require.EqualValues(t, locks+2, b.raw[0].DBSize(b.ctx).Val())
	require.Equal(t, "its own", b.raw[0].Get(b.ctx, "key:1").Val())
	require.ErrorIs(t, b.raw[0].Get(b.ctx, "session").Err(), redis.Nil)
	require.EqualValues(t, locks+unrelated+2, b.raw[1].DBSize(b.ctx).Val())
	require.Greater(t, b.info(1, "commandstats", "cmdstat_hscan:calls="), locks/1100)
	require.Zero(t, b.info(1, "commandstats", "cmdstat_scan:calls="))
	require.Zero(t, b.info(1, "commandstats", "cmdstat_keys:calls="))
}
