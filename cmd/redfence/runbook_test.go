//go:build unix

package main

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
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

// TestTheRunbookWhenTheMastersAreGone has a group whose tokens are far ahead of those of a new one.
func TestTheRunbookWhenTheMastersAreGone(t *testing.T) {
	t.Parallel()
	servers := bedtest.Real(t, 3)
	gone, standby := on(t, servers.Addrs()[0]), on(t, servers.Addrs()[1])
	resource := bedtest.Clients(t, servers)[2]
	guard := fencing.NewRedis(resource)
	write := func(c cli) error {
		token, err := fencing.ParseToken(strings.TrimSpace(c.ok("run", "stock", "--", "sh", "-c", "echo $REDFENCE_TOKEN")))
		require.NoError(t, err)
		return guard.Set(t.Context(), "stock", token, "7")
	}
	gone.ok("tokens", "--above", "5000000000000000")
	require.NoError(t, write(gone))
	require.NoError(t, servers.Masters[0].Kill())
	require.ErrorIs(t, write(standby), fencing.ErrStale)

	highest := resource.HGet(t.Context(), "stock", "token").Val()
	require.Contains(t, standby.fails(exitUsage, "tokens", "--above", "9"+highest[1:]), "enough are left")
	require.Contains(t, standby.ok("tokens", "--above", highest), highest)
	require.NoError(t, write(standby))
	require.Contains(t, standby.ok("status"), "founded at "+strconv.Itoa(time.Now().UTC().Year()))
}
