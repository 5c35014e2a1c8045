package main

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

func TestShortProbesAloneRepairAMasterWhileAnotherIsDown(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 5)
	addrs := group.Addrs()
	c := on(t, addrs...)
	c.ok("status", "--wait")
	assert.Equal(t, addrs[0]+" votes.\n", c.ok("status", "--ready", "redis://"+addrs[0]))
	require.NoError(t, group.Masters[4].Kill())
	require.NoError(t, group.Masters[0].Restart(false))
	assert.Contains(t, c.fails(exitNoQuorum, "status", "--ready", addrs[4]), addrs[4]+" does not vote")
	c.ok("status", "--ready", addrs[1])

	short := []string{"status", "--ready", addrs[0], "--timeout", "1s"}
	assert.Contains(t, c.fails(exitNoQuorum, short...), "catching up")
	for deadline := time.Now().Add(patience); c.command(binary, short...).Run() != nil; time.Sleep(300 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the master was not repaired")
	}
	assert.Equal(t, redlock.Member, decode[statusJSON](c, 0, "status", "--json").Masters[0].State)

	for _, other := range group.Masters[1:4] {
		require.NoError(t, other.Kill())
	}
	assert.False(t, decode[statusJSON](c, 0, "status", "--ready", addrs[0], "--json").Quorum, "it is about that one master")
	require.NoError(t, group.Masters[0].Restart(false))
	c.fails(exitNoQuorum, "status", "--ready", addrs[0])
}

func TestAGroupMovesToServersWhoseProbesRun(t *testing.T) {
	t.Parallel()
	old, set := bedtest.Real(t, 1), bedtest.Real(t, 5)
	pods, both := on(t, set.Addrs()...), on(t, append(old.Addrs(), set.Addrs()...)...)
	on(t, old.Addrs()...).ok(job("--once-per", century, "report")...)
	probeAll := func(status int, want string) {
		for _, addr := range set.Addrs() {
			probe := pods.start("status", "--ready", addr).exits(status)
			assert.Contains(t, probe.stdout.String()+probe.stderr.String(), want)
		}
	}
	probeAll(0, "is blank")
	for _, admin := range bedtest.Clients(t, set) {
		assert.Zero(t, admin.DBSize(t.Context()).Val(), "a probe writes nothing to blank servers")
	}

	assert.Contains(t, both.ok("status", "--wait"), "5 spares")
	client, err := redlock.Dial(t.Context(), append(old.Addrs(), set.Addrs()...))
	require.NoError(t, err)
	defer client.Close()
	lock := hold(t, client, "job")
	probeAll(exitNoQuorum, "spare")
	assert.Contains(t, both.ok(append([]string{"resize"}, set.Addrs()...)...), "Healthy: 5 of 5")
	require.NoError(t, old.Masters[0].Kill())
	probeAll(0, "votes")

	pods.fails(exitHeld, job("--wait", "0", "job")...)
	assert.Empty(t, pods.ok(job("--once-per", century, "report")...), "the job's record has moved too")
	require.NoError(t, lock.Release(t.Context()))
	assert.Greater(t, hold(t, dial(t, set), "job").Token(), lock.Token())
}

func TestTheFirstRunOnANewServerSucceedsQuietly(t *testing.T) {
	t.Parallel()
	c := on(t, bedtest.Real(t, 1).Addrs()...)
	var runs []*call
	for i, flags := range []string{
		"", "--wait 0", "--wait 1ms", "--wait 1s", "--wait 3s", "--wait 1m", "--skip-if-held", "--wait 1s second", "--wait 1s --once-per " + century,
	} {
		// Each prefix has a founding of its own.
		runs = append(runs, c.start(job(append(strings.Fields(flags), "--prefix", strconv.Itoa(i)+":", "job")...)...))
	}
	for _, run := range runs {
		assert.Empty(t, run.exits(0).stderr.String())
		assert.NotEmpty(t, run.stdout.String(), "%q did not run its command", run.Args)
	}
}

func TestResizeGrowsAndShrinksUnderAHeldLock(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 5)
	addrs := group.Addrs()
	on(t, addrs[:3]...).ok("status", "--wait")
	c := on(t, addrs...)
	assert.Contains(t, c.ok("status", "--wait"), "Healthy: 3 of 3 masters can vote, and a lock needs 2. The list also has 2 spares.")
	assert.Empty(t, c.findings(0))
	assert.Contains(t, c.fails(exitNoQuorum, "status", "--ready", addrs[4]), "spare")
	client := dial(t, group)
	lock := hold(t, client, "job")

	grown := c.start(append([]string{"resize"}, addrs...)...).exits(0)
	assert.Contains(t, grown.stderr.String(), "from 3 seats to 5")
	assert.Contains(t, grown.stderr.String(), addrs[4]+" votes")
	assert.Contains(t, grown.stdout.String(), "Healthy: 5 of 5")
	c.fails(exitHeld, job("--wait", "0", "job")...)

	shrunk := c.start("resize", strings.Join(addrs[2:], ",")).exits(0)
	assert.Contains(t, shrunk.stderr.String(), addrs[0]+" is a spare")
	status := decode[statusJSON](c, 0, "status", "--json")
	assert.Equal(t, []redlock.MasterState{redlock.Spare, redlock.Spare, redlock.Member, redlock.Member, redlock.Member}, states(status))
	assert.Equal(t, []int{3, 2, 2}, []int{status.Seats, status.Needed, status.Spares})
	c.ok(append([]string{"resize"}, addrs[2:]...)...)
	on(t, addrs[2:]...).fails(exitHeld, job("--wait", "0", "job")...)
	require.NoError(t, lock.Release(t.Context()))
	assert.Greater(t, hold(t, client, "job").Token(), lock.Token())

	require.NoError(t, group.Masters[0].Kill())
	assert.Contains(t, c.fails(exitNoQuorum, append([]string{"resize"}, addrs...)...), "refused")
	assert.Contains(t, c.ok("status"), "Healthy: 3 of 3")
}

func TestRunWaitsOutARecovery(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	c := on(t, group.Addrs()...)
	c.ok("status", "--wait")
	c.ok(job("--ttl", (outageLimit + 3*time.Second).String(), "job")...)
	require.NoError(t, group.Masters[0].Restart(false))
	require.NoError(t, group.Masters[1].Restart(false))
	c.ok(job("--ttl", "3s", "job")...)
}
