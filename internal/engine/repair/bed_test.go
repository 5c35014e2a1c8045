package repair_test

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

const (
	// patience is below the minute for which a Recover would wait, so that none can pass for a rejoin.
	patience = 30 * time.Second
	stateKey = "lock:__redfence__state"
)

func TestMain(m *testing.M) {
	logging.Disable()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

// bed is embedded masters in virtual time, and direct access to them.
type bed struct {
	*testbed.Group
	t   *testing.T
	ctx context.Context
	raw []redis.UniversalClient
}

// onBlankMasters runs test on n masters that no client has used.
func onBlankMasters(t *testing.T, n int, test func(t *testing.T, b *bed)) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		group := bedtest.Virtual(t, n)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		test(t, &bed{Group: group, t: t, ctx: ctx, raw: bedtest.Clients(t, group)})
	})
}

// onGroup runs test on n masters that are all members. No client is open, so only the test's own repair.
func onGroup(t *testing.T, n int, test func(t *testing.T, b *bed)) {
	onBlankMasters(t, n, func(t *testing.T, b *bed) {
		b.repair()
		test(t, b)
	})
}

// tap sees each command that a client is about to send to a master, and fails it by returning an error.
type tap func(master int, cmd redis.Cmder) error

type tapHook struct {
	see    tap
	master int
}

func (tapHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (tapHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (h tapHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if err := h.see(h.master, cmd); err != nil {
			return err
		}
		return next(ctx, cmd)
	}
}

// isStep reports whether cmd is a step of the repair's scripts with this name.
func isStep(cmd redis.Cmder, step string) bool { return slices.Contains(cmd.Args(), any(step)) }

func (b *bed) client(taps ...tap) *redlock.Client {
	masters := bedtest.Clients(b.t, b.Group)
	for i, master := range masters {
		for _, see := range taps {
			master.AddHook(tapHook{see, i})
		}
	}
	c, err := redlock.New(masters)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { assert.NoError(b.t, c.Close()) })
	return c
}

// repair has a new client make the group whole.
func (b *bed) repair(taps ...tap) {
	b.t.Helper()
	c := b.client(taps...)
	require.NoError(b.t, c.Repair(b.ctx))
	require.NoError(b.t, c.Close())
}

// leave takes a lock for an hour, and leaves it on the masters with no client that could put it back or repair.
func (b *bed) leave(name string) {
	b.t.Helper()
	c := b.client()
	lock, err := c.TryAcquire(b.ctx, name, redlock.WithTTL(time.Hour))
	require.NoError(b.t, err)
	_, err = lock.Handover(b.ctx)
	require.NoError(b.t, err)
	synctest.Wait()
	require.NoError(b.t, c.Close())
}

// takeEachKind takes a plain lock, a shared one and both slots of a semaphore, on every master.
func (b *bed) takeEachKind(c *redlock.Client) (locks []*redlock.Lock) {
	b.t.Helper()
	take := func(name string, opts ...redlock.LockOption) {
		lock, err := c.TryAcquire(b.ctx, name, append(opts, redlock.WithTTL(time.Hour))...)
		require.NoError(b.t, err)
		locks = append(locks, lock)
	}
	take("plain")
	take("shared", redlock.Shared())
	take("limited", redlock.WithLimit(2))
	take("limited", redlock.WithLimit(2))
	synctest.Wait()
	return locks
}

func (b *bed) do(master int, args ...any) {
	b.t.Helper()
	require.NoError(b.t, b.raw[master].Do(b.ctx, args...).Err())
}

func (b *bed) restartEmpty(masters ...int) {
	b.t.Helper()
	for _, i := range masters {
		require.NoError(b.t, b.Masters[i].Restart(false))
	}
}

func (b *bed) keys(master int) []string { return b.raw[master].Keys(b.ctx, "*").Val() }

// isAdmitted reads the master's state, since a client that asked for it would also repair.
func (b *bed) isAdmitted(master int) bool {
	return b.raw[master].HGet(b.ctx, stateKey, "member").Val() == "1"
}

func (b *bed) await(what string, condition func() bool) {
	b.t.Helper()
	for !condition() {
		require.NoError(b.t, b.ctx.Err(), "gave up waiting until %s", what)
		time.Sleep(50 * time.Millisecond)
	}
}
