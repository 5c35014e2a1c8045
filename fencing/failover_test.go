package fencing_test

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	require.Eventually(t, done, 40*time.Second, 20*time.Millisecond, "waiting for %s", what)
}

// requireFailover only writes, since a read has go-redis's retries to find the new master.
func requireFailover(t *testing.T, client redis.UniversalClient, replica *redis.Client, fail func() error) {
	ctx, guard := t.Context(), fencing.NewRedis(client)
	require.NoError(t, guard.Set(ctx, "k", guardtest.Base, "before"))
	await(t, "the replica's copy", func() bool { return replica.HGet(ctx, "k", "value").Val() == "before" })
	require.NoError(t, fail())
	await(t, "a write to the new master", func() bool { return guard.Set(ctx, "k", guardtest.Base, "after") == nil })
	require.Equal(t, "after", replica.HGet(ctx, "k", "value").Val())
	guardtest.RequireStale(t, guard.Set(ctx, "k", guardtest.Base-1, "old"), guardtest.Base-1, guardtest.Base)
}

func TestRedisFollowsASentinelFailover(t *testing.T) {
	t.Parallel()
	pair := bedtest.Sentinel(t)
	client := redis.NewFailoverClient(pair.Options())
	defer client.Close()
	replica := redis.NewClient(&redis.Options{Addr: pair.Replica.Addr()})
	defer replica.Close()
	requireFailover(t, client, replica, pair.Master.Kill)
}

func TestRedisFollowsAClusterFailover(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(testbed.Master) error{"killed": testbed.Master.Kill, "frozen": testbed.Master.Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			group := bedtest.ClusterPair(t)
			replica := redis.NewClient(&redis.Options{
				Addr:      group.Addrs()[1],
				OnConnect: func(ctx context.Context, conn *redis.Conn) error { return conn.ReadOnly(ctx).Err() },
			})
			defer replica.Close()

			client := redis.NewClusterClient(&redis.ClusterOptions{
				Addrs: group.Addrs(), ReadTimeout: time.Second, ClusterStateReloadInterval: time.Hour,
			})
			defer client.Close()
			requireFailover(t, client, replica, func() error {
				require.NoError(t, fail(group.Masters[0]))
				return replica.Do(ctx, "CLUSTER", "FAILOVER", "TAKEOVER").Err()
			})
		})
	}
}

func TestRedisDialsAgainWhenItsMasterHasBecomeAReplica(t *testing.T) {
	for name, call := range map[string]func(*testing.T, *fencing.Redis){
		"write": func(t *testing.T, guard *fencing.Redis) {
			require.NoError(t, guard.Set(t.Context(), "k", guardtest.Base, "new"))
		},
		"read": func(t *testing.T, guard *fencing.Redis) {
			value, _, err := guard.Get(t.Context(), "k", guardtest.Base)
			require.NoError(t, err)
			require.Equal(t, "new", value)
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, group := t.Context(), bedtest.Real(t, 3)
			servers := bedtest.Clients(t, group)
			var named atomic.Int32 // the server that the name leads to
			client := redis.NewClient(&redis.Options{Dialer: func(ctx context.Context, network, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, group.Addrs()[named.Load()])
			}})
			defer client.Close()
			guard := fencing.NewRedis(client)
			require.NoError(t, guard.Set(ctx, "k", guardtest.Base, "old"))
			require.NoError(t, fencing.NewRedis(servers[1]).Set(ctx, "k", guardtest.Base, "new"))

			// It follows a server that is frozen, and so keeps its old data.
			require.NoError(t, group.Masters[2].Freeze())
			host, port, _ := strings.Cut(group.Addrs()[2], ":")
			require.NoError(t, servers[0].Do(ctx, "REPLICAOF", host, port).Err())
			require.ErrorContains(t, guard.Set(ctx, "k", guardtest.Base, "lost"), "READONLY")
			require.NoError(t, client.Ping(ctx).Err()) // leaves a connection to it in the pool

			named.Store(1)
			call(t, guard)
		})
	}
}
