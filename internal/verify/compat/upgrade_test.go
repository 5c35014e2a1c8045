package compat

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

func TestARunningClientStopsAndNeverOverlaps(t *testing.T) {
	forEachFounder(t, releases, func(t *testing.T, f *fleet) {
		old := f.founder
		f.take(old, "name", shortLease)
		loss := old.begin("await-loss", "name", 0)

		f.take(f.join(current), "name", shortLease)
		granted := time.Now()
		lost, err := loss()
		require.NoError(t, err)
		require.True(t, time.Unix(0, lost).Before(granted), "two holders")
		require.Error(t, old.try("free"))
		require.Error(t, f.join(old.build).try("free"))
		for _, addr := range f.Addrs() {
			require.Equal(t, "2", stateOf(t, addr)["v"])
		}
	})
}

// Every master then restarts empty in turn, so that what is left has come through the ledger.
func TestEveryKindOfHoldingOutlastsTheUpgradeAndARepair(t *testing.T) {
	forEachFounder(t, seated, func(t *testing.T, f *fleet) {
		f.holdEverything(f.founder)
		f.founder.kill()
		n := f.join(current)
		f.requireKeptOut(n, f.founder)
		for _, master := range f.Masters {
			require.NoError(t, master.Restart(false))
			n.repair()
		}
		f.requireKeptOut(f.join(current), f.founder)
	})
}

func TestARecoverThatAnOldClientDiedInIsFinished(t *testing.T) {
	forEachFounder(t, seated, func(t *testing.T, f *fleet) {
		validUntil := f.leaveBehind(shortLease)
		f.restartAll()
		dieIn(t, f.founder.build, f.Addrs(), "pins", "repair", "")
		require.True(t, stateOf(t, f.Addrs()[0]).pinned())

		n := f.join(current)
		f.take(n, "held", shortLease)
		require.True(t, time.Now().After(validUntil), "two holders")
		f.requireGoesOn(n)
	})
}

func TestAResizeThatAnOldClientDiedInIsFinished(t *testing.T) {
	forEachFounder(t, seated, func(t *testing.T, f *fleet) {
		f.holdEverything(f.founder)
		f.founder.kill()
		f.addServers(3)
		next := f.Addrs()[3:]
		dieIn(t, f.founder.build, f.Addrs(), "seal", "resize", strings.Join(next, ","))

		n := f.join(current)
		n.repair()
		require.Equal(t, next, n.members())
		for _, addr := range next {
			require.True(t, stores(t, addr, f.founder.keys()...), "%s lacks one of %v", addr, f.founder.keys())
		}
		f.requireKeptOut(startNode(t, current, next), f.founder)
	})
}

func TestOneLockUpgradesAllGroupsOfACluster(t *testing.T) {
	t.Parallel()
	requireDrivers(t)
	addr := bedtest.Cluster(t)
	addrs := []string{"redis+cluster://" + addr}
	old := startNode(t, thirdRelease, addrs)
	old.repair()
	var names []string
	for i := range 2 * master.ShardCount {
		names = append(names, fmt.Sprint("order:", i))
		old.acquire(names[i], longLease)
	}
	require.NotZero(t, old.once("job", 1))
	old.kill()

	n := startNode(t, current, addrs)
	n.acquire("free", shortLease)
	admin := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}})
	defer admin.Close()
	prefixes, _, err := master.Layouts([]redis.UniversalClient{admin}, "lock:", master.ShardCount)
	require.NoError(t, err)
	require.Len(t, prefixes, 16)
	for _, prefix := range prefixes {
		requireSoon(t, prefix+" to be upgraded", func() bool { return admin.HGet(t.Context(), prefix+"__redfence__state", "v").Val() == "2" })
	}
	for _, name := range names {
		key := prefixes[master.ShardOf(name, master.ShardCount)] + name
		require.EqualValues(t, 1, admin.Del(t.Context(), key).Val()) // as an eviction would
		require.ErrorIs(t, n.try(name), redlock.ErrHeld)
	}
	require.Zero(t, n.once("job", 1))
}

// This is the way back that CHANGELOG.md gives. The jobs' records do not come along.
func TestAnOldReleaseGoesOnUnderANewPrefix(t *testing.T) {
	forEachFounder(t, releases, func(t *testing.T, f *fleet) {
		f.take(f.founder, "name", shortLease)
		f.founder.release("name")
		f.founder.kill()
		n := f.join(current)
		f.take(n, "name", shortLease)
		n.kill()
		requireSoon(t, "the longest lease to end", func() bool { return !stores(t, f.Addrs()[0], "name") })

		back := startNode(t, f.founder.build, f.Addrs(), "PREFIX=back:")
		f.take(back, "name", shortLease)
	})
}
