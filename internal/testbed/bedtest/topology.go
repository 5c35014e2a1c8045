package bedtest

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
)

// Cluster starts a Redis Cluster of three masters that share the slots, and
// returns the address of one.
func Cluster(t testing.TB) string {
	t.Helper()
	const nodes, slots = 3, 16384
	group := Real(t, nodes, "--cluster-enabled", "yes")
	clients := Clients(t, group)
	for i, c := range clients {
		require.NoError(t, c.Do(t.Context(), "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err())
		require.NoError(t, c.ClusterAddSlotsRange(t.Context(), i*slots/nodes, (i+1)*slots/nodes-1).Err())
	}
	for i, c := range clients {
		for _, other := range group.Masters[:i] {
			host, port := hostPort(t, other)
			require.NoError(t, c.ClusterMeet(t.Context(), host, port).Err())
		}
	}
	for _, c := range clients {
		await(t, "the cluster to form", func() bool {
			return strings.Contains(c.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
	return group.Masters[0].Addr()
}

// ClusterPair starts a Redis Cluster whose first node has every slot, and whose
// second is its replica.
func ClusterPair(t testing.TB) *testbed.Group {
	t.Helper()
	group := Real(t, 2, "--cluster-enabled", "yes", "--repl-diskless-sync", "no")
	ctx, clients := t.Context(), Clients(t, group)
	master, replica := clients[0], clients[1]
	host, port := hostPort(t, group.Masters[1])
	require.NoError(t, master.ClusterAddSlotsRange(ctx, 0, 16383).Err())
	require.NoError(t, master.ClusterMeet(ctx, host, port).Err())
	await(t, "the nodes to meet", func() bool { return replica.ClusterReplicate(ctx, master.ClusterMyID(ctx).Val()).Err() == nil })
	await(t, "the cluster to form", func() bool { return strings.Contains(master.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	return group
}

// Failover is a master and its replica, watched by one sentinel.
type Failover struct {
	MasterName      string
	SentinelAddrs   []string
	Master, Replica testbed.Master
}

// Options returns the options for redis.NewFailoverClient.
func (f Failover) Options() *redis.FailoverOptions {
	return &redis.FailoverOptions{MasterName: f.MasterName, SentinelAddrs: f.SentinelAddrs}
}

// Sentinel returns once the sentinel could promote the replica, as it does when
// the master has been silent for a second.
func Sentinel(t testing.TB) Failover {
	t.Helper()
	const name = "main"
	master := Real(t, 1, "--repl-diskless-sync", "no").Masters[0]
	host, port := hostPort(t, master)
	replica := Real(t, 1, "--replicaof", host, port)
	replicaClient := Clients(t, replica)[0]
	// A sentinel that misses the replica at its first look takes ten seconds
	// to look again.
	await(t, "the replica to sync", func() bool {
		return strings.Contains(replicaClient.Info(t.Context(), "replication").Val(), "master_link_status:up")
	})
	sentinel := Start(t, testbed.Processes, 1, testbed.Config{Sentinel: fmt.Sprintf(
		"sentinel monitor %[1]s %[2]s %[3]s 1\nsentinel down-after-milliseconds %[1]s 1000\nsentinel failover-timeout %[1]s 5000",
		name, host, port)})
	watcher := redis.NewSentinelClient(&redis.Options{Addr: sentinel.Addrs()[0]})
	defer watcher.Close()
	await(t, "the sentinel to find the replica", func() bool {
		replicas := watcher.Replicas(t.Context(), name).Val()
		return len(replicas) == 1 && replicas[0]["flags"] == "slave" && replicas[0]["master-link-status"] == "ok"
	})
	return Failover{MasterName: name, SentinelAddrs: sentinel.Addrs(), Master: master, Replica: replica.Masters[0]}
}

func hostPort(t testing.TB, m testbed.Master) (host, port string) {
	t.Helper()
	host, port, err := net.SplitHostPort(m.Addr())
	require.NoError(t, err)
	return host, port
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	require.Eventually(t, done, testbed.StartTimeout, 10*time.Millisecond, "waiting for %s", what)
}
