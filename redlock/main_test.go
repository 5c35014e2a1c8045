package redlock_test

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/address"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

const (
	// patience bounds every wait for something that must happen. Leases that
	// must not end are longer, so that waiting one out cannot pass a test.
	patience = 20 * time.Second
	stateKey = "lock:__redfence__state"
)

var (
	longLease  = redlock.WithTTL(time.Hour)
	fixed      = redlock.WithoutRenewal()
	newServers = bedtest.NewServers[redlock.Option]()
)

// parallelTests is more than the cores, since most tests wait.
var parallelTests = 12

func TestMain(m *testing.M) {
	logging.Disable()
	slog.SetDefault(slog.New(slog.NewTextHandler(&defaultLog, nil)))
	bedtest.Overlap(parallelTests)
	goleak.VerifyTestMain(m)
}

// bed is a group of masters, and direct access to them.
type bed struct {
	*testbed.Group
	t   *testing.T
	ctx context.Context
	raw []redis.UniversalClient
	// flushLease is the lease of flush, which a Recover waits out.
	flushLease redlock.LockOption
}

func bedOf(t *testing.T, group *testbed.Group) *bed {
	ctx, cancel := context.WithTimeout(context.Background(), 4*patience)
	t.Cleanup(cancel)
	return &bed{Group: group, t: t, ctx: ctx, raw: bedtest.Clients(t, group), flushLease: longLease}
}

// realBed is n real masters that are all members.
func realBed(t *testing.T, n int) *bed {
	t.Parallel()
	return bedOf(t, bedtest.Real(t, n)).founded()
}

// anyBed is like realBed, for tests that the embedded server can run too.
func anyBed(t *testing.T, n int) *bed {
	t.Parallel()
	return bedOf(t, bedtest.Any(t, n)).founded()
}

// virtualBed is n embedded masters that no client has used, for a test under bedtest.InVirtualTime.
func virtualBed(t *testing.T, n int) *bed { return bedOf(t, bedtest.Virtual(t, n)) }

// busyTest is held by the one test at a time that may keep the CPU busy. Several such tests at
// once leave hundreds of goroutines waiting for their turn. On a machine that has other work,
// each round trip of every test then takes a good part of the time that a round may take.
var busyTest sync.Mutex

// keepsBusy is t.Parallel for a test that keeps the CPU busy.
func keepsBusy(t *testing.T) {
	t.Parallel()
	busyTest.Lock()
	t.Cleanup(busyTest.Unlock)
}

// busyBed is like realBed, for a test that keeps the CPU busy.
func busyBed(t *testing.T, n int) *bed {
	keepsBusy(t)
	return bedOf(t, bedtest.Real(t, n)).founded()
}

func (b *bed) founded() *bed {
	c := b.client(newServers)
	require.NoError(b.t, c.Repair(b.ctx))
	require.NoError(b.t, c.Close())
	return b
}

// client is on go-redis clients with default options.
func (b *bed) client(opts ...redlock.Option) *redlock.Client {
	return clientOf(b.t, bedtest.Clients(b.t, b.Group), opts...)
}

func clientOf(t *testing.T, masters []redis.UniversalClient, opts ...redlock.Option) *redlock.Client {
	c, err := redlock.New(masters, opts...)
	require.NoError(t, err)
	mastersOf.Store(c, masters)
	// Kept to the end, the clients of all tests would be a large heap for the last ones to collect.
	t.Cleanup(func() { mastersOf.Delete(c) })
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

// mastersOf has the go-redis clients of each client that clientOf has made.
var mastersOf sync.Map

// idle is the condition that every master has answered the last call of c.
func idle(c *redlock.Client) func() bool {
	masters, _ := mastersOf.Load(c)
	inUse := func(master redis.UniversalClient) bool {
		stats := master.PoolStats()
		return stats.IdleConns != stats.TotalConns
	}
	return func() bool {
		// A lane that has more to send is between two calls only for a moment.
		for range 3 {
			time.Sleep(2 * time.Millisecond)
			if slices.ContainsFunc(masters.([]redis.UniversalClient), inUse) {
				return false
			}
		}
		return true
	}
}

func dial(t *testing.T, addrs []string, opts ...redlock.Option) *redlock.Client {
	c, err := redlock.Dial(t.Context(), addrs, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

type links []*link.Link

func (ls links) each(do func(*link.Link)) {
	for _, l := range ls {
		do(l)
	}
}

func (ls links) sent() (total int64) {
	for _, l := range ls {
		sent, _ := l.Bytes()
		total += sent
	}
	return total
}

// linked is a connected client whose paths to the masters the test can break.
func (b *bed) linked() (*redlock.Client, links) {
	ls := b.linksTo(b.Addrs()...)
	var masters []redis.UniversalClient
	for _, addr := range ls.addrs() {
		_, master, err := address.Open(addr)
		require.NoError(b.t, err)
		masters = append(masters, closing(b.t, master))
	}
	c := clientOf(b.t, masters)
	b.flush(c)
	return c, ls
}

// flush returns once every master has run, and answered, what c sent before.
func (b *bed) flush(c *redlock.Client) {
	lock := b.acquire(c, "flush", b.flushLease)
	b.awaitCopies("flush", len(b.raw))
	require.NoError(b.t, lock.Release(b.ctx))
	b.awaitCopies("flush", 0)
	// A reply still on its way would meet the fault that a test means for the next call.
	b.await("every reply has arrived", idle(c))
}

func (b *bed) acquire(c *redlock.Client, name string, opts ...redlock.LockOption) *redlock.Lock {
	b.t.Helper()
	lock, err := c.Acquire(b.ctx, name, append(opts, redlock.WithWait(patience))...)
	require.NoError(b.t, err)
	return lock
}

// cycle takes and frees name, and returns the token.
func (b *bed) cycle(c *redlock.Client, name string, opts ...redlock.LockOption) fencing.Token {
	b.t.Helper()
	lock := b.acquire(c, name, opts...)
	require.NoError(b.t, lock.Release(b.ctx))
	return lock.Token()
}

// acquireOnThree takes name on masters 0 to 2 of five, and leaves it free on the others.
func (b *bed) acquireOnThree(c *redlock.Client, name string, opts ...redlock.LockOption) *redlock.Lock {
	for _, raw := range b.raw[3:] {
		require.NoError(b.t, raw.Set(b.ctx, "lock:"+name, "squatter", 0).Err())
	}
	lock := b.acquire(c, name, opts...)
	b.flush(c)
	for _, raw := range b.raw[3:] {
		require.NoError(b.t, raw.Del(b.ctx, "lock:"+name).Err())
	}
	require.Equal(b.t, 3, b.copies(name))
	return lock
}

func (b *bed) everywhere(args ...any) {
	b.t.Helper()
	for _, raw := range b.raw {
		require.NoError(b.t, raw.Do(b.ctx, args...).Err())
	}
}

// erase makes every master forget who holds name. Deleting the key alone would pass for an eviction.
func (b *bed) erase(name string) {
	b.t.Helper()
	b.everywhere("EVAL", "redis.call('HDEL', KEYS[1], 'entry:' .. KEYS[2]) return redis.call('DEL', KEYS[2], KEYS[3])",
		3, stateKey, "lock:"+name, "lock:"+name+"__redfence__holders")
}

// plant gives name to a holder that has no client.
func (b *bed) plant(name, holder string, lease time.Duration) {
	b.t.Helper()
	b.everywhere("EVAL", "redis.call('HSET', KEYS[1], 'entry:' .. KEYS[2], ARGV[1] .. ' 1 ' .. ARGV[2]) return redis.call('SET', KEYS[2], ARGV[2], 'PX', ARGV[3])",
		2, stateKey, "lock:"+name, time.Now().Add(lease).UnixMilli(), holder, lease.Milliseconds())
}

// forcedNotes is in the name of each note of a forced release.
const forcedNotes = "__redfence__forced:"

// entries returns the fields of a master's ledger that have text in their names.
func (b *bed) entries(raw redis.UniversalClient, text string) []string {
	b.t.Helper()
	fields, err := raw.HKeys(b.ctx, stateKey).Result()
	require.NoError(b.t, err)
	return slices.DeleteFunc(fields, func(field string) bool { return !strings.HasPrefix(field, "entry:") || !strings.Contains(field, text) })
}

func (b *bed) copies(name string) (count int) {
	for _, raw := range b.raw {
		count += int(raw.Exists(b.ctx, "lock:"+name).Val())
	}
	return count
}

func (b *bed) await(what string, condition func() bool) {
	b.t.Helper()
	pause := 2 * time.Millisecond
	if b.network().Network != nil {
		pause = 50 * time.Millisecond // In virtual time only the looks cost anything.
	}
	for limit := time.Now().Add(patience); !condition(); time.Sleep(pause) {
		require.True(b.t, time.Now().Before(limit), "gave up waiting until %s", what)
	}
}

func (b *bed) awaitCopies(name string, want int) {
	b.t.Helper()
	b.await(name+" is on "+strconv.Itoa(want)+" masters", func() bool { return b.copies(name) == want })
}

func (b *bed) awaitOnlyState() {
	b.t.Helper()
	for _, raw := range b.raw {
		b.await("only the state is left", func() bool { return raw.DBSize(b.ctx).Val() == 1 })
	}
}

func (b *bed) awaitWaiters(name string, want int) {
	b.t.Helper()
	for _, raw := range b.raw {
		b.await("the waiters are queued", func() bool {
			return raw.ZCard(b.ctx, "lock:"+name+"__redfence__queue").Val() == int64(want)
		})
	}
}

func (b *bed) awaitEnd(ctx context.Context) error {
	b.t.Helper()
	select {
	case <-ctx.Done():
	case <-time.After(patience):
		require.Fail(b.t, "the context did not end")
	}
	return context.Cause(ctx)
}

// info returns a number from a master's INFO, or 0 if it has no such line.
func (b *bed) info(master int, section, linePrefix string) int {
	text, err := b.raw[master].Info(b.ctx, section).Result()
	require.NoError(b.t, err)
	_, rest, found := strings.Cut(text, linePrefix)
	if !found {
		return 0
	}
	number, err := strconv.Atoi(rest[:strings.IndexAny(rest, ",\r")])
	require.NoError(b.t, err)
	return number
}

type outcome struct {
	lock *redlock.Lock
	err  error
}

func (b *bed) goAcquire(c *redlock.Client, name string, opts ...redlock.LockOption) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		lock, err := c.Acquire(b.ctx, name, append(opts, redlock.WithWait(patience))...)
		done <- outcome{lock, err}
	}()
	return done
}

func (b *bed) won(done <-chan outcome) *redlock.Lock {
	b.t.Helper()
	out := <-done
	require.NoError(b.t, out.err)
	return out.lock
}

func (b *bed) requireHeld(c *redlock.Client, name string) {
	b.t.Helper()
	_, err := c.TryAcquire(b.ctx, name)
	require.ErrorIs(b.t, err, redlock.ErrHeld)
}

func nothing(context.Context, fencing.Token) error { return nil }
