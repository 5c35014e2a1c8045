package compat

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

// modern is a current client in the test's own process.
type modern struct {
	*redlock.Client
	t *testing.T
	// While cut is set its calls fail, so that it takes no part in a repair.
	cut atomic.Bool
	// With cutAfterSeal it sets cut where a resize has sealed the members and would copy.
	cutAfterSeal atomic.Bool
	// With leavesRepairs its locks work, but it cannot begin a repair.
	leavesRepairs atomic.Bool
}

func newModern(t *testing.T, addrs []string) *modern {
	m := &modern{t: t}
	var masters []redis.UniversalClient
	for _, addr := range addrs {
		master := redis.NewClient(&redis.Options{Addr: addr})
		t.Cleanup(func() { require.NoError(t, master.Close()) })
		master.AddHook(m)
		masters = append(masters, master)
	}
	var err error
	m.Client, err = redlock.New(masters)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func (*modern) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*modern) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (m *modern) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if m.cutAfterSeal.Load() && slices.Contains(cmd.Args(), any("scan")) {
			m.cut.Store(true)
		}
		if m.cut.Load() || m.leavesRepairs.Load() && slices.Contains(cmd.Args(), any("status")) {
			return errors.New("the test has cut this client off")
		}
		return next(ctx, cmd)
	}
}

func (m *modern) ctx() context.Context {
	ctx, cancel := context.WithTimeout(m.t.Context(), patience)
	m.t.Cleanup(cancel)
	return ctx
}

func (m *modern) acquire(name string, ttl time.Duration, opts ...redlock.LockOption) *redlock.Lock {
	m.t.Helper()
	lock, err := m.Acquire(m.ctx(), name, append(opts, redlock.WithTTL(ttl))...)
	require.NoError(m.t, err)
	return lock
}

// requireNoQuorum has n try for longer than it would take to found or recover a group with short leases.
func requireNoQuorum(t *testing.T, n *node) {
	t.Helper()
	for end := time.Now().Add(shortLease); time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		require.ErrorIs(t, n.try("x"), redlock.ErrNoQuorum)
	}
}

func TestTheReleasedLockIsAWriterAndTakesSlotZero(t *testing.T) {
	forEachFounder(t, func(t *testing.T, f *fleet) {
		old, m := f.join(released), newModern(t, f.Addrs())
		f.take(old, "x", longLease)
		_, err := m.TryAcquire(m.ctx(), "x", redlock.Shared())
		require.ErrorIs(t, err, redlock.ErrHeld)
		require.Equal(t, 1, m.acquire("x", longLease, redlock.WithLimit(2)).Slot())
		old.release("x")

		first, second := m.acquire("x", longLease, redlock.Shared()), m.acquire("x", longLease, redlock.Shared())
		require.NoError(t, first.Release(m.ctx()))
		require.ErrorIs(t, old.try("x"), redlock.ErrHeld)
		granted := old.begin("acquire", "x", int64(longLease))
		requireSoon(t, "the waiting writer to hold readers back", func() bool {
			later, err := m.TryAcquire(m.ctx(), "x", redlock.Shared())
			if err == nil {
				require.NoError(t, later.Release(m.ctx()))
			}
			return errors.Is(err, redlock.ErrHeld)
		})
		require.NoError(t, second.Release(m.ctx()))
		token, err := granted()
		require.NoError(t, err)
		f.requireRising("x", fencing.Token(token))
	})
}

// The released repair copies a name's placeholder, and not the readers behind it.
func TestReadersAndSlotsOutlastTheReleasedRepair(t *testing.T) {
	bedtest.Real(t, 1)
	requireDrivers(t)
	together(t, []loss{empty, oldSnapshot}, func(t *testing.T, l loss) {
		f := &fleet{Group: bedtest.Real(t, 3), t: t}
		m := newModern(t, f.Addrs())
		require.NoError(t, m.Repair(m.ctx()))
		early := m.acquire("x", longLease, redlock.Shared())
		for _, admin := range bedtest.Clients(t, f.Group) {
			require.NoError(t, admin.Save(t.Context()).Err())
		}
		m.acquire("x", longLease, redlock.Shared())
		m.acquire("pool", longLease, redlock.WithLimit(2))
		m.acquire("pool", longLease, redlock.WithLimit(2))
		m.cut.Store(true)
		for _, master := range f.Masters {
			require.NoError(t, master.Restart(l == oldSnapshot))
			f.repairWith(released)
		}

		rival := newModern(t, f.Addrs())
		require.NoError(t, rival.acquire("x", shortLease, redlock.Shared()).Release(rival.ctx()))
		_, err := rival.TryAcquire(rival.ctx(), "pool", redlock.WithLimit(2))
		require.ErrorIs(t, err, redlock.ErrHeld)
		m.cut.Store(false)
		require.NoError(t, m.Repair(m.ctx()))
		_ = early.Release(m.ctx()) // says that it was lost if no master can name it
		_, err = rival.TryAcquire(rival.ctx(), "x")
		require.ErrorIs(t, err, redlock.ErrHeld, "one reader is left")
		require.ErrorIs(t, f.join(released).try("x"), redlock.ErrHeld)
	})
}

func TestSparesLeaveTheReleasedClientItsGroupAndGiveItNoOther(t *testing.T) {
	forEachFounder(t, func(t *testing.T, f *fleet) {
		old, spares := f.join(released), bedtest.Real(t, 3).Addrs()
		f.take(old, "x", shortLease)
		m := newModern(t, slices.Concat(f.Addrs(), spares))
		require.NoError(t, m.Repair(m.ctx()))
		statuses, err := m.Status(m.ctx())
		require.NoError(t, err)
		require.Equal(t, []redlock.MasterState{redlock.Member, redlock.Spare}, []redlock.MasterState{statuses[2].State, statuses[3].State})

		requireNoQuorum(t, startNode(t, released, spares))
		require.Equal(t, 3, old.members())
		old.release("x")
		f.requireRising("x", m.acquire("x", longLease).Token())
		require.ErrorIs(t, old.try("x"), redlock.ErrHeld)
	})
}

func TestSealedAndRemovedMastersAreUnusableToTheReleasedClient(t *testing.T) {
	forEachFounder(t, func(t *testing.T, f *fleet) {
		f.founder.kill()
		next := bedtest.Real(t, 3).Addrs()
		all := slices.Concat(f.Addrs(), next)
		dying := newModern(t, all)
		require.NoError(t, dying.Repair(dying.ctx()))
		lock := dying.acquire("x", 3*time.Second)
		require.NoError(t, lock.Release(dying.ctx()))
		dying.cutAfterSeal.Store(true)
		ctx, stop := context.WithCancel(t.Context())
		resized := make(chan error, 1)
		go func() { resized <- dying.Resize(ctx, next) }()
		requireSoon(t, "the seal", dying.cut.Load)
		stop()
		require.Error(t, <-resized)

		old := f.join(released)
		requireNoQuorum(t, old)
		finisher := newModern(t, all)
		require.NoError(t, finisher.Repair(finisher.ctx()))
		requireNoQuorum(t, old)
		require.Greater(t, startNode(t, released, next).acquire("x", shortLease), lock.Token())
	})
}

// A master from a snapshot knows one reader and hears from it, which must not
// make it take that one for all of them.
func TestAReaderThatASnapshotMissedOutlastsTheReleasedRepair(t *testing.T) {
	f := &fleet{Group: bedtest.Real(t, 3), t: t}
	requireDrivers(t)
	admins, ctx := bedtest.Clients(t, f.Group), t.Context()
	known, missed := newModern(t, f.Addrs()), newModern(t, f.Addrs())
	require.NoError(t, known.Repair(known.ctx()))
	first, second := known.acquire("x", longLease, redlock.Shared()), known.acquire("x", longLease, redlock.Shared())
	readers := func(n int) func() bool {
		return func() bool {
			return strings.Count(strings.Join(admins[0].ZRange(ctx, "lock:x__redfence__holders", 0, -1).Val(), ""), "rrf1 ") == n
		}
	}
	requireSoon(t, "both readers", readers(2))
	require.NoError(t, admins[0].Save(ctx).Err())
	missed.acquire("x", time.Hour, redlock.Shared())
	missed.cut.Store(true)

	known.leavesRepairs.Store(true)
	require.NoError(t, f.Masters[0].Restart(true))
	repairer := f.join(released)
	repaired := repairer.begin("repair", "", 0)
	requireSoon(t, "the mark", func() bool { return admins[0].HGet(ctx, "lock:__redfence__state", "member").Val() == "0" })
	repairer.pause()
	require.NoError(t, first.Release(ctx))
	requireSoon(t, "the release", readers(1))
	repairer.resume()
	_, err := repaired()
	require.NoError(t, err)

	require.NoError(t, second.Release(ctx))
	require.NoError(t, known.Close())
	require.Greater(t, admins[0].PTTL(ctx, "lock:x").Val(), time.Hour-longLease)
}
