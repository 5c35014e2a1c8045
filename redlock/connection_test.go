package redlock_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

// fillPools leaves each pool with many idle connections, as an application's own traffic does.
func (b *bed) fillPools(masters []redis.UniversalClient) {
	for _, master := range masters {
		var conns []*redis.Conn
		for range 10 {
			conn := master.(*redis.Client).Conn()
			require.NoError(b.t, conn.Ping(b.ctx).Err())
			conns = append(conns, conn)
		}
		for _, conn := range conns {
			require.NoError(b.t, conn.Close())
		}
	}
}

// eachWayToConnect runs a case for the caller's own go-redis clients, with full pools, and for Dial.
func eachWayToConnect(t *testing.T, masters int, test func(*bed, *redlock.Client, links)) {
	t.Run("New", func(t *testing.T) {
		b := realBed(t, masters)
		paths := b.linksTo(b.Addrs()...)
		pools := b.connect(paths.addrs())
		b.fillPools(pools)
		test(b, clientOf(t, pools), paths)
	})
	t.Run("Dial", func(t *testing.T) {
		b := realBed(t, masters)
		paths := b.linksTo(b.Addrs()...)
		test(b, dial(t, paths.addrs()), paths)
	})
}

func TestALeaseOutlastsConnectionsThatAreDroppedWithoutAReset(t *testing.T) {
	t.Parallel()
	eachWayToConnect(t, 3, func(b *bed, c *redlock.Client, paths links) {
		lock := b.acquire(c, "x", briefLease)
		paths.each((*link.Link).Forget)
		b.cycle(c, "y")
		time.Sleep(briefTTL)
		b.free(lock)
		require.Positive(b.t, paths[0].Hindered())
	})
}

func TestASubscriptionThatHasGoneQuietIsMadeAgain(t *testing.T) {
	t.Parallel()
	eachWayToConnect(t, 3, func(b *bed, c *redlock.Client, paths links) {
		holder := b.client()
		b.acquire(holder, "kept", longLease)
		b.goAcquire(c, "kept") // so that the client never unsubscribes
		subscribers := func() string {
			list, err := b.raw[0].Do(b.ctx, "CLIENT", "LIST", "TYPE", "pubsub").Text()
			require.NoError(b.t, err)
			return list
		}
		b.await("it has subscribed", func() bool { return subscribers() != "" })
		first, _, _ := strings.Cut(subscribers(), " ")
		paths.each((*link.Link).Forget)
		b.await("it has subscribed again", func() bool {
			list := subscribers()
			return strings.Count(list, "\n") > strings.Count(list, first+" ")
		})
		b.requireWoken(func(name string) func() {
			lock, waiter := b.acquire(holder, name), b.goAcquire(c, name)
			b.awaitWaiters(name, 1)
			return func() {
				b.free(lock)
				b.won(waiter)
			}
		})
	})
}

func TestAMasterThatHasBecomeAReplicaIsDialledAgain(t *testing.T) {
	t.Parallel()
	eachWayToConnect(t, 1, func(b *bed, c *redlock.Client, paths links) {
		before := b.cycle(c, "x", briefLease)
		promoted := b.laggingReplica()
		paths[0].Redirect(promoted) // as a DNS name moves: the open connections stay
		b.follow(0, promoted)
		require.Greater(b.t, b.cycle(c, "x"), before)
	})
}

func TestASentinelFailoverIsFollowed(t *testing.T) {
	t.Parallel()
	pair := bedtest.Sentinel(t)
	b := bedOf(t, &testbed.Group{Masters: []testbed.Master{pair.Replica}})
	c := clientOf(t, []redis.UniversalClient{closing(t, redis.NewFailoverClient(pair.Options()))})
	before := b.cycle(c, "x", briefLease)
	require.NoError(t, pair.Master.Kill())
	lock, err := c.Acquire(b.ctx, "x")
	require.NoError(t, err)
	require.Greater(t, lock.Token(), before)
	require.Equal(t, 1, b.copies("x"))
}

func TestAClusterFailoverIsFollowedLongBeforeGoRedisWouldLook(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(testbed.Master) error{"killed": testbed.Master.Kill, "frozen": testbed.Master.Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := bedOf(t, bedtest.ClusterPair(t))
			cluster := closing(t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: b.Addrs(), ClusterStateReloadInterval: time.Hour}))
			c := clientOf(t, []redis.UniversalClient{cluster}, redlock.WithPrefix("{lock}:"))
			before := b.cycle(c, "x", briefLease)
			require.NoError(t, fail(b.Masters[0]))
			b.part(1).everywhere("CLUSTER", "FAILOVER", "TAKEOVER")
			lock, err := c.Acquire(b.ctx, "x")
			require.NoError(t, err)
			require.Greater(t, lock.Token(), before)
			require.NoError(t, b.Masters[0].Kill()) // ends the reads that wait for it
		})
	}
}

func TestAMasterThatRefusesWritesIsFailingUntilItTakesThemAgain(t *testing.T) {
	t.Parallel()
	type command []any
	for word, fault := range map[string]struct{ begin, end command }{
		"OOM":        {command{"CONFIG", "SET", "maxmemory", "1"}, command{"CONFIG", "SET", "maxmemory", "0"}},
		"NOREPLICAS": {command{"CONFIG", "SET", "min-replicas-to-write", "1"}, command{"CONFIG", "SET", "min-replicas-to-write", "0"}},
		"MISCONF":    {command{"CONFIG", "SET", "save", "3600 1000000"}, command{"CONFIG", "SET", "save", ""}},
		"run":        {command{"ACL", "SETUSER", "default", "-@write"}, command{"ACL", "SETUSER", "default", "+@all"}},
	} {
		t.Run(word, func(t *testing.T) {
			b := realBed(t, 1)
			var busy, idle health
			c := b.client(redlock.WithObserver(busy.observe))
			b.flush(c)
			b.flush(b.client(redlock.WithObserver(idle.observe)))
			if word == "MISCONF" {
				require.NoError(t, os.RemoveAll(b.raw[0].ConfigGet(b.ctx, "dir").Val()["dir"]))
				b.everywhere("BGSAVE")
				b.await("the save has failed", func() bool { return strings.Contains(b.raw[0].Info(b.ctx, "persistence").Val(), "bgsave_status:err") })
			}
			awaitEvents := func(state redlock.MasterState) {
				for _, seen := range []*health{&busy, &idle} {
					b.await("an event says "+string(state), func() bool { return seen.of(b.Addrs()[0]).State == state })
				}
			}

			b.everywhere(fault.begin...)
			_, err := c.TryAcquire(b.ctx, "x")
			require.ErrorIs(t, err, redlock.ErrNoQuorum)
			require.ErrorContains(t, err, word)
			awaitEvents(redlock.Failing)
			status := b.statuses(b.client())[0]
			require.Equal(t, redlock.Failing, status.State)
			require.ErrorContains(t, status.Err, word)

			b.everywhere(fault.end...)
			awaitEvents(redlock.Member)
			b.take(c, "x")
		})
	}
}
