//go:build unix

package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// holding starts a run whose command ends with its standard input, and returns once it holds.
func (c cli) holding(args ...string) *call {
	run := c.start(append(append([]string{"run"}, args...), "--", "/bin/sh", "-c", "echo holding; cat # secret")...)
	run.stdout.await(c.t, "holding")
	return run
}

func (c *call) finish() {
	c.t.Helper()
	require.NoError(c.t, c.stdin.Close())
	c.exits(0)
}

// TestTheRunbookOnOneRedis follows the pages of docs/runbook.md, one after the other.
func TestTheRunbookOnOneRedis(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 1)
	raw, c := bedtest.Clients(t, group)[0], on(t, group.Addrs()...).with("REDFENCE_RECOVERY_WAIT=6s")

	t.Log("Redis restarts")
	backup := c.holding("--ttl", "1h", "backup")
	require.Contains(t, c.ok("status"), "The group was founded at")
	require.NoError(t, group.Masters[0].Restart(false))
	require.Eventually(t, func() bool { return raw.Exists(t.Context(), "lock:backup").Val() == 1 }, patience, 10*time.Millisecond)
	status, inspect, refused := c.start("status"), c.start("inspect", "backup"), c.start("run", "--wait", "0", "report", "--", "true")
	skipped, waited := c.start("run", "--skip-if-held", "backup", "--", "echo", "ran"), c.start("run", "--skip-if-held", "report", "--", "echo", "ran")
	require.Contains(t, status.exits(exitNoQuorum).stdout.String(), "Redis restarted empty or was flushed, and grants resume in")
	require.Contains(t, inspect.exits(0).stdout.String(), "owner")
	require.Contains(t, inspect.stderr.String(), "may be incomplete")
	require.Contains(t, refused.exits(exitNoQuorum).stderr.String(), "grants resume in")
	require.Empty(t, skipped.exits(0).stdout.String()+skipped.stderr.String())
	require.Equal(t, "ran\n", waited.exits(0).stdout.String())
	require.Contains(t, c.ok("doctor"), "The group was recovered at")
	backup.finish()

	t.Log("a slot is stuck")
	stuck, working := c.holding("--limit", "2", "--ttl", "3s", "--label", "stuck", "encode"), c.holding("--limit", "2", "encode")
	require.Contains(t, c.fails(exitHeld, "run", "--limit", "2", "--wait", "0", "encode", "--", "true"), "all 2 slots")
	ids := map[string]string{}
	for _, holder := range decode[[]lockJSON](c, 0, "inspect", "--json", "encode") {
		ids[holder.Label] = holder.ID
		require.Positive(t, holder.HeldMS)
	}
	require.Contains(t, ids, "sh", "the label is the command's name, without its arguments")
	require.Contains(t, c.fails(exitFailure, "release", "--force", "--holder", "nobody", "encode"), "nothing was released")
	require.Equal(t, 1, strings.Count(c.ok("release", "--force", "--holder", ids["stuck"], "encode"), "Released"))
	require.Contains(t, stuck.exits(exitLost).stderr.String(), "released by force")
	working.finish()

	t.Log("nobody knows the holder")
	require.NoError(t, raw.Set(t.Context(), "lock:order:42", "their-token", 0).Err())
	blocked := c.start("run", "order:42", "--", "true")
	awaitWaiter(t, dial(t, group), "order:42")
	require.Regexp(t, `order:42 +\(another library\) +- +no end`, c.ok("list"))
	require.Contains(t, c.ok("inspect", "order:42"), "their-token")
	require.Contains(t, c.ok("release", "--force", "order:42"), "a client of another library")
	blocked.exits(0)

	t.Log("Redis is full")
	require.NoError(t, raw.ConfigSet(t.Context(), "maxmemory", "1").Err())
	require.Contains(t, c.fails(exitNoQuorum, "run", "--wait", "0", "report", "--", "true"), "Redis is full")
	require.Contains(t, c.start("status").exits(exitNoQuorum).stdout.String(), "Redis is full")
	require.Contains(t, c.ok("list"), "No held locks")
	require.NoError(t, raw.ConfigSet(t.Context(), "maxmemory", "1gb").Err())
	require.NoError(t, raw.ConfigSet(t.Context(), "maxmemory-policy", "volatile-lru").Err())
	quiet := c.holding("report")
	require.NotContains(t, c.findings(0), "warning eviction")
	quiet.finish()
	require.Empty(t, quiet.stderr.String())

	t.Log("Redis may evict any key")
	require.NoError(t, raw.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	require.Contains(t, c.fails(exitNoQuorum, "run", "--wait", "0", "report", "--", "true"), "allkeys-lru")
	require.Contains(t, c.start("status").exits(exitNoQuorum).stdout.String(), "allkeys-lru")
}
