package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/cmd/redfence/internal/config"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

// documentedRights are the rules of the ACL SETUSER line in the manual.
func documentedRights(t *testing.T) []string {
	manual, err := os.ReadFile("../../docs/operations.md")
	require.NoError(t, err)
	line := regexp.MustCompile(`(?m)^ACL SETUSER redfence (.*)$`).FindSubmatch(manual)
	require.NotNil(t, line)
	return strings.Fields(string(line[1]))
}

// calledByScripts returns the commands that the Lua files of a pattern call, in lower case.
func calledByScripts(t *testing.T, pattern string) []string {
	scripts, err := filepath.Glob("../../internal/engine/" + pattern)
	require.NoError(t, err)
	called := map[string]bool{}
	for _, script := range scripts {
		source, err := os.ReadFile(script)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`call\w*\('([A-Z]+)'`).FindAllSubmatch(source, -1) {
			called[strings.ToLower(string(match[1]))] = true
		}
	}
	require.NotEmpty(t, called)
	return slices.Sorted(maps.Keys(called))
}

// hasChannelRights is false for Redis 6.0, where every user has all channels and rules about them are errors.
func hasChannelRights(t *testing.T, client redis.UniversalClient) bool {
	return !strings.Contains(client.Info(t.Context(), "server").Val(), "redis_version:6.0.")
}

func setRights(t *testing.T, client redis.UniversalClient, rules ...string) {
	if !hasChannelRights(t, client) {
		rules = slices.DeleteFunc(slices.Clone(rules), func(rule string) bool { return rule[0] == '&' || rule == "resetchannels" })
	}
	require.NoError(t, client.ACLSetUser(t.Context(), "redfence", rules...).Err())
}

var login = []string{"REDFENCE_USERNAME=redfence", "REDFENCE_PASSWORD=s3cret"}

// useEveryCommand requires that each command works with these arguments.
func (c cli) useEveryCommand(args ...string) {
	c.t.Helper()
	assert.Contains(c.t, c.ok(job(append(args, "a", "b")...)...), "version")
	assert.Contains(c.t, c.ok(job(append(args, "--once-per", "1h", "job")...)...), "version")
	nested := append(append([]string{"run"}, args...), "held", "--", binary, "list")
	assert.Contains(c.t, c.ok(append(nested, args...)...), "held ")
	assert.Regexp(c.t, `member .* (redis|valkey) \d`, c.ok(append(args, "status", "--wait")...))
	assert.Contains(c.t, c.ok(job(append(args, "--shared", "a", "b")...)...), "version")
	assert.Contains(c.t, c.ok(job(append(args, "--limit", "2", "a")...)...), "version")
	assert.Contains(c.t, c.ok(append(args, "slots")...), "job ")
	assert.Contains(c.t, c.ok(append(args, "slots", "--reset", "job", "--from", "all")...), "1 slot")
	c.ok(append(args, "release", "--force", "a")...)
	assert.NotContains(c.t, c.findings(0, args...), "warning acl")
}

func TestTheDocumentedRightsAreEnough(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	admins := bedtest.Clients(t, group)
	for _, admin := range admins {
		setRights(t, admin, documentedRights(t)...)
	}
	c := on(t, group.Addrs()...).with(login...)
	c.useEveryCommand()

	// A repair and a wait in line.
	client := dial(t, group)
	lock := hold(t, client, "queue")
	require.NoError(t, admins[0].FlushAll(t.Context()).Err())
	c.ok("status", "--wait")
	waiter := c.start(job("queue")...)
	awaitWaiter(t, client, "queue")
	require.NoError(t, lock.Release(t.Context()))
	waiter.exits(0)

	for _, admin := range admins {
		denials, err := admin.ACLLog(t.Context(), 100).Result()
		require.NoError(t, err)
		assert.Empty(t, denials)
	}
	c.ok(job("--masters", "redis://"+group.Addrs()[0]+"/1", "job")...)

	stderr := c.with("REDFENCE_PASSWORD=hunter2").fails(exitNoQuorum, "list")
	assert.Contains(t, stderr, "WRONGPASS")
	assert.NotContains(t, stderr, "hunter2")
}

func TestDoctorNamesEachMissingRight(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 1)
	admin, c := bedtest.Clients(t, group)[0], on(t, group.Addrs()...).with(login...)
	optional := map[string]bool{"publish": true, "subscribe": true, "unsubscribe": true}
	rights := append([]string{"reset", "resetchannels"}, documentedRights(t)...)
	for _, command := range append(calledByScripts(t, "script/lua/*.lua"), "eval", "evalsha", "subscribe", "unsubscribe") {
		if command == "pexpiretime" {
			continue // Redis 6 lacks it, so the scripts do without it, as the next test shows
		}
		setRights(t, admin, append(slices.Clone(rights), "-"+command)...)
		if command == "rpush" {
			// It only wakes a parked acquire, which saves a round trip.
			assert.NotContains(t, c.findings(0), "problem acl")
			c.ok(job("job")...)
		} else if optional[command] {
			assert.Contains(t, c.findings(0)["warning acl"], "+"+command)
			c.ok(job("job")...)
		} else {
			assert.Contains(t, c.findings(exitFailure)["problem acl"], "+"+command)
		}
	}
	without := func(right string) []string {
		return slices.DeleteFunc(slices.Clone(rights), func(rule string) bool { return rule == right })
	}
	setRights(t, admin, without("~lock:*")...)
	assert.Contains(t, c.findings(exitFailure)["problem acl"], "~lock:*")
	if hasChannelRights(t, admin) {
		setRights(t, admin, without("&lock:*")...)
		assert.Contains(t, c.findings(0)["warning acl"], "&lock:*")
		c.ok(job("job")...)
	}
}

func TestACommandThatOnlySavesTimeMayBeMissing(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 1)
	admin, c := bedtest.Clients(t, group)[0], on(t, group.Addrs()...).with(login...)
	setRights(t, admin, documentedRights(t)...)
	if err := admin.ACLSetUser(t.Context(), "redfence", "-pexpiretime").Err(); err != nil {
		require.ErrorContains(t, err, "Unknown command")
	}
	c.useEveryCommand()
}

func TestTheDocumentedRightsAllowWhatTheScriptsCallAndNothingDangerous(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 1)
	admin := bedtest.Clients(t, group)[0]
	setRights(t, admin, documentedRights(t)...)
	user := redis.NewClient(&redis.Options{Addr: group.Addrs()[0], Username: "redfence", Password: "s3cret"})
	defer user.Close()
	// The server checks the number of arguments before the rights, so each command is tried with several.
	isDenied := func(command string) bool {
		for args := []any{command}; len(args) <= 4; args = append(args, "lock:x") {
			if redis.HasErrorPrefix(user.Do(t.Context(), args...).Err(), "NOPERM") {
				return true
			}
		}
		return false
	}
	for _, command := range slices.Concat(calledByScripts(t, "script/lua/*.lua"), calledByScripts(t, "upgrade/*.lua")) {
		assert.False(t, isDenied(command), command)
	}
	for _, command := range []string{"flushall", "flushdb", "swapdb", "keys"} {
		assert.True(t, isDenied(command), command)
	}
	assert.ErrorContains(t, user.Get(t.Context(), "cache:x").Err(), "NOPERM")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	group, caFile := bedtest.TLS(t, 3)
	file := fmt.Sprintf("masters: [%s]\ndb: 2\ntls:\n  ca_file: %s\n", strings.Join(group.Addrs(), ", "), caFile)
	on(t).useEveryCommand("--config", writeFile(t, file))
	assert.Contains(t, on(t).findings(exitFailure, "--config", writeFile(t, file+"  server_name: other.invalid\n")), "problem tls")
	assert.Contains(t, on(t, "rediss://"+group.Addrs()[0]).findings(exitFailure)["problem tls"], "ca_file")
	assert.Contains(t, on(t, group.Addrs()...).findings(exitFailure)["problem reachable"], "TLS")
}

func TestTLSWithAClientCertificate(t *testing.T) {
	t.Parallel()
	group, caFile := bedtest.TLS(t, 1)
	file := fmt.Sprintf("masters: %s\ntls:\n  ca_file: %s\n", group.Addrs()[0], caFile)
	settings, err := config.Load(config.Flags{File: new(writeFile(t, file))}, func(string) string { return "" })
	require.NoError(t, err)
	admin := settings.Masters[0].NewClient()
	defer admin.Close()
	// The server's own pair is the one that its authority vouches for.
	keyFile := admin.ConfigGet(t.Context(), "tls-key-file").Val()["tls-key-file"]
	require.NoError(t, admin.ConfigSet(t.Context(), "tls-auth-clients", "yes").Err())

	on(t).fails(exitNoQuorum, "list", "--config", writeFile(t, file))
	on(t).ok(job("--config", writeFile(t, file+"  cert_file: "+caFile+"\n  key_file: "+keyFile), "job")...)
}

// dialled requires that a lock which the library takes on these addresses keeps the command out.
func dialled(t *testing.T, addrs []string, prefix string) {
	t.Helper()
	client, err := redlock.Dial(t.Context(), addrs, redlock.WithPrefix(prefix))
	require.NoError(t, err)
	defer client.Close()
	hold(t, client, "both")
	on(t, addrs...).fails(exitHeld, job("--prefix", prefix, "--wait", "0", "both")...)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	addr := bedtest.Cluster(t)
	admin := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}})
	defer admin.Close()
	rules := append(documentedRights(t), "~{lock}:*", "&{lock}:*", "+cluster|slots", "+command")
	require.NoError(t, admin.ForEachMaster(t.Context(), func(ctx context.Context, node *redis.Client) error {
		return node.ACLSetUser(ctx, "redfence", rules...).Err()
	}))
	on(t, "redis+cluster://"+addr).with(login...).useEveryCommand("--prefix", "{lock}:")
	on(t, "redis+cluster://"+addr).with(login...).useEveryCommand()
	assert.Contains(t, on(t, addr).findings(exitFailure)["problem mode"], "redis+cluster://")
	dialled(t, []string{"valkey+cluster://" + addr}, "{dial}:")
}

func TestAClusterNodeThatFailsStopsOnlyItsOwnNames(t *testing.T) {
	t.Parallel()
	addr := bedtest.Cluster(t)
	c := on(t, "redis+cluster://"+addr)
	c.ok("status", "--ready", addr)
	assert.NotContains(t, states(decode[statusJSON](c, 0, "status", "--json")), redlock.Member, "a probe founds no group")
	c.ok("status", "--wait")
	c.ok("status", "--ready", addr)
	assert.Regexp(t, `(?s)^MASTER +GROUP .* lock:\{\d+\} +member .*Healthy: .* 16 groups`, c.ok("status"))
	c.ok("resize", addr)
	client, err := redlock.Dial(t.Context(), []string{"redis+cluster://" + addr})
	require.NoError(t, err)
	defer client.Close()
	node := redis.NewClient(&redis.Options{Addr: addr})
	defer node.Close()
	names := map[bool]string{} // by whether node has the lock
	for i := 0; len(names) < 2; i++ {
		name := fmt.Sprint("name", i)
		lock := hold(t, client, name)
		names[len(node.Keys(t.Context(), "*}"+name).Val()) > 0] = name
		require.NoError(t, lock.Release(t.Context()))
	}

	lock := hold(t, client, names[false])
	require.NoError(t, node.ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
	patient := c.start(job(names[false])...)
	awaitWaiter(t, client, names[false])
	assert.Contains(t, c.fails(exitNoQuorum, job(names[true])...), "NOREPLICAS")
	assert.Subset(t, states(decode[statusJSON](c, exitNoQuorum, "status", "--json")), []redlock.MasterState{redlock.Member, redlock.Failing})
	assert.Contains(t, c.findings(exitFailure), "problem writes")
	c.fails(exitNoQuorum, "status", "--ready", addr)
	require.NoError(t, lock.Release(t.Context()))
	patient.exits(0)
}

func TestSentinelAcrossAFailover(t *testing.T) {
	t.Parallel()
	failover := bedtest.Sentinel(t)
	watched := "redis+sentinel://" + failover.SentinelAddrs[0] + "?master_name=" + failover.MasterName
	c := on(t, append(bedtest.Real(t, 2).Addrs(), watched)...)
	c.useEveryCommand()
	assert.Contains(t, on(t, failover.SentinelAddrs...).findings(exitFailure)["problem mode"], "redis+sentinel://")
	dialled(t, []string{watched}, "dial:")
	c.ok("status", "--ready", watched)
	assert.Contains(t, c.start("resize", failover.SentinelAddrs[0]+"/"+failover.MasterName, "--prefix", "unused:").exits(exitNoQuorum).stderr.String(), "no group yet")
	require.NoError(t, failover.Master.Kill())
	c.ok(job("job")...)
	assert.Contains(t, c.ok("status", "--wait"), "Healthy")
}

func TestAMasterThatIsSlowToConnectGetsASecondLook(t *testing.T) {
	t.Parallel()
	far, err := link.New(bedtest.Real(t, 1).Addrs()[0])
	require.NoError(t, err)
	defer far.Close()
	far.HoldReplies()
	status := on(t, far.Addr()).start("status")
	require.Eventually(t, func() bool { return far.Hindered() > 1 }, patience, time.Millisecond, "a second connection")
	far.Heal()
	assert.Contains(t, status.exits(0).stdout.String(), "Healthy")
}
