package redlock_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

func TestWaitersAreServedInTheOrderTheyCame(t *testing.T) {
	b := realBed(t, 5)
	clients := []*redlock.Client{b.client(), b.client(), b.client()}
	holder := b.acquire(b.client(), "x", longLease)
	// Some queue on the masters, and some behind a goroutine of their own client.
	arrivals := []int{0, 0, 1, 2, 1, 0, 2, 2}
	served := make(chan int, len(arrivals))
	waiting := make([]int, len(clients))
	var waiters errgroup.Group
	for place, i := range arrivals {
		waiters.Go(func() error {
			return clients[i].Do(b.ctx, "x", func(context.Context, fencing.Token) error { served <- place; return nil })
		})
		waiting[i]++
		b.await("it is in line", func() bool { return clients[i].Waiting() == waiting[i] })
		b.awaitWaiters("x", min(waiting[0], 1)+min(waiting[1], 1)+min(waiting[2], 1))
		time.Sleep(100 * time.Millisecond) // a line's clock lags by the time that a reply takes
	}
	require.NoError(t, holder.Release(b.ctx))
	require.NoError(t, waiters.Wait())
	for place := range arrivals {
		require.Equal(t, place, <-served)
	}
}

func TestAReleaserDoesNotPassAWaiter(t *testing.T) {
	b := anyBed(t, 5)
	clients := []*redlock.Client{b.client(), b.client()}
	lock := b.acquire(clients[0], "x", longLease)
	for turn := range 10 {
		next := b.goAcquire(clients[(turn+1)%2], "x", longLease)
		b.await("the other is in line", func() bool { return clients[(turn+1)%2].Waiting() == 1 })
		b.flush(clients[turn%2]) // the holder has left the queue
		b.awaitWaiters("x", 1)
		require.NoError(t, lock.Release(b.ctx))
		b.requireHeld(clients[turn%2], "x")
		lock = b.won(next)
	}
}

func TestHandOffsGoOnPastAFrozenMaster(t *testing.T) {
	b := busyBed(t, 5)
	var workers errgroup.Group
	require.NoError(t, b.Masters[0].Freeze())
	for range 8 {
		c := dial(t, b.Addrs())
		workers.Go(func() (err error) {
			// Far more than the bed's deadline allows if hand-offs wait for a heartbeat.
			for range 60 {
				err = errors.Join(err, c.Do(b.ctx, "x", func(context.Context, fencing.Token) error {
					time.Sleep(2 * time.Millisecond)
					return nil
				}, longLease))
			}
			return err
		})
	}
	require.NoError(t, workers.Wait())
	require.Greater(t, b.info(1, "commandstats", "cmdstat_publish:calls="), 100)
	require.NoError(t, b.Masters[0].Resume())
}

func TestAWaiterWakesWithoutAMessage(t *testing.T) {
	b := anyBed(t, 3)
	c := b.client()
	b.everywhere("SET", "lock:expires", "crashed", "PX", 300)
	b.cycle(c, "expires")

	b.everywhere("SET", "lock:deleted", "theirs")
	waiting := b.goAcquire(c, "deleted")
	b.awaitWaiters("deleted", 1)
	b.everywhere("DEL", "lock:deleted")
	b.won(waiting)
}

func TestWaitingWorksWithoutPubSub(t *testing.T) {
	b := realBed(t, 3)
	b.everywhere("ACL", "SETUSER", "tight", "on", ">pw", "~lock:*", "+@all", "-@dangerous", "-@pubsub", "+info")
	var urls []string
	for _, addr := range b.Addrs() {
		urls = append(urls, "redis://tight:pw@"+addr)
	}
	holder := b.acquire(dial(t, urls), "x", longLease)
	c := dial(t, urls)
	waiting := b.goAcquire(c, "x")
	b.awaitWaiters("x", 1)
	require.NoError(t, holder.Release(b.ctx))
	b.won(waiting)
	statuses, err := c.Status(b.ctx)
	require.NoError(t, err)
	require.Equal(t, redlock.Member, statuses[0].State)
}

func TestBlockedWaitersAreNearlySilent(t *testing.T) {
	b := realBed(t, 5)
	holder := b.acquireOnThree(b.client(), "x", longLease)
	c := b.client()
	var waiters errgroup.Group
	for range 50 {
		waiters.Go(func() error { return c.Do(b.ctx, "x", nothing) })
	}
	b.await("all are in line", func() bool { return c.Waiting() == 50 })
	// In a second, each of the two clients asks the master how it stands, and one
	// waiter of the fifty makes an attempt, which it must release on this free master.
	const callsASecond = 4
	b.await("two seconds pass with a few calls", func() bool {
		before := b.info(4, "commandstats", "cmdstat_evalsha:calls=")
		time.Sleep(2 * time.Second)
		return b.info(4, "commandstats", "cmdstat_evalsha:calls=")-before <= 2*callsASecond
	})
	require.NoError(t, holder.Release(b.ctx))
	require.NoError(t, waiters.Wait())
}

func TestWaitsOnManyNamesShareOneSubscriptionAndLeaveNone(t *testing.T) {
	b := realBed(t, 3)
	holder, c := b.client(), b.client()
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	var waiters errgroup.Group
	for i := range 100 {
		b.acquire(holder, strconv.Itoa(i), longLease)
		waiters.Go(func() error { return c.Do(ctx, strconv.Itoa(i), nothing) })
	}
	channels := func() []string { return b.raw[0].PubSubChannels(b.ctx, "*").Val() }
	b.await("all wait", func() bool {
		return b.raw[0].ZCard(b.ctx, "lock:__redfence__waiters").Val() == 100 && len(channels()) == 1
	})
	subscribers, err := b.raw[0].Do(b.ctx, "client", "list", "type", "pubsub").Text()
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(subscribers, "\n"))
	const perLane = 16 // to a master that seems distant, as one on a busy machine does
	require.Less(t, b.info(0, "clients", "connected_clients:"), 2*perLane+5)
	cancel()
	require.ErrorIs(t, waiters.Wait(), redlock.ErrHeld)
	require.NoError(t, holder.Close())
	b.awaitOnlyState()
	b.await("no subscription is left", func() bool { return len(channels()) == 0 })
}

func TestAWaiterThatGivesUpLeavesAtOnce(t *testing.T) {
	b := anyBed(t, 1)
	c := b.client()
	b.acquire(b.client(), "x", longLease)
	_, err := c.Acquire(b.ctx, "x", redlock.WithWait(time.Second))
	require.ErrorIs(t, err, redlock.ErrHeld)
	b.cycle(c, "behind it in the lane")
	info, err := c.Inspect(b.ctx, "x")
	require.NoError(t, err)
	require.Zero(t, info.Waiters)
}

func TestWaitersOutlastAnOutage(t *testing.T) {
	b := realBed(t, 3)
	holder := b.acquire(b.client(), "x", longLease)
	c, paths := b.linked()
	waiting := b.goAcquire(c, "x")
	b.awaitWaiters("x", 1)
	paths.each((*link.Link).Cut)
	b.everywhere("CLIENT", "KILL", "TYPE", "pubsub")
	b.everywhere("CLIENT", "KILL", "TYPE", "normal")
	require.NoError(t, holder.Release(b.ctx))
	time.Sleep(300 * time.Millisecond)
	paths.each((*link.Link).Heal)
	b.won(waiting)
}

func TestDeadWaitersDelayTheLivingOnceHoweverMany(t *testing.T) {
	b := realBed(t, 3)
	c, paths := b.linked()
	b.everywhere("SET", "lock:x", "a holder that is killed too")
	dying := b.goAcquire(c, "x")
	b.awaitWaiters("x", 1)
	living := b.raw[0].ZRangeWithScores(b.ctx, "lock:__redfence__waiters", 0, -1).Val()
	require.Len(t, living, 1)
	require.LessOrEqual(t, time.Until(time.UnixMilli(int64(living[0].Score))), 2500*time.Millisecond)
	paths.each((*link.Link).Cut)
	b.everywhere("EVAL", `for i = 1, 5000 do
		redis.call('ZADD', KEYS[1], i, string.format('%016d.1', i))
		redis.call('ZADD', KEYS[2], ARGV[1], string.format('%016d.1', i))
	end return 1`, 2, "lock:x__redfence__queue", "lock:__redfence__waiters", time.Now().Add(2500*time.Millisecond).UnixMilli())
	b.erase("x")
	b.acquire(b.client(), "x", longLease)
	require.NoError(t, c.Close())
	require.ErrorIs(t, (<-dying).err, redlock.ErrClosed)
}

func TestAWaiterWithoutAQuorumDoesNotBlockOneThatHasIt(t *testing.T) {
	b := realBed(t, 3)
	holder := b.acquire(b.client(), "x", longLease)
	cutOff, cutOffLinks := b.linked()
	rival, rivalLinks := b.linked()
	stranded := b.goAcquire(cutOff, "x")
	b.awaitWaiters("x", 1)
	cutOffLinks[1:].each((*link.Link).Sever)
	rivalLinks[2].Sever()
	require.NoError(t, holder.Release(b.ctx))

	lock := b.acquire(rival, "x", longLease)
	require.Empty(t, stranded, "the rival won only when the other gave up")
	cutOffLinks.each((*link.Link).Heal)
	rivalLinks[2].Heal()
	b.awaitWaiters("x", 1)
	require.NoError(t, lock.Release(b.ctx))
	b.won(stranded)
}
