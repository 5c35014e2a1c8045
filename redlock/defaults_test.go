package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

// The tests of replicas play on real Redis what the history search can only imitate.

func TestTheFirstCallOnNewServersSucceedsHoweverShortItsWait(t *testing.T) {
	for name, call := range map[string]func(*bed, *redlock.Client) error{
		"no wait": func(b *bed, c *redlock.Client) error { return c.Do(b.ctx, "x", nothing, redlock.WithWait(0)) },
		"less than a round trip": func(b *bed, c *redlock.Client) error {
			return c.Do(b.ctx, "x", nothing, redlock.WithWait(time.Microsecond))
		},
		"a second": func(b *bed, c *redlock.Client) error {
			return c.Do(b.ctx, "x", nothing, redlock.WithWait(time.Second))
		},
		"a job": func(b *bed, c *redlock.Client) error {
			_, err := c.Once(b.ctx, "x", time.Now(), nothing, redlock.WithWait(time.Second))
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			bedtest.InVirtualTime(t, func(t *testing.T) {
				b := virtualBed(t, 1)
				var log logText
				c := b.client(log.option())
				require.NoError(t, call(b, c))
				require.NoError(t, c.Close())
				require.Empty(t, log.with("WARN"))
			})
		})
	}
}

func TestANewProcessWaitsForTheHolderOfAFlushedServer(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		holder, paths := b.breakable(redlock.WithRecoveryWait(3 * time.Second))
		lock := b.acquire(holder, "x")
		paths[0].Cut()
		b.everywhere("FLUSHDB")
		rival := b.client()
		tried := b.goAcquire(rival, "x", redlock.WithWait(0))
		b.await("the rival has marked the server", func() bool { return b.raw[0].HExists(b.ctx, stateKey, "nonce").Val() })
		paths[0].Heal()
		require.Error(t, (<-tried).err)
		b.awaitStates(rival, redlock.Member)
		b.requireHeld(rival, "x")
		require.NoError(t, lock.Context().Err())
	})
}

// replicated is a primary, and a replica that follows it through a link. The primary's group has seen that replica.
func replicated(t *testing.T) (primary, replica *bed, stream links) {
	b := blankBed(t, 2)
	primary, replica, stream = b.part(0), b.part(1), b.linksTo(b.Addrs()[0])
	primary.everywhere("CONFIG", "SET", "repl-diskless-sync-delay", "0")
	replica.follow(0, stream[0].Addr())
	b.await("the replica is online", func() bool { return strings.Contains(b.raw[0].Info(b.ctx, "replication").Val(), "state=online") })
	return primary.founded(), replica, stream
}

func TestAHolderLeavesAnOldPrimaryBeforeTheNewOneGrants(t *testing.T) {
	for name, silent := range map[string]bool{"the replica leaves": false, "the replica falls silent": true} {
		t.Run(name, func(t *testing.T) {
			primary, replica, stream := replicated(t)
			endpoint := primary.linksTo(primary.Addrs()...)
			// The holder can dial nothing after the failover, so it has only its open connections.
			holder, paths := primary.breakable()
			lock := primary.acquire(holder, "x", briefLease)
			replica.awaitCopies("x", 1)
			if silent {
				stream[0].Cut()
			}
			replica.everywhere("REPLICAOF", "NO", "ONE")
			endpoint[0].Redirect(replica.Addrs()[0])
			paths[0].Redirect("127.0.0.1:1")

			next := primary.acquire(clientOf(t, primary.connect(endpoint.addrs())), "x", briefLease)
			require.Zero(t, lock.Validity())
			require.Greater(t, next.Token(), lock.Token())
		})
	}
}

func TestAHolderFollowsItsAddressToThePromotedReplica(t *testing.T) {
	primary, replica, _ := replicated(t)
	holder, paths := primary.breakable()
	lock := primary.acquire(holder, "x", redlock.WithTTL(2*briefTTL))
	replica.awaitCopies("x", 1)
	replica.everywhere("REPLICAOF", "NO", "ONE")
	paths[0].Redirect(replica.Addrs()[0])
	replica.awaitStates(replica.client(), redlock.Member)
	replica.requireHeld(replica.client(), "x")
	require.NoError(t, lock.Extend(primary.ctx, time.Minute))
	require.Greater(t, replica.raw[0].PTTL(primary.ctx, "lock:x").Val(), 2*briefTTL)
}

func TestAReplicaThatIsDownStopsNoLock(t *testing.T) {
	primary, replica, _ := replicated(t)
	c := primary.client()
	lock := primary.acquire(c, "held", briefLease)
	require.NoError(t, replica.Masters[0].Kill())
	// The client goes through several of its connections that last only a moment.
	for dialled := primary.info(0, "stats", "total_connections_received:"); primary.info(0, "stats", "total_connections_received:") < dialled+4; {
		require.NoError(t, c.Do(primary.ctx, "x", nothing, redlock.WithWait(0)))
		time.Sleep(50 * time.Millisecond)
	}
	require.NoError(t, lock.Release(primary.ctx))
}

func TestAListThatShowsTwoGroupsStopsUntilTheStrayServersAreEmptied(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3)
		old, stray := b.part(0).founded(), b.part(1, 2).founded()
		lock := old.acquire(old.client(), "x", longLease)
		both := b.clientAt(b.Addrs())
		_, tried := both.TryAcquire(b.ctx, "x")
		for _, err := range []error{tried, both.Resize(b.ctx, stray.Addrs())} {
			require.ErrorContains(t, err, "one on "+old.Addrs()[0])
			require.ErrorContains(t, err, "one on "+strings.Join(stray.Addrs(), ", "))
			require.ErrorContains(t, err, "empty the stray servers")
		}
		stray.everywhere("FLUSHALL")
		require.NoError(t, b.clientAt(b.Addrs()).Repair(b.ctx))
		require.NoError(t, both.Resize(b.ctx, stray.Addrs()))
		require.Equal(t, 2, stray.copies(lock.Name()))
	})
}

// wrapper is how an application adds metrics to its client.
type wrapper struct{ redis.UniversalClient }

func TestAClientInsideAnotherTypeIsTakenForWhatItIs(t *testing.T) {
	k := newCluster(t)
	k.acquire(clientOf(t, []redis.UniversalClient{&wrapper{wrapper{k.admin}}}), "x")
	k.requireHeld(k.client(), "x")

	ring := closing(t, redis.NewRing(&redis.RingOptions{}))
	_, err := redlock.New([]redis.UniversalClient{wrapper{ring}})
	require.ErrorContains(t, err, "moves keys between servers")
	pipeliner, err := k.admin.AutoPipeline()
	require.NoError(t, err)
	_, err = redlock.New([]redis.UniversalClient{pipeliner})
	require.ErrorContains(t, err, "pass the *redis.Client or *redis.ClusterClient behind it")
}

// tunnel is a connection that takes no deadlines.
type tunnel struct{ net.Conn }

func (tunnel) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (tunnel) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (tunnel) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

func TestAClientThatSetsNoDeadlinesLocksAlsoWhileAReplicaIsDown(t *testing.T) {
	primary, replica, _ := replicated(t)
	c := clientOf(t, []redis.UniversalClient{closing(t, redis.NewClient(&redis.Options{
		Addr: primary.Addrs()[0], ReadTimeout: -2, WriteTimeout: -2,
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return tunnel{conn}, err
		},
	}))})
	primary.cycle(c, "x")
	require.NoError(t, replica.Masters[0].Kill())
	primary.await("the replica is missed", func() bool { return primary.raw[0].HExists(primary.ctx, stateKey, "replicas_short").Val() })
	primary.cycle(c, "x")
}

func TestAClientAsksAgainForAnInfoThatWasRefused(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	b.cycle(c, "x")
	b.everywhere("ACL", "SETUSER", "default", "-info")
	_, err := c.TryAcquire(b.ctx, "x")
	require.ErrorContains(t, err, "add +info")
	b.everywhere("ACL", "SETUSER", "default", "+info")
	b.cycle(c, "x")
	require.True(t, b.statuses(c)[0].SeesRestarts)
}

// withInfo has the scripts of a client read INFO with one text in the place of another.
func withInfo(text, replacement string) redis.Hook {
	return beforeEach(func(cmd redis.Cmder) error {
		args := cmd.Args()
		if cmd.Name() == "evalsha" {
			args[1] = strings.Repeat("0", 40) // so that the client sends the source
		} else if cmd.Name() == "eval" {
			args[1] = strings.ReplaceAll(*args[1].(*string), "pcall_redis('INFO', section)", "string.gsub(pcall_redis('INFO', section), '"+text+"', '"+replacement+"')")
		}
		return nil
	})
}

func TestAnActiveReplicaIsRefused(t *testing.T) {
	b := blankBed(t, 1)
	_, err := clientOf(t, b.connect(b.Addrs(), withInfo("role:master", "role:active-replica"))).TryAcquire(b.ctx, "x")
	require.ErrorContains(t, err, "all take writes")
	require.ErrorContains(t, err, "active-replica")
}

func TestAServerWithOnlyAReplicationIDVotesUntilThatChanges(t *testing.T) {
	b := blankBed(t, 1)
	c := clientOf(t, b.connect(b.Addrs(), withInfo("run_id:", "other:")), newServers)
	b.cycle(c, "x")
	b.everywhere("SAVE")
	require.NoError(t, b.Masters[0].Restart(true))
	b.awaitStates(c, redlock.CatchingUp)
}

func TestNoGrantOfAnOldPrimaryCountsOnceItHasMissedItsReplica(t *testing.T) {
	primary, replica, _ := replicated(t)
	path := primary.linksTo(primary.Addrs()...)
	// The connection is open, and the client that will use it has yet to hear anything.
	masters := primary.connect(path.addrs())
	require.NoError(t, masters[0].Ping(primary.ctx).Err())
	replica.everywhere("REPLICAOF", "NO", "ONE")
	path[0].Redirect(replica.Addrs()[0])
	primary.await("the replica has left", func() bool { return primary.info(0, "replication", "connected_slaves:") == 0 })
	_, err := clientOf(t, masters).TryAcquire(primary.ctx, "x")
	require.ErrorIs(t, err, redlock.ErrNoQuorum)
}

func TestOneMastersWordOfAForcedReleaseEndsTheLease(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	lock := b.acquire(c, "x", longLease)
	b.awaitCopies("x", 3)
	// The note is all that is left of a forced release on the other masters.
	note := "entry:lock:x__redfence__forced:" + b.raw[0].Get(b.ctx, "lock:x").Val()
	require.NoError(t, b.raw[0].HSet(b.ctx, stateKey, note, time.Now().Add(time.Hour).UnixMilli()).Err())
	_ = lock.Extend(b.ctx, time.Hour) // the other two may answer first
	require.ErrorContains(t, b.awaitEnd(lock.Context()), "released by force")
}

func TestAMissingReplicaIsRememberedForAnHourFromTheLatestLoss(t *testing.T) {
	primary, replica, _ := replicated(t)
	c := primary.client()
	remembered := func() time.Duration {
		primary.statuses(c)
		ends, _, _ := strings.Cut(primary.raw[0].HGet(primary.ctx, stateKey, "replicas_short").Val(), " ")
		millis, _ := strconv.ParseInt(ends, 10, 64) // none is long ago
		return time.Until(time.UnixMilli(millis))
	}
	// Another replica was lost almost an hour ago.
	primary.everywhere("HSET", stateKey, "replicas", 2, "replicas_short", fmt.Sprint(time.Now().Add(time.Minute).UnixMilli(), 1))
	require.InDelta(t, time.Minute, remembered(), float64(patience))
	require.NoError(t, replica.Masters[0].Kill())
	primary.await("the second loss begins the hour anew", func() bool { return remembered() > 59*time.Minute })

	primary.everywhere("HSET", stateKey, "replicas_short", "1 0")
	require.Negative(t, remembered())
	require.Equal(t, "0", primary.raw[0].HGet(primary.ctx, stateKey, "replicas").Val())
}

func TestAReplicaThatFellSilentBeforeAnyCallIsMissed(t *testing.T) {
	b := realBed(t, 1)
	silent := withInfo("connected_slaves:0", "connected_slaves:1 slave0:state=online,offset=0,lag=7")
	b.statuses(clientOf(t, b.connect(b.Addrs(), silent)))
	require.True(t, b.raw[0].HExists(b.ctx, stateKey, "replicas_short").Val())
}

func TestASlowDialStopsNoLockWhileAReplicaIsDown(t *testing.T) {
	primary, replica, _ := replicated(t)
	c := clientOf(t, []redis.UniversalClient{closing(t, redis.NewClient(&redis.Options{
		Addr: primary.Addrs()[0],
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			select {
			case <-time.After(700 * time.Millisecond):
			case <-ctx.Done():
			}
			return new(net.Dialer).DialContext(ctx, network, addr)
		},
	}))})
	lock := primary.acquire(c, "held")
	require.NoError(t, replica.Masters[0].Kill())
	primary.await("the replica is missed", func() bool { return primary.raw[0].HExists(primary.ctx, stateKey, "replicas_short").Val() })
	for range 3 {
		primary.cycle(c, "x")
		time.Sleep(time.Second) // so that each cycle needs another dial
	}
	require.NoError(t, lock.Release(primary.ctx))
}
