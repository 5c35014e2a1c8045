package worker

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

var (
	//go:embed naive_acquire.lua
	naiveAcquire string
	//go:embed naive_release.lua
	naiveRelease string
	//go:embed naive_count.lua
	naiveCount string
)

const (
	naivePrefix   = "naive:"
	naiveRetry    = 50 * time.Millisecond
	naivePatience = time.Minute
	forever       = 24 * time.Hour
)

// naive is the lock that the controls use: Redlock as it is usually written,
// or on one master the plain SET NX lock. It never renews.
type naive struct {
	*worker
	masters []*redis.Client
}

func newNaive(ctx context.Context, w *worker, addrs []string) naive {
	n := naive{worker: w}
	for _, addr := range addrs {
		client := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, DialerRetries: 1, ReadTimeout: naivePatience})
		client.Ping(ctx) // connects, so that a fault meets the lock's traffic and not a handshake
		n.masters = append(n.masters, client)
	}
	return n
}

func (n naive) acquire(ctx context.Context, order Order) (held, error) {
	if len(order.Names) != 1 {
		return nil, errors.New("a naive lock takes one name at a time")
	}
	for {
		lock := n.attempt(ctx, order)
		if lock != nil {
			return lock, nil
		}
		if order.Verb == Try {
			return nil, redlock.ErrHeld
		}
		time.Sleep(mathrand.N(naiveRetry))
	}
}

func (n naive) attempt(ctx context.Context, order Order) *naiveLock {
	key, ttl, script := naivePrefix+order.Names[0], order.TTL, naiveAcquire
	if n.Lock == CountOnEach {
		script = naiveCount
	}
	lock, start, expiry := &naiveLock{locker: n, key: key, id: rand.Text() + " " + n.label()}, time.Now(), ttl
	if n.Lock == NoExpiry {
		ttl, expiry = forever, 0
	}
	counters := n.onAll(func(c *redis.Client) *redis.Cmd {
		return c.Eval(ctx, script, []string{key, key + ":counter"}, lock.id, expiry.Milliseconds(), order.Limit)
	})
	if n.Lock == NoClockCheck {
		start = time.Now()
	}
	lock.deadline = start.Add(ttl - ttl/100)
	if len(counters) <= len(n.masters)/2 || lock.Validity() == 0 {
		_ = lock.Release(ctx) // it never fails
		return nil
	}
	lock.token = fencing.Token(slices.Max(counters))
	return lock
}

// onAll makes a call on every master at once, and returns the positive replies.
func (n naive) onAll(call func(*redis.Client) *redis.Cmd) []int64 {
	replies := make([]int64, len(n.masters))
	var calls sync.WaitGroup
	for i, master := range n.masters {
		calls.Go(func() { replies[i], _ = call(master).Int64() })
	}
	calls.Wait()
	return slices.DeleteFunc(replies, func(reply int64) bool { return reply <= 0 })
}

type naiveLock struct {
	locker   naive
	key, id  string
	token    fencing.Token
	deadline time.Time
}

func (l *naiveLock) Token(string) fencing.Token { return l.token }
func (l *naiveLock) Validity() time.Duration    { return max(0, time.Until(l.deadline)) }

// Slot gives each worker a resource of its own, since a count has no slots.
func (l *naiveLock) Slot(string) int {
	if l.locker.Lock == CountOnEach {
		return int(l.locker.Serial)
	}
	return 0
}

func (l *naiveLock) Release(ctx context.Context) error {
	l.locker.onAll(func(c *redis.Client) *redis.Cmd {
		if l.locker.Lock == CountOnEach {
			return c.Do(ctx, "SREM", l.key, l.id)
		}
		return c.Eval(ctx, naiveRelease, []string{l.key}, l.id)
	})
	return nil
}
