package redlock

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// yesMaster agrees to every request while it is up. It needs no network, so
// that the watchdog's timing can be tested on synctest's clock.
type yesMaster struct {
	redis.UniversalClient
	latency atomic.Int64 // a time.Duration

	mu    sync.Mutex
	down  bool
	calls []time.Time // that succeeded and had a request in them
}

func (m *yesMaster) Process(_ context.Context, cmd redis.Cmder) error {
	if cmd.Name() == "info" {
		return nil
	}
	time.Sleep(time.Duration(m.latency.Load()))
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.down {
		return errors.New("connection refused")
	}
	requests := cmd.Args()[2].(int) - 1 // The first key is the state.
	if requests > 0 {
		m.calls = append(m.calls, time.Now())
	}
	cmd.(interface{ SetVal(any) }).SetVal(append([]any{"run member 1 0 nonce ", ""}, slices.Repeat([]any{int64(1)}, requests)...))
	return nil
}

func (m *yesMaster) setDown(down bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.down = down
}

func (m *yesMaster) callTimes() []time.Time {
	synctest.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.calls)
}

func onFakeClock(t *testing.T, test func(t *testing.T, c *Client, m *yesMaster)) {
	synctest.Test(t, func(t *testing.T) {
		m := &yesMaster{UniversalClient: redis.NewClient(&redis.Options{Addr: "127.0.0.1:1"})} // which is never dialled
		defer m.Close()
		c, err := New([]redis.UniversalClient{m}, WithoutMembership())
		require.NoError(t, err)
		defer func() { require.NoError(t, c.Close()) }()
		test(t, c, m)
	})
}

func mustAcquire(t *testing.T, c *Client, name string, opts ...LockOption) *Lock {
	lock, err := c.Acquire(t.Context(), name, opts...)
	require.NoError(t, err)
	return lock
}

const (
	defaultValidity = 30*time.Second - 302*time.Millisecond
	timerSlack      = time.Millisecond
)

func TestTheDefaultLeaseIsRenewedEveryThirdOfIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Client, m *yesMaster) {
		lock := mustAcquire(t, c, "x")
		require.Equal(t, defaultValidity, lock.Validity())
		time.Sleep(time.Hour)
		require.NoError(t, lock.Context().Err())
		calls := m.callTimes()
		require.Greater(t, len(calls), 360)
		for i := range calls[1:] {
			require.InDelta(t, 9.75, calls[i+1].Sub(calls[i]).Seconds(), 0.25)
		}
		require.NoError(t, lock.Release(t.Context()))
		released := len(m.callTimes())
		time.Sleep(time.Hour)
		require.Len(t, m.callTimes(), released)
	})
}

func TestRenewalIsRetriedUntilTheDeadline(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Client, m *yesMaster) {
		lock := mustAcquire(t, c, "x")
		m.setDown(true)
		time.Sleep(28 * time.Second)
		m.setDown(false)
		time.Sleep(time.Minute)
		require.NoError(t, lock.Context().Err())

		m.setDown(true)
		deadline := time.Now().Add(lock.Validity())
		<-lock.Context().Done()
		require.WithinRange(t, time.Now(), deadline.Add(-timerSlack), deadline)
		require.ErrorIs(t, context.Cause(lock.Context()), ErrLost)
		require.ErrorContains(t, context.Cause(lock.Context()), "connection refused")
	})
}

func TestAFixedLeaseAndAHoldLimitEndOnTime(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Client, _ *yesMaster) {
		start := time.Now()
		limited, fixed := mustAcquire(t, c, "x", WithMaxHold(time.Hour)), mustAcquire(t, c, "y", WithoutRenewal())
		<-fixed.Context().Done()
		require.Equal(t, defaultValidity-timerSlack, time.Since(start))
		require.NoError(t, limited.Extend(t.Context(), 2*time.Hour))
		<-limited.Context().Done()
		require.Equal(t, time.Hour-timerSlack, time.Since(start))
		require.ErrorContains(t, limited.Release(t.Context()), "hold limit")
	})
}

func TestManyLocksShareGoroutinesAndCalls(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Client, m *yesMaster) {
		goroutines := runtime.NumGoroutine()
		var locks []*Lock
		for i := range 2000 {
			locks = append(locks, mustAcquire(t, c, strconv.Itoa(i)))
			require.NoError(t, locks[i].Context().Err())
			time.Sleep(time.Millisecond)
		}
		require.Less(t, runtime.NumGoroutine(), goroutines+100)
		acquired := len(m.callTimes())
		time.Sleep(time.Minute)
		require.Less(t, len(m.callTimes())-acquired, 100, "for 12,000 renewals")
		require.NoError(t, ReleaseAll(t.Context(), locks...))
	})
}

func TestAReleaseThatOvertakesItsRenewalDoesNotDelayOthers(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Client, m *yesMaster) {
		bystander := mustAcquire(t, c, "bystander", WithTTL(2*time.Second))
		released := mustAcquire(t, c, "released", WithTTL(3*time.Second)) // due just before 1 s
		time.Sleep(900 * time.Millisecond)
		m.latency.Store(int64(200 * time.Millisecond))
		go func() { _, _ = c.TryAcquire(t.Context(), "keeps the lane busy") }()
		time.Sleep(150 * time.Millisecond)
		m.latency.Store(0)
		require.NoError(t, released.Release(t.Context()))
		time.Sleep(time.Minute)
		require.NoError(t, context.Cause(bystander.Context()))
	})
}

func TestALongLeaseLastsByHeartbeatsAndEndsAfterAMinuteOfSilence(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Client, m *yesMaster) {
		lock := mustAcquire(t, c, "x", WithTTL(time.Hour), WithoutRenewal())
		time.Sleep(10 * time.Minute)
		m.setDown(true)
		time.Sleep(55 * time.Second)
		m.setDown(false)
		time.Sleep(5 * time.Minute)
		require.NoError(t, lock.Context().Err())

		m.setDown(true)
		silent := time.Now()
		<-lock.Context().Done()
		require.InDelta(t, 59, time.Since(silent).Seconds(), 1)
		require.ErrorContains(t, context.Cause(lock.Context()), "no majority of the masters has answered for 1m0s")
	})
}

func TestHeartbeatsSpareALongLeaseItsRenewals(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Client, m *yesMaster) {
		lock := mustAcquire(t, c, "x", WithTTL(time.Hour))
		time.Sleep(15 * time.Minute)
		require.NoError(t, lock.Context().Err())
		require.Len(t, m.callTimes(), 1)
	})
}
