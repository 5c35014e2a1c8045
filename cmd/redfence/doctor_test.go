package main

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

// findings runs doctor, and returns each finding's message and fix by "severity check".
func (c cli) findings(status int, args ...string) map[string]string {
	c.t.Helper()
	found := map[string]string{}
	for _, finding := range decode[diagnosisJSON](c, status, append([]string{"doctor", "--json"}, args...)...).Findings {
		assert.NotEmpty(c.t, finding.Fix)
		found[string(finding.Severity)+" "+finding.Check] += finding.Message + " " + finding.Fix
	}
	return found
}

func TestDoctorPassesAHealthyGroupAndWritesNothing(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	assert.Equal(t, "No problems found.\n", on(t, group.Addrs()...).ok("doctor"))
	for _, client := range bedtest.Clients(t, group) {
		assert.Contains(t, client.Info(t.Context(), "persistence").Val(), "rdb_changes_since_last_save:0\r")
	}
	assert.Contains(t, on(t, group.Addrs()[:2]...).findings(0)["warning count"], "even")
}

func TestDoctorFindsBadServers(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3, "--maxmemory-policy", "allkeys-lru", "--maxmemory", "64mb")
	host, port, err := net.SplitHostPort(group.Addrs()[0])
	require.NoError(t, err)
	replica := bedtest.Real(t, 1, "--replicaof", host, port)
	protected := bedtest.Real(t, 1, "--requirepass", "hunter2")
	require.NoError(t, group.Masters[2].Kill())
	c := on(t, append(group.Addrs(), replica.Addrs()[0], protected.Addrs()[0])...)

	found := c.findings(exitFailure)
	assert.Contains(t, found["problem eviction"], "is allkeys-lru")
	assert.NotContains(t, found, "problem refusal")
	assert.Contains(t, found["problem replica"], group.Addrs()[0])
	assert.Contains(t, found["problem reachable"], group.Addrs()[2])
	assert.Contains(t, found["problem login"], "REDFENCE_PASSWORD")
	assert.Contains(t, c.start("doctor").exits(exitFailure).stdout.String(),
		"problem: "+group.Addrs()[0]+", "+group.Addrs()[1]+"\n  maxmemory-policy")
}

func TestDoctorPassesPoliciesThatSpareTheLedger(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	for i, admin := range bedtest.Clients(t, group) {
		require.NoError(t, admin.ConfigSet(t.Context(), "maxmemory-policy", []string{"volatile-lru", "volatile-ttl", "allkeys-lru"}[i]).Err())
		require.NoError(t, admin.ConfigSet(t.Context(), "maxmemory", []string{"64mb", "64mb", "0"}[i]).Err())
	}
	assert.Equal(t, "No problems found.\n", on(t, group.Addrs()...).ok("doctor"))
}

func TestDoctorSaysHowToUpgradeAndWhatThatNeeds(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 1)
	admin, c := bedtest.Clients(t, group)[0], on(t, group.Addrs()...).with(login...)
	const state = "lock:__redfence__state"
	require.NoError(t, admin.HSet(t.Context(), state, "v", "1").Err())
	setRights(t, admin, append(documentedRights(t), "-scan", "-persist")...)

	found := c.findings(exitFailure)
	assert.Contains(t, found["problem format"], "status --wait")
	assert.Contains(t, found["problem acl"], "+scan +persist")
	assert.Contains(t, c.start("doctor").exits(exitFailure).stdout.String(), group.Addrs()[0]+"\n  its state has the format")
	assert.NotContains(t, found, "warning restarts")
	assert.False(t, decode[statusJSON](c, exitNoQuorum, "status", "--json").Masters[0].RestartsUnseen)
	assert.Contains(t, c.fails(exitNoQuorum, "list"), "status --wait")
	assert.Equal(t, map[string]string{"v": "1"}, admin.HGetAll(t.Context(), state).Val())

	setRights(t, admin, documentedRights(t)...)
	c.ok("status", "--wait")
	setRights(t, admin, "-scan", "-persist")
	assert.NotContains(t, c.findings(0), "problem acl")
}

func TestDoctorFindsBadLists(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	addrs := group.Addrs()
	on(t, addrs...).ok("status", "--wait")
	alias, err := link.New(addrs[0])
	require.NoError(t, err)
	defer alias.Close()
	assert.Contains(t, on(t, addrs[0], addrs[1], addrs[0]).findings(exitFailure)["problem duplicate"], "twice")
	assert.Contains(t, on(t, addrs[0], addrs[1], alias.Addr()).findings(exitFailure)["problem duplicate"], "same server")
	assert.Contains(t, on(t, addrs[0]).findings(exitFailure)["problem list"], "group of 3")
	stranger := bedtest.Real(t, 3).Addrs()
	on(t, stranger...).ok("status", "--wait")
	assert.Contains(t, on(t, addrs[0], addrs[1], stranger[0]).findings(exitFailure)["problem list"], "another group")
	require.NoError(t, group.Masters[0].Restart(false))
	assert.Contains(t, on(t, addrs...).findings(0)["warning membership"], "status --wait")
}

func TestDoctorFindsClockSkew(t *testing.T) {
	t.Parallel()
	group := bedtest.Start(t, testbed.Processes, 1, testbed.Config{FakeClock: true})
	clock := group.Masters[0].(testbed.ClockJumper)
	require.NoError(t, clock.JumpClock(5*time.Second))
	assert.Contains(t, on(t, group.Addrs()...).findings(0)["warning clock"], "ahead of")
	require.NoError(t, clock.JumpClock(-time.Minute))
	assert.Contains(t, on(t, group.Addrs()...).findings(exitFailure)["problem clock"], "behind")
}

func TestMastersThatRefuseWritesAreFailing(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]struct{ check, cause string }{
		"maxmemory":             {"memory", "OOM"},
		"min-replicas-to-write": {"writes", "NOREPLICAS"},
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			group := bedtest.Real(t, 3)
			c := on(t, group.Addrs()...)
			c.ok("status", "--wait")
			for _, admin := range bedtest.Clients(t, group)[:2] {
				require.NoError(t, admin.ConfigSet(t.Context(), setting, "1").Err())
			}
			found := c.findings(exitFailure)
			assert.Contains(t, found["problem "+want.check], want.cause)
			assert.Len(t, found, 2, "that and the quorum")
			assert.Equal(t, []redlock.MasterState{redlock.Failing, redlock.Failing, redlock.Member},
				states(decode[statusJSON](c, exitNoQuorum, "status", "--json")))
			assert.Contains(t, c.fails(exitNoQuorum, "status", "--ready", group.Addrs()[0]), want.cause)
			assert.Contains(t, c.fails(exitNoQuorum, job("job")...), want.cause)
		})
	}
}

func TestDoctorTriesWhatScriptsCall(t *testing.T) {
	t.Parallel()
	// Status needs neither, so only a repair or a wait would show the lack.
	group := bedtest.Real(t, 1, "--rename-command", "HSCAN", "", "--rename-command", "ZADD", "")
	assert.Contains(t, on(t, group.Addrs()...).findings(exitFailure)["problem scripts"], "cannot call hscan, zadd: ")
	group = bedtest.Real(t, 1, "--rename-command", "TIME", "")
	assert.Contains(t, on(t, group.Addrs()...).findings(exitFailure)["problem scripts"], "cannot call time: ")
}
