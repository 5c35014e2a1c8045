package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

// cluster is a Redis Cluster of three primaries.
type cluster struct {
	*bed
	addr  string
	admin *redis.ClusterClient
}

func newCluster(t *testing.T) cluster {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), 4*patience)
	t.Cleanup(cancel)
	addr := bedtest.Cluster(t)
	admin := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}})
	t.Cleanup(func() { require.NoError(t, admin.Close()) })
	return cluster{bed: &bed{t: t, ctx: ctx}, addr: addr, admin: admin}
}

func (k cluster) client() *redlock.Client {
	return dial(k.t, []string{"redis+cluster://" + k.addr})
}

func (k cluster) primaries() (nodes []*redis.Client) {
	for _, slot := range k.admin.ClusterSlots(k.ctx).Val() { //nolint:staticcheck // what go-redis itself routes by
		node := redis.NewClient(&redis.Options{Addr: slot.Nodes[0].Addr})
		k.t.Cleanup(func() { require.NoError(k.t, node.Close()) })
		nodes = append(nodes, node)
	}
	return nodes
}

func (k cluster) keys(pattern string) (keys []string) {
	for _, node := range k.primaries() {
		keys = append(keys, node.Keys(k.ctx, pattern).Val()...)
	}
	return keys
}

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("sku:%03d", i))
	}
	return names
}

func TestNamesAreSpreadEvenlyRoundACluster(t *testing.T) {
	k := newCluster(t)
	c, other := k.client(), k.client()
	one := k.acquire(c, "{one}")
	require.Equal(t, []string{"lock:{18360}{one}"}, k.keys("*one*"), "a name's group is for ever")
	require.NoError(t, one.Release(k.ctx))
	require.Len(t, k.keys("*state"), 16, "the groups wait for their founding together")

	names := numbered(320)
	all, err := multilock.Acquire(k.ctx, c, names)
	require.NoError(t, err)
	perSlot := map[int64]int{}
	for _, key := range k.keys("*sku*") {
		perSlot[k.admin.ClusterKeySlot(k.ctx, key).Val()]++
	}
	for group := range int64(16) {
		require.InDelta(t, 20, perSlot[1024*group+512], 10)
	}
	listed, err := other.List(k.ctx, "sku:*")
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(listed, names, func(info redlock.Info, name string) bool { return info.Name == name }))
	waiting := k.goAcquire(other, names[7])
	k.await("it is in line", func() bool { return len(k.keys("*queue")) == 1 })
	require.NoError(t, all.Release(k.ctx))
	text, err := k.won(waiting).Handover(k.ctx)
	require.NoError(t, err)
	_, err = c.Resume(k.ctx, text)
	require.NoError(t, err)

	require.True(t, k.once(c, slot(1)))
	require.False(t, k.once(other, slot(1)))
	jobs, err := other.Jobs(k.ctx, "")
	require.NoError(t, err)
	require.Equal(t, []redlock.Job{{Name: "job", Slots: []time.Time{slot(1)}}}, jobs)
	require.NoError(t, c.Repair(k.ctx))
	statuses, err := other.Status(k.ctx)
	require.NoError(t, err)
	require.Len(t, statuses, 16)
	for _, status := range statuses {
		require.Equal(t, redlock.Member, status.State, status.Group)
	}
	require.NoError(t, c.Close())
	require.Empty(t, k.keys("*sku*"))
}

// contend has two clients take each name in turn until stop is called, and fails
// the test if holds overlap or tokens fall. progress waits for each name to be taken again.
func (k cluster) contend(names []string) (progress func(names ...string), stop func()) {
	ctx, cancel := context.WithCancel(k.ctx)
	var workers errgroup.Group
	tokens := map[string]*atomic.Int64{}
	clients := []*redlock.Client{k.client(), k.client()}
	for _, name := range names {
		var holder atomic.Pointer[context.Context]
		last := new(atomic.Int64)
		tokens[name] = last
		for _, c := range clients {
			workers.Go(func() error {
				for ctx.Err() == nil {
					err := c.Do(ctx, name, func(ctx context.Context, token fencing.Token) error {
						if before := holder.Swap(&ctx); (before != nil && (*before).Err() == nil) || last.Swap(int64(token)) >= int64(token) {
							k.t.Errorf("%s: a second holder, or a token that does not rise", name)
						}
						time.Sleep(20 * time.Millisecond)
						return nil
					}, redlock.WithTTL(3*time.Second))
					if err != nil && !errors.Is(err, redlock.ErrLost) && ctx.Err() == nil {
						return err
					}
				}
				return nil
			})
		}
	}
	progress = func(names ...string) {
		k.t.Helper()
		for _, name := range names {
			before := tokens[name].Load()
			k.await(name+" is taken again", func() bool { return tokens[name].Load() > before })
		}
	}
	return progress, func() {
		cancel()
		require.NoError(k.t, workers.Wait())
	}
}

func (k cluster) slotOf(name string) (int, *redis.Client) {
	key := k.keys("*}" + name)
	require.Len(k.t, key, 1)
	node, err := k.admin.MasterForKey(k.ctx, key[0])
	require.NoError(k.t, err)
	return int(k.admin.ClusterKeySlot(k.ctx, key[0]).Val()), node
}

func TestMovingASlotPausesOnlyItsNamesAndKeepsItsLocks(t *testing.T) {
	k := newCluster(t)
	c := k.client()
	held := k.acquire(c, "held", redlock.WithTTL(6*time.Second))
	moving, from := k.slotOf("held")
	var names []string
	var beside string
	for _, name := range numbered(32) {
		lock := k.acquire(c, name, redlock.WithTTL(3*time.Second))
		if at, _ := k.slotOf(name); at == moving {
			beside = name
		} else if len(names) < 4 {
			names = append(names, name)
		}
		require.NoError(t, lock.Release(k.ctx))
	}
	progress, stop := k.contend(append(names, beside))
	defer stop()
	progress(beside)

	nodes := k.primaries()
	to := nodes[slices.IndexFunc(nodes, func(node *redis.Client) bool { return node.Options().Addr != from.Options().Addr })]
	id := func(node *redis.Client) string { return node.ClusterMyID(k.ctx).Val() }
	host, port, err := net.SplitHostPort(to.Options().Addr)
	require.NoError(t, err)
	require.NoError(t, to.Do(k.ctx, "CLUSTER", "SETSLOT", moving, "IMPORTING", id(from)).Err())
	require.NoError(t, from.Do(k.ctx, "CLUSTER", "SETSLOT", moving, "MIGRATING", id(to)).Err())
	for keys := []string{""}; len(keys) > 0; {
		progress(names...)
		if keys = from.ClusterGetKeysInSlot(k.ctx, moving, 1).Val(); len(keys) > 0 {
			require.NoError(t, from.Migrate(k.ctx, host, port, keys[0], 0, patience).Err())
		}
	}
	for _, node := range append([]*redis.Client{to}, nodes...) {
		require.NoError(t, node.Do(k.ctx, "CLUSTER", "SETSLOT", moving, "NODE", id(to)).Err())
	}
	progress(names...)
	progress(beside)
	k.requireHeld(k.client(), "held")
	require.NoError(t, held.Release(k.ctx))
}

func TestAClusterFailoverIsFollowed(t *testing.T) {
	k := newCluster(t)
	c, names := k.client(), numbered(6)
	held := k.acquire(c, "held", redlock.WithTTL(6*time.Second))
	_, primary := k.slotOf("held")
	replica := bedtest.Clients(t, bedtest.Real(t, 1, "--cluster-enabled", "yes"))[0]
	for _, node := range k.primaries() {
		host, port, err := net.SplitHostPort(node.Options().Addr)
		require.NoError(t, err)
		require.NoError(t, node.ConfigSet(k.ctx, "repl-diskless-sync-delay", "0").Err())
		require.NoError(t, replica.ClusterMeet(k.ctx, host, port).Err())
	}
	k.await("it is a replica", func() bool { return replica.ClusterReplicate(k.ctx, primary.ClusterMyID(k.ctx).Val()).Err() == nil })
	k.await("it has synced", func() bool {
		return strings.Contains(replica.Info(k.ctx, "replication").Val(), "master_link_status:up")
	})
	id := replica.ClusterMyID(k.ctx).Val()
	for _, node := range k.primaries() {
		k.await("the voters know it", func() bool {
			return strings.Contains(node.Do(k.ctx, "cluster", "replicas", primary.ClusterMyID(k.ctx).Val()).String(), id)
		})
	}
	progress, stop := k.contend(names)
	defer stop()
	progress(names...)

	require.NoError(t, replica.Do(k.ctx, "CLUSTER", "FAILOVER").Err())
	k.await("the old primary has stepped down", func() bool { return strings.Contains(primary.Info(k.ctx, "replication").Val(), "role:slave") })
	require.NoError(t, c.Repair(k.ctx))
	progress(names...)
	k.requireHeld(k.client(), "held")
	require.NoError(t, held.Release(k.ctx))
}

func TestABrokenHashTagIsRefusedOnACluster(t *testing.T) {
	master := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{"127.0.0.1:1"}})
	defer master.Close()
	for _, prefix := range []string{"{}:", "{lock:"} {
		_, err := redlock.New([]redis.UniversalClient{master}, redlock.WithPrefix(prefix))
		require.ErrorContains(t, err, "hash tag")
	}
}
