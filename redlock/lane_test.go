package redlock_test

import (
	"crypto/rand"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

// failureCounter is a Limiter that counts what a circuit breaker would hold against Redis.
type failureCounter struct{ failures atomic.Int64 }

func (*failureCounter) Allow() error { return nil }

func (c *failureCounter) ReportResult(err error) {
	if _, replied := err.(redis.Error); err != nil && !replied { //nolint:errorlint // as a breaker sees it
		c.failures.Add(1)
	}
}

func TestAPauseLeavesTheUsersPoolAndLimiterAlone(t *testing.T) {
	b := realBed(t, 1)
	var limiter failureCounter
	users := closing(t, redis.NewClient(&redis.Options{Addr: b.Addrs()[0], Limiter: &limiter, ContextTimeoutEnabled: true, ReadTimeout: patience}))
	b.fillPools([]redis.UniversalClient{users})
	c := clientOf(t, []redis.UniversalClient{users})
	b.flush(c)
	pooled, connected := users.PoolStats().TotalConns, b.info(0, "clients", "connected_clients:")
	opened := b.info(0, "stats", "total_connections_received:")

	require.NoError(t, b.Masters[0].Freeze())
	waiting := b.goAcquire(c, "x")
	require.Equal(t, redlock.Failing, b.statuses(c)[0].State) // which takes a second
	require.NoError(t, b.Masters[0].Resume())
	b.free(b.won(waiting))

	require.Greater(t, b.info(0, "stats", "total_connections_received:"), opened, "it has probed on a connection of its own")
	b.await("that connection is closed", func() bool { return b.info(0, "clients", "connected_clients:") <= connected })
	require.GreaterOrEqual(t, users.PoolStats().TotalConns, pooled)
	require.Zero(t, limiter.failures.Load())
}

func TestANameThatTheACLForbidsSpoilsNoOther(t *testing.T) {
	b := realBed(t, 1)
	b.everywhere("ACL", "SETUSER", "team", "on", ">pw", "~lock:team/*", "~lock:__redfence__*", "&*", "+@all")
	c := dial(t, []string{"redis://team:pw@" + b.Addrs()[0]})
	names := []string{"team/a", "team/b", "other/c", "team/d", "team/e"}
	locks, err := c.TryEach(b.ctx, names) // all in one call
	require.NoError(t, err)
	for i, name := range names {
		require.Equal(t, name != "other/c", locks[i] != nil, name)
	}
	_, err = c.TryAcquire(b.ctx, "other/c")
	require.ErrorContains(t, err, "NOPERM")
	require.Equal(t, redlock.Member, b.statuses(c)[0].State)
}

func TestAReleaseThatAMasterRefusedArrivesOnceItTakesWrites(t *testing.T) {
	b := realBed(t, 3)
	lock := b.acquire(b.client(), "x", longLease)
	b.awaitCopies("x", 3)
	b.part(2).everywhere("CONFIG", "SET", "min-replicas-to-write", "1")
	b.free(lock)
	b.await("it has been refused twice", func() bool { return b.info(2, "commandstats", "cmdstat_mget:calls=") >= 2 })
	require.Equal(t, 1, b.copies("x"))
	b.part(2).everywhere("CONFIG", "SET", "min-replicas-to-write", "0")
	b.awaitCopies("x", 0)
}

func TestAFreeMajorityGrantsThoughOneOfItIsFarAway(t *testing.T) {
	b := realBed(t, 3)
	c, paths := b.breakable()
	paths[2].Delay(300 * time.Millisecond)
	b.keepKeysOff(0, "x")
	b.cycle(c, "x")
}

func TestAClientWorksAgainOnceAnAddressNoLongerLeadsToItsNeighbour(t *testing.T) {
	b := realBed(t, 3)
	c, paths := b.breakable()
	b.flush(c)
	paths[0].Move(b.Addrs()[1])
	b.await("it sees one server twice", func() bool {
		lock, err := c.TryAcquire(b.ctx, "y")
		if err == nil {
			_ = lock.Release(b.ctx) // it may have been granted while the master was out of reach
		}
		return err != nil && strings.Contains(err.Error(), "the same server")
	})
	// Until the client has settled on its new connections, it would redial anyway.
	time.Sleep(2 * time.Second)
	paths[0].Redirect(bedtest.Real(t, 1).Addrs()[0]) // the open connections stay
	// The address can move between a try and its release, and then that name's key stays until its lease ends.
	b.await("it grants", func() bool { _, err := c.TryAcquire(b.ctx, rand.Text()); return err == nil })
}
