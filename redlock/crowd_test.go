package redlock_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

// counted is a client, and the number of commands that it has sent on the user's connections.
func (b *bed) counted() (*redlock.Client, *atomic.Int64) {
	var calls atomic.Int64
	count := beforeEach(func(redis.Cmder) error { calls.Add(1); return nil })
	return clientOf(b.t, b.connect(b.Addrs(), count)), &calls
}

func growthOver(d time.Duration, number *atomic.Int64) int64 {
	before := number.Load()
	time.Sleep(d)
	return number.Load() - before
}

// arrive starts callers who wait for x, a millisecond apart.
func (b *bed) arrive(c *redlock.Client, callers int, opts ...redlock.LockOption) (all []<-chan outcome) {
	for range callers {
		all = append(all, b.goAcquire(c, "x", opts...))
		time.Sleep(time.Millisecond)
	}
	return all
}

func (b *bed) allWon(waiting []<-chan outcome) (locks []*redlock.Lock) {
	for _, done := range waiting {
		locks = append(locks, b.won(done))
	}
	return locks
}

func TestACrowdOfWaitingReadersCostsWhatOneDoes(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		writer := b.acquire(b.client(), "x", longLease)
		c, calls := b.counted()
		readers := b.arrive(c, 300, asReader)
		const callsASecond = 2 // the heartbeats of the lane and of the place
		require.LessOrEqual(t, growthOver(5*time.Second, calls), int64(5*callsASecond))
		b.awaitQueue("x", "shared", 1)

		freed := time.Now()
		b.free(writer)
		b.allWon(readers)
		require.Less(t, time.Since(freed), 10*time.Millisecond)
	})
}

func TestReadersWhoShareAPlaceKeepTheirOrderAmongWriters(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		holder, c := b.acquire(b.client(), "x", longLease), b.client()
		var readers, writers [3][]<-chan outcome
		for i := range readers {
			readers[i] = b.arrive(c, 20, asReader)
			writers[i] = b.arrive(b.client(), 1)
		}
		for i := range readers {
			b.free(holder)
			reading := b.allWon(readers[i])
			time.Sleep(1500 * time.Millisecond)
			require.Empty(t, writers[i][0])
			for _, later := range readers[i+1:] {
				for _, reader := range later {
					require.Empty(t, reader, "it passed a writer that came before it")
				}
			}
			b.free(reading...)
			holder = b.won(writers[i][0])
		}
	})
}

func TestAReaderDoesNotInheritTheRankOfOneThatGaveUp(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		holder, c := b.acquire(b.client(), "x", longLease), b.client()
		go func() { _ = c.Do(b.ctx, "x", nothing, asReader, redlock.WithWait(time.Second)) }()
		time.Sleep(10 * time.Millisecond)
		writer := b.arrive(b.client(), 1)
		reader := b.arrive(c, 1, asReader)
		time.Sleep(2 * time.Second)
		b.free(holder)
		writing := b.won(writer[0])
		require.Empty(t, reader[0])
		b.free(writing)
		b.won(reader[0])
	})
}

func TestWaitersTakeTurnsToAskThroughAPause(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		c, calls := b.counted()
		b.cycle(c, "x", redlock.WithTTL(15*time.Second))
		require.NoError(t, b.Masters[0].Restart(false))
		time.Sleep(2 * time.Second)

		var waiting []<-chan outcome
		before := calls.Load()
		for i := range 200 {
			waiting = append(waiting, b.goAcquire(c, strconv.Itoa(i)))
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(3 * time.Second)
		require.Less(t, calls.Load()-before, int64(5*10), "calls in five seconds")

		_, err := c.Acquire(b.ctx, "impatient", redlock.WithWait(10*time.Millisecond))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, redlock.ErrNoQuorum)
		require.ErrorContains(t, err, "catching up")

		standing := func() string { return b.raw[0].HGet(b.ctx, stateKey, "standing").Val() }
		require.Equal(t, "marked", standing())
		b.await("the pause is over", func() bool { return standing() == "member" })
		over := time.Now()
		b.allWon(waiting)
		require.Less(t, time.Since(over), time.Millisecond, "they did not go on at once")
	})
}
