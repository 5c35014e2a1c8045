package redlock_test

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

// briefTTL is short enough for a test to wait it out, and long enough to be
// renewed on a busy machine.
const briefTTL = 4 * time.Second

var briefLease = redlock.WithTTL(briefTTL)

// blankBed is n real masters that no client has used.
func blankBed(t *testing.T, n int, args ...string) *bed {
	t.Parallel()
	return bedOf(t, bedtest.Real(t, n, args...))
}

// part is a bed of some of the masters.
func (b *bed) part(masters ...int) *bed {
	group := &testbed.Group{Backend: b.Backend, Network: b.Network}
	for _, i := range masters {
		group.Masters = append(group.Masters, b.Masters[i])
	}
	return bedOf(b.t, group)
}

// network is the group whose network the bed uses. A bed of Clusters or Sentinels has no masters of its own.
func (b *bed) network() *testbed.Group { return cmp.Or(b.Group, &testbed.Group{}) }

func (b *bed) linkTo(addr string) *link.Link { return bedtest.Link(b.t, b.network(), addr) }

func (b *bed) linksTo(addrs ...string) (ls links) {
	for _, addr := range addrs {
		ls = append(ls, b.linkTo(addr))
	}
	return ls
}

func (ls links) addrs() (addrs []string) {
	for _, l := range ls {
		addrs = append(addrs, l.Addr())
	}
	return addrs
}

// connect returns go-redis clients with default options.
func (b *bed) connect(addrs []string, hooks ...redis.Hook) (masters []redis.UniversalClient) {
	for _, addr := range addrs {
		master := bedtest.Connect(b.t, b.network(), addr)
		for _, hook := range hooks {
			master.AddHook(hook)
		}
		masters = append(masters, master)
	}
	return masters
}

// clientAt is like client, for a list of other addresses.
func (b *bed) clientAt(addrs []string, opts ...redlock.Option) *redlock.Client {
	return clientOf(b.t, b.connect(addrs), opts...)
}

// breakable is like linked, but has sent nothing and leaves no lease for a Recover to wait out.
func (b *bed) breakable(opts ...redlock.Option) (*redlock.Client, links) {
	paths := b.linksTo(b.Addrs()...)
	return b.clientAt(paths.addrs(), opts...), paths
}

// beforeEach is a go-redis hook that sees every command, and fails it by returning an error.
type beforeEach func(redis.Cmder) error

func (beforeEach) DialHook(next redis.DialHook) redis.DialHook { return next }

func (see beforeEach) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if err := see(cmd); err != nil {
			return err
		}
		return next(ctx, cmd)
	}
}

func (see beforeEach) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			if err := see(cmd); err != nil {
				return err
			}
		}
		return next(ctx, cmds)
	}
}

// isStep reports whether cmd is one of these steps of repair.lua.
func isStep(cmd redis.Cmder, steps ...string) bool {
	return slices.ContainsFunc(steps, func(step string) bool { return slices.Contains(cmd.Args(), any(step)) })
}

func (b *bed) statuses(c *redlock.Client) []redlock.MasterStatus {
	b.t.Helper()
	statuses, err := c.Status(b.ctx)
	require.NoError(b.t, err)
	return statuses
}

func (b *bed) awaitStates(c *redlock.Client, want ...redlock.MasterState) {
	b.t.Helper()
	for limit := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		statuses := b.statuses(c)
		if slices.EqualFunc(statuses, want, func(s redlock.MasterStatus, state redlock.MasterState) bool { return s.State == state }) {
			return
		}
		require.True(b.t, time.Now().Before(limit), "want %v, and the masters are %+v", want, statuses)
	}
}

// roll restarts each master empty and has it repaired, so that all that is left has been copied.
func (b *bed) roll() {
	b.t.Helper()
	repairer := b.client()
	for _, m := range b.Masters {
		require.NoError(b.t, m.Restart(false))
		require.NoError(b.t, repairer.Repair(b.ctx))
	}
	require.NoError(b.t, repairer.Close())
}

// take is acquire without the wait.
func (b *bed) take(c *redlock.Client, name string, opts ...redlock.LockOption) *redlock.Lock {
	b.t.Helper()
	lock, err := c.TryAcquire(b.ctx, name, opts...)
	require.NoError(b.t, err)
	return lock
}

func (b *bed) requireRefused(c *redlock.Client, name string, opts ...redlock.LockOption) {
	b.t.Helper()
	_, err := c.TryAcquire(b.ctx, name, opts...)
	require.ErrorIs(b.t, err, redlock.ErrHeld)
}

func (b *bed) free(locks ...*redlock.Lock) {
	b.t.Helper()
	require.NoError(b.t, redlock.ReleaseAll(b.ctx, locks...))
}

// awaitQueue is awaitWaiters for readers, whose kind is "shared", or for a limit.
func (b *bed) awaitQueue(name, kind string, want int) {
	b.t.Helper()
	for _, raw := range b.raw {
		b.await(strconv.Itoa(want)+" wait for "+name, func() bool {
			return raw.ZCard(b.ctx, "lock:"+name+"__redfence__queue:"+kind).Val() == int64(want)
		})
	}
}

// requireWoken runs a case that queues waiters and returns the hand-off to them.
// One that was not woken takes the second until its next try, every time, which
// a busy machine does not.
func (b *bed) requireWoken(queue func(name string) (handOff func())) {
	b.t.Helper()
	var took []time.Duration
	for try := range 6 {
		handOff := queue("woken" + strconv.Itoa(try))
		time.Sleep(200 * time.Millisecond) // a new subscription wakes them too
		start := time.Now()
		handOff()
		if took = append(took, time.Since(start)); took[try] < 300*time.Millisecond {
			return
		}
	}
	require.Fail(b.t, "the waiters were not woken", "the hand-offs took %v", took)
}

func (b *bed) scriptCalls() int {
	return b.info(0, "commandstats", "cmdstat_evalsha:calls=")
}

// commandsOf counts what master 0 runs for work, inside scripts too. It takes
// the least of several runs, since a heartbeat may fall into one.
func (b *bed) commandsOf(c *redlock.Client, work func()) (commands int) {
	var counts []int
	for range 5 {
		b.await("every reply has arrived", idle(c))
		before := b.info(0, "stats", "total_commands_processed:")
		work()
		b.await("every reply has arrived", idle(c))
		counts = append(counts, b.info(0, "stats", "total_commands_processed:")-before)
	}
	return slices.Min(counts)
}

// follow makes a master the replica of addr, and returns once it has that one's keys.
func (b *bed) follow(master int, addr string) {
	b.t.Helper()
	require.NoError(b.t, b.connect([]string{addr})[0].ConfigSet(b.ctx, "repl-diskless-sync-delay", "0").Err())
	host, port, _ := net.SplitHostPort(addr)
	require.NoError(b.t, b.raw[master].Do(b.ctx, "REPLICAOF", host, port).Err())
	b.await("the replica is in sync", func() bool {
		return b.raw[master].(*redis.Client).InfoMap(b.ctx, "replication").Item("Replication", "master_link_status") == "up"
	})
}

// health keeps the last event about each master.
type health struct{ last sync.Map }

func (h *health) observe(_ context.Context, e redlock.Event) {
	if e.Kind == redlock.EventMaster {
		h.last.Store(e.Master, e)
	}
}

func (h *health) of(addr string) redlock.Event {
	stored, _ := h.last.Load(addr)
	event, _ := stored.(redlock.Event)
	return event
}

// repeat runs work again and again, until it fails or stop is called. stop returns its error.
func repeat(t *testing.T, work func() error) (stop func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		err := errors.New("it never ran")
		for ctx.Err() == nil {
			if err = work(); err != nil {
				break
			}
			time.Sleep(2 * time.Millisecond) // leaves the other tests some CPU
		}
		done <- err
	}()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	t.Cleanup(func() { _ = stop() })
	return stop
}
