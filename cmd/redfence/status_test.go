package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

// job returns the arguments for a run of a command that exists on every system.
func job(flagsAndNames ...string) []string {
	return append(append([]string{"run"}, flagsAndNames...), "--", binary, "--version")
}

func states(status statusJSON) (all []redlock.MasterState) {
	for _, master := range status.Masters {
		all = append(all, master.State)
	}
	return all
}

func TestStatusFollowsARestart(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	c := on(t, group.Addrs()...)
	const member, unused = redlock.Member, redlock.Unused
	status := decode[statusJSON](c, 0, "status", "--json")
	assert.Equal(t, []redlock.MasterState{unused, unused, unused}, states(status))
	assert.Regexp(t, `^(redis|valkey) \d+\.`, status.Masters[0].Version)
	assert.Positive(t, status.Masters[0].LatencyMS)
	assert.Contains(t, c.ok("status", "--wait"), "Healthy")

	require.NoError(t, group.Masters[0].Kill())
	assert.Contains(t, c.ok("status"), "Degraded: 2 of 3")
	assert.Contains(t, c.fails(exitNoQuorum, "status", "--wait", "--timeout", "1s"), group.Addrs()[0])
	require.NoError(t, group.Masters[0].Restart(false))
	status = decode[statusJSON](c, 0, "status", "--json")
	assert.Equal(t, []redlock.MasterState{redlock.CatchingUp, member, member}, states(status))
	assert.InDelta(t, 3000, status.Masters[0].CatchUpMS, 100)
	assert.Regexp(t, `restarted empty or was flushed, and it votes again in 3\.\ds`, c.ok("status"))
	status = decode[statusJSON](c, 0, "status", "--wait", "--json")
	assert.Equal(t, []redlock.MasterState{member, member, member}, states(status))
	assert.ElementsMatch(t, []int{1, 2, 3}, []int{status.Masters[0].Seat, status.Masters[1].Seat, status.Masters[2].Seat})

	require.NoError(t, group.Masters[1].Freeze())
	require.NoError(t, group.Masters[2].Kill())
	assert.False(t, decode[statusJSON](c, exitNoQuorum, "status", "--json").Quorum)
	c.fails(exitNoQuorum, "list")
}

func TestRecoverRestoresAStuckGroup(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	c, client := on(t, group.Addrs()...), dial(t, group)
	before := hold(t, client, "job", redlock.WithTTL(3*time.Second)).Token()
	require.NoError(t, client.Close())
	require.NoError(t, group.Masters[0].Kill())
	require.NoError(t, group.Masters[1].Restart(false))
	assert.Contains(t, c.fails(exitNoQuorum, job("--ttl", "3s", "--wait", "2s", "job")...), "force a recovery")
	assert.Contains(t, c.fails(exitNoQuorum, job("--ttl", "3s", "job")...), "redfence recover")
	assert.NotContains(t, c.findings(exitFailure)["warning membership"], "which repairs it")

	recovery := c.start("recover", "--force").exits(0)
	assert.Contains(t, recovery.stderr.String(), "second holder")
	assert.Contains(t, recovery.stdout.String(), "2 of 3 masters can vote")
	client, err := redlock.Dial(t.Context(), group.Addrs())
	require.NoError(t, err)
	defer client.Close()
	assert.Greater(t, hold(t, client, "job").Token(), before)
}

func TestAnExistingGroupIsNeverFoundedAgain(t *testing.T) {
	t.Parallel()
	c := on(t, bedtest.Real(t, 3).Addrs()...)
	refused := job("--wait", "0", "job")
	assert.Contains(t, c.with("REDFENCE_EXISTING_GROUP=1").fails(exitNoQuorum, refused...), "catching up")
	for _, args := range [][]string{{"--existing-group"}, {"--config", writeFile(t, "existing_group: yes")}} {
		m := decode[statusJSON](c, exitNoQuorum, append(args, "status", "--json", "--prefix", "other:")...).Masters[0]
		assert.Equal(t, redlock.CatchingUp, m.State)
		assert.GreaterOrEqual(t, m.CatchUpMS, time.Minute.Milliseconds())
	}
	c.with("REDFENCE_EXISTING_GROUP=1").ok(job("--existing-group=false", "--prefix", "other:", "job")...)
}

func TestAMasterThatCannotShowARestartIsRefused(t *testing.T) {
	t.Parallel()
	c := on(t, bedtest.Real(t, 1, "--rename-command", "INFO", "").Addrs()...)
	assert.Contains(t, c.fails(exitNoQuorum, job("--wait", "0", "job")...), "--without-membership")
	assert.Regexp(t, "failing .*run id.*--without-membership", c.start("status").exits(exitNoQuorum).stdout.String())
	found := c.findings(exitFailure)
	assert.Regexp(t, "does not vote.*two holders.*--without-membership", found["problem restarts"])
	assert.NotContains(t, found, "problem refusal")
}

func TestWithoutMembershipAcceptsSuchAMasterAndWarns(t *testing.T) {
	t.Parallel()
	blind := bedtest.Real(t, 1, "--rename-command", "INFO", "").Addrs()[0]
	alone := on(t, blind)
	alone.ok(job("--without-membership", "job")...)
	alone.ok(job("--config", writeFile(t, "without_membership: yes"), "job")...)
	alone = alone.with("REDFENCE_WITHOUT_MEMBERSHIP=1")
	assert.Contains(t, alone.ok("config"), `"without_membership": true`)
	assert.Contains(t, alone.ok("status", "--wait", "--timeout", "20s"), "Healthy")
	alone.fails(exitNoQuorum, job("--without-membership=false", "--wait", "0", "job")...)
	assert.Contains(t, alone.fails(exitUsage, "config", "--existing-group"), "only one of them")
	assert.Contains(t, on(t, blind).with("REDFENCE_WITHOUT_MEMBERSHIP=maybe").fails(exitUsage, "config"), "true or false")

	c := on(t, append(bedtest.Real(t, 2).Addrs(), blind)...).with("REDFENCE_WITHOUT_MEMBERSHIP=1", "REDFENCE_PREFIX=three:")
	c.ok(job("job")...)
	assert.Regexp(t, "Warning: on "+blind+", .* restart .* two holders", c.ok("status"))
	masters := decode[statusJSON](c, 0, "status", "--json").Masters
	assert.Equal(t, []bool{false, true}, []bool{masters[0].RestartsUnseen, masters[2].RestartsUnseen})
	found := c.findings(0)
	assert.Contains(t, found["warning restarts"], "two holders")
	assert.Contains(t, found["warning eviction"], "does not show")
	assert.Contains(t, found["warning membership"], "--without-membership")
}

func TestAPartOfTheListCannotReleaseOrListALock(t *testing.T) {
	t.Parallel()
	group := bedtest.Any(t, 3)
	hold(t, dial(t, group), "job")
	raw := bedtest.Clients(t, group)[0]
	require.Eventually(t, func() bool { return raw.Exists(t.Context(), "lock:job").Val() == 1 }, patience, time.Millisecond)
	partial := on(t, group.Addrs()[0])
	assert.Contains(t, partial.fails(exitNoQuorum, "release", "--force", "job"), "group of 3")
	assert.Contains(t, partial.fails(exitNoQuorum, "list"), "group of 3")
}
