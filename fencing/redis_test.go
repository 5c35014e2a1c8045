package fencing_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

func anyRedis(t *testing.T) redis.UniversalClient {
	return bedtest.Clients(t, bedtest.Any(t, 1))[0]
}

func redisCounter(t *testing.T, client redis.UniversalClient) guardtest.Counter {
	guard := fencing.NewRedis(client)
	return guardtest.Counter{Update: func(key string, token fencing.Token, fn func(int) (int, error)) error {
		return guard.Update(t.Context(), key, token, func(value string, _ bool) (string, error) {
			n, _ := strconv.Atoi(value)
			n, err := fn(n)
			return strconv.Itoa(n), err
		})
	}}
}

func TestRedisKeepsTheRule(t *testing.T) {
	guardtest.Rule(t, func(t *testing.T) guardtest.Counter { return redisCounter(t, anyRedis(t)) })
}

func TestRedisKeepsTheRuleOnACluster(t *testing.T) {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{bedtest.Cluster(t)}})
	defer client.Close()
	guardtest.Rule(t, func(t *testing.T) guardtest.Counter {
		require.NoError(t, client.ForEachMaster(t.Context(), func(ctx context.Context, master *redis.Client) error {
			return master.FlushAll(ctx).Err()
		}))
		return redisCounter(t, client)
	})
}

func TestRedisFencedReadPreventsTheLostUpdate(t *testing.T) {
	client := anyRedis(t)
	redisCounter(t, client).LostUpdate(t, func() int {
		n, err := client.HGet(t.Context(), "stock", "value").Int()
		require.NoError(t, err)
		return n
	})
}

func TestRedisGetSetAndDeleteAllRaiseAndCheckTheMark(t *testing.T) {
	ctx, client := t.Context(), anyRedis(t)
	guard := fencing.NewRedis(client)
	requireValue := func(token fencing.Token, want string, wantFound bool) {
		t.Helper()
		value, found, err := guard.Get(ctx, "k", token)
		require.NoError(t, err)
		require.Equal(t, want, value)
		require.Equal(t, wantFound, found)
	}
	requireValue(guardtest.Base+1, "", false)
	guardtest.RequireStale(t, guard.Set(ctx, "k", guardtest.Base, "old"), guardtest.Base, guardtest.Base+1)

	for _, value := range []string{"", "\x00\xff\r\n", "stale"} {
		require.NoError(t, guard.Set(ctx, "k", guardtest.Base+2, value))
		guardtest.RequireStale(t, guard.Delete(ctx, "k", guardtest.Base+1), guardtest.Base+1, guardtest.Base+2)
		requireValue(guardtest.Base+2, value, true)
	}

	require.NoError(t, guard.Delete(ctx, "k", guardtest.Base+3))
	_, _, err := guard.Get(ctx, "k", guardtest.Base+2)
	guardtest.RequireStale(t, err, guardtest.Base+2, guardtest.Base+3)
	require.ErrorIs(t, guard.Set(ctx, "k", guardtest.MaxToken+1, "x"), fencing.ErrInvalidToken)
	require.Equal(t, map[string]string{"token": "1800000000000004", "version": "4"}, client.HGetAll(ctx, "k").Val())
}

func TestRedisUpdateOvertakenAfterItsReadWritesNothing(t *testing.T) {
	c := redisCounter(t, anyRedis(t))
	guardtest.RequireStale(t, c.Update("stock", guardtest.Base, func(int) (int, error) {
		return 99, c.Update("stock", guardtest.Base+1, guardtest.Increment)
	}), guardtest.Base, guardtest.Base+1)
	require.Equal(t, 1, c.Read(t, guardtest.Base+1))
}

func TestRedisLeavesOtherKeysAlone(t *testing.T) {
	ctx, client := t.Context(), anyRedis(t)
	guard := fencing.NewRedis(client)
	require.NoError(t, client.Set(ctx, "string", "x", 0).Err())
	require.ErrorContains(t, guard.Set(ctx, "string", guardtest.Base, "y"), "WRONGTYPE")
	for _, field := range []string{"value", "token"} {
		require.NoError(t, client.HSet(ctx, field, field, "x").Err())
		require.ErrorContains(t, guard.Set(ctx, field, guardtest.Base, "y"), "not written by a fencing guard")
		require.Equal(t, map[string]string{field: "x"}, client.HGetAll(ctx, field).Val())
	}
}

func TestRedisRefusesAServerThatMayEvictAMark(t *testing.T) {
	ctx, client := t.Context(), bedtest.Clients(t, bedtest.Real(t, 1))[0]
	guard := fencing.NewRedis(client)
	for _, server := range []struct {
		limit, policy string
		refused       bool
	}{
		{"64mb", "noeviction", false},
		{"64mb", "allkeys-lru", true},
		{"64mb", "volatile-lru", false},
		{"64mb", "allkeys-random", true},
		{"0", "allkeys-lfu", false},
	} {
		require.NoError(t, client.ConfigSet(ctx, "maxmemory", server.limit).Err())
		require.NoError(t, client.ConfigSet(ctx, "maxmemory-policy", server.policy).Err())
		key := server.policy
		_, _, getErr := guard.Get(ctx, key, 1)
		updateErr := redisCounter(t, client).Update(key, 1, guardtest.Increment)
		for _, err := range []error{getErr, updateErr, guard.Set(ctx, key, 1, "x"), guard.Delete(ctx, key, 1)} {
			if server.refused {
				require.ErrorContains(t, err, "maxmemory-policy is "+server.policy)
				require.Zero(t, client.Exists(ctx, key).Val())
			} else {
				require.NoError(t, err, server.policy)
			}
		}
	}
}

func TestRedisNeedsNoRightToINFO(t *testing.T) {
	client := bedtest.Clients(t, bedtest.Real(t, 1))[0]
	require.NoError(t, client.Do(t.Context(), "ACL", "SETUSER", "default", "-info").Err())
	require.NoError(t, fencing.NewRedis(client).Set(t.Context(), "k", 1, "x"))
}

// lossyConn breaks once, after the server has answered a fenced write.
type lossyConn struct {
	net.Conn
	lost            *bool
	writing, broken bool
}

func (c *lossyConn) Write(p []byte) (int, error) {
	c.writing = bytes.Contains(p, []byte("\r\nset\r\n"))
	return c.Conn.Write(p)
}

func (c *lossyConn) Read(p []byte) (int, error) {
	if c.broken {
		return 0, io.EOF
	}
	n, err := c.Conn.Read(p)
	if c.writing && !*c.lost {
		*c.lost, c.broken = true, true
		return 0, io.EOF
	}
	return n, err
}

func TestRedisUpdateAppliesOnceWhenItsReplyIsLost(t *testing.T) {
	var lost bool
	client := redis.NewClient(&redis.Options{
		Addr: bedtest.Any(t, 1).Addrs()[0],
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return &lossyConn{Conn: conn, lost: &lost}, err
		},
	})
	defer client.Close()
	c := redisCounter(t, client)
	err := c.Update("stock", guardtest.Base, guardtest.Increment)
	require.Equal(t, 1, c.Read(t, guardtest.Base))
	require.ErrorIs(t, err, io.EOF)
}

func TestAHashOfFormat1KeepsItsMarkAndValue(t *testing.T) {
	client := anyRedis(t)
	require.NoError(t, client.HSet(t.Context(), "stock:42", "token", guardtest.StoredMark, "version", 3, "value", "17").Err())
	guardtest.RequireStoredMark(t, redisCounter(t, client).Update, 17)
}
