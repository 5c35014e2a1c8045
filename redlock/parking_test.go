package redlock_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

const (
	farRoundTrip = 20 * time.Millisecond
	// settled is long enough for a far caller to be in line and to have parked, and well short of a heartbeat.
	settled = 300 * time.Millisecond
)

// far is a client whose masters are a round trip of farRoundTrip away.
func (b *bed) far() (*redlock.Client, links) {
	c, paths := b.breakable()
	paths.each(func(l *link.Link) { l.Delay(farRoundTrip / 2) })
	b.cycle(c, "warm")
	return c, paths
}

// handOff passes x from one client to the other, which has waited so long. It returns the time from the release.
func (b *bed) handOff(from, to *redlock.Client, waited time.Duration) time.Duration {
	held := b.acquire(from, "x", longLease)
	waiting := b.goAcquire(to, "x")
	time.Sleep(waited)
	released := make(chan error, 1)
	start := time.Now()
	go func() { released <- held.Release(b.ctx) }()
	lock := b.won(waiting)
	took := time.Since(start)
	require.NoError(b.t, <-released)
	require.Greater(b.t, lock.Token(), held.Token())
	b.free(lock)
	time.Sleep(2 * farRoundTrip) // the last master has had the release too
	return took
}

// wonByEither returns the lock of the caller that gets it first, and the caller that still waits.
func (b *bed) wonByEither(one, other <-chan outcome) (*redlock.Lock, <-chan outcome) {
	var first outcome
	select {
	case first = <-one:
	case first = <-other:
		other = one
	}
	require.NoError(b.t, first.err)
	return first.lock, other
}

func TestAHotNameChangesHandsInOneRoundTrip(t *testing.T) {
	for _, masters := range []int{1, 3} {
		bedtest.InVirtualTime(t, func(t *testing.T) {
			b := virtualBed(t, masters).founded()
			holder, _ := b.far()
			c, _ := b.far()
			require.GreaterOrEqual(t, b.handOff(holder, c, settled), 2*farRoundTrip, "the name is not hot yet")
			for _, waited := range []time.Duration{settled, settled, 3*time.Second + settled} {
				// Unlike Redis, the embedded server writes the replies of the pop and the script
				// apart, and a link delays one after the other. That adds half a round trip.
				require.LessOrEqual(t, b.handOff(holder, c, waited), farRoundTrip*3/2)
			}
			require.GreaterOrEqual(t, b.handOff(holder, c, 15*time.Second), 2*farRoundTrip, "the name has cooled")
			b.awaitOnlyState()
		})
	}
}

func TestAParkedCallerGetsMostOfItsLeaseCountedFromTheSend(t *testing.T) {
	for _, ttl := range []time.Duration{500 * time.Millisecond, 2 * time.Second, time.Minute} {
		bedtest.InVirtualTime(t, func(t *testing.T) {
			b := virtualBed(t, 1).founded()
			holder, c := b.client(), b.client()
			b.handOff(holder, c, settled)
			held := b.acquire(holder, "x", longLease)
			waiting := b.goAcquire(c, "x", redlock.WithTTL(ttl), fixed)
			time.Sleep(950 * time.Millisecond)
			b.free(held)
			lock, won := b.won(waiting), time.Now()
			<-lock.Context().Done()
			require.Greater(t, time.Since(won), ttl*85/100)
			if ttl == time.Minute {
				require.Less(t, time.Since(won), ttl*99/100-900*time.Millisecond)
			}
		})
	}
}

func TestAParkedCallerThatLeavesTakesNothingWithIt(t *testing.T) {
	for _, closes := range []bool{false, true} {
		bedtest.InVirtualTime(t, func(t *testing.T) {
			b := virtualBed(t, 3).founded()
			holder, c := b.client(), b.client()
			b.handOff(holder, c, settled)
			held := b.acquire(holder, "x", longLease)
			ctx, cancel := context.WithCancel(b.ctx)
			defer cancel()
			left := make(chan error, 1)
			go func() { left <- c.Do(ctx, "x", nothing, longLease) }()
			time.Sleep(settled)
			start := time.Now()
			if closes {
				require.NoError(t, c.Close())
				require.ErrorIs(t, <-left, redlock.ErrClosed)
			} else {
				cancel()
				require.ErrorIs(t, <-left, redlock.ErrHeld)
			}
			require.Less(t, time.Since(start), 10*time.Millisecond)
			b.free(held)
			time.Sleep(3 * time.Second)
			require.Zero(t, b.copies("x"))
			b.awaitOnlyState()
		})
	}
}

func TestAParkedGrantOfADoubtedPrimaryDoesNotCount(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		holder, c := b.client(), b.client()
		b.handOff(holder, c, settled)
		held := b.acquire(holder, "x", longLease)
		waiting := b.goAcquire(c, "x")
		time.Sleep(settled)
		b.everywhere("HSET", stateKey, "replicas", 1) // so it lacks one
		b.free(held)
		require.Equal(t, held.Token()+2, b.won(waiting).Token(), "the first grant came on an old connection")
	})
}

// blocked is how many connections wait in a pop on master 0.
func (b *bed) blocked() int { return b.info(0, "clients", "blocked_clients:") }

func TestParkingTakesAFewConnectionsOfItsOwn(t *testing.T) {
	b := realBed(t, 1)
	holder, c := b.client(), b.client()
	var held []*redlock.Lock
	var waiting []<-chan outcome
	for turn := range 2 {
		held, waiting = nil, nil
		for i := range 12 {
			held = append(held, b.acquire(holder, strconv.Itoa(i), longLease))
			waiting = append(waiting, b.goAcquire(c, strconv.Itoa(i)))
			b.awaitWaiters(strconv.Itoa(i), 1)
		}
		b.await("as many are parked as may be", func() bool { return b.blocked() == 4*turn })
		b.await("the user's pool is idle", idle(c))
		require.LessOrEqual(t, b.blocked(), 4*turn)
		b.free(held...)
		b.free(b.allWon(waiting)...)
	}
	b.awaitOnlyState()
}

// The second caller parks for as long as the name is hot, so its last pop ends about ten seconds after the first has won.
func TestAReleaseThatCrossesTheLastParkedAttemptOfItsOwnClientWakesIt(t *testing.T) {
	for hold := 10200 * time.Millisecond; hold < 10500*time.Millisecond; hold += farRoundTrip / 2 {
		bedtest.InVirtualTime(t, func(t *testing.T) {
			b := virtualBed(t, 1).founded()
			other := b.client()
			c, _ := b.far()
			held := b.acquire(other, "x", longLease)
			first := b.goAcquire(c, "x", longLease)
			time.Sleep(settled)
			second := b.goAcquire(c, "x", longLease)
			time.Sleep(settled)
			b.free(held)
			held = b.won(first)
			time.Sleep(hold)
			start := time.Now()
			b.free(held)
			b.won(second)
			require.Less(t, time.Since(start), settled, "after a hold of %v", hold)
		})
	}
}

// Two clients that ask at one instant get one ticket. With a slow master, the first then parks under a later one.
func TestAParkedAttemptThatFallsBehindAnotherWaiterWakesThat(t *testing.T) {
	for waited := 1200 * time.Millisecond; waited < 3*time.Second; waited += settled {
		bedtest.InVirtualTime(t, func(t *testing.T) {
			b := virtualBed(t, 3).founded()
			holder := b.client()
			var rivals [2]*redlock.Client
			for i := range rivals {
				var paths links
				rivals[i], paths = b.far()
				paths[2].Delay(farRoundTrip)
				b.handOff(holder, rivals[i], settled)
			}
			time.Sleep(3 * time.Second)
			held := b.acquire(holder, "x", longLease)
			one, other := b.goAcquire(rivals[0], "x"), b.goAcquire(rivals[1], "x")
			time.Sleep(waited)
			start := time.Now()
			b.free(held)
			first, other := b.wonByEither(one, other)
			require.Less(t, time.Since(start), settled, "after a wait of %v", waited)
			b.free(first)
			b.won(other)
		})
	}
}

func TestAMasterThatMayNotPushTellsAClientOfItsOwnRelease(t *testing.T) {
	b := realBed(t, 1)
	b.everywhere("ACL", "SETUSER", "default", "-rpush")
	other, c := b.client(), b.client()
	held := b.acquire(other, "x", longLease)
	first, second := b.goAcquire(c, "x", longLease), b.goAcquire(c, "x", longLease)
	time.Sleep(settled)
	b.free(held)
	won, second := b.wonByEither(first, second)
	b.await("the next caller parks", func() bool { return b.blocked() == 1 })

	wakeUps := b.raw[0].PSubscribe(b.ctx, "lock:__redfence__wake:*")
	defer wakeUps.Close()
	_, err := wakeUps.Receive(b.ctx)
	require.NoError(t, err)
	b.free(won)
	b.won(second)
	_, err = wakeUps.ReceiveTimeout(b.ctx, 5*time.Second)
	require.NoError(t, err)
}

func TestWaitingWorksWithoutTheRightToPark(t *testing.T) {
	for _, denied := range []string{"-blpop", "-rpush"} {
		t.Run(denied, func(t *testing.T) {
			b := realBed(t, 1)
			b.everywhere("ACL", "SETUSER", "default", denied)
			holder, c := b.client(), b.client()
			b.handOff(holder, c, settled)
			b.handOff(holder, c, settled)
			b.await("no pop is left", func() bool { return b.blocked() == 0 })
			held := b.acquire(holder, "x", longLease)
			waiting := b.goAcquire(c, "x")
			time.Sleep(settled)
			require.Zero(t, b.blocked(), "it has not learnt that parking is of no use")
			b.free(held)
			b.won(waiting)
		})
	}
}

func TestAWaiterGoesOnUnderALaterTicketIfAParkedReplyIsLost(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 1).founded()
		holder := b.client()
		c, paths := b.breakable()
		b.handOff(holder, c, settled)
		held := b.acquire(holder, "x", longLease)
		waiting := b.goAcquire(c, "x")
		time.Sleep(settled)
		ticket := func() float64 {
			return b.raw[0].ZRangeWithScores(b.ctx, "lock:x__redfence__queue", 0, 0).Val()[0].Score
		}
		parkedUnder := ticket()
		paths.each((*link.Link).Sever)
		paths.each((*link.Link).Heal)
		time.Sleep(settled)
		require.Greater(t, ticket(), parkedUnder)
		b.free(held)
		b.won(waiting)
	})
}
