package compat

import (
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlock"
)

// names returns one name for each kind of holding.
func (n *node) names() (lock, shared, pool, job string) {
	b := string(n.build)
	return "lock-" + b, "shared-" + b, "pool-" + b, "job-" + b
}

// keys returns what holdEverything leaves on a master.
func (n *node) keys() []string {
	lock, shared, pool, job := n.names()
	return []string{lock, shared, shared + "__redfence__holders", pool, pool + "__redfence__slot1", job + "__redfence__once"}
}

// holdEverything has a client run a job's slot, and hold a lock, two readers and both slots of a pool.
func (f *fleet) holdEverything(holder *node) {
	lock, shared, pool, job := holder.names()
	f.requireRising(job, holder.once(job, 1))
	f.take(holder, lock, longLease)
	for _, which := range []string{"#1", "#2"} {
		holder.read(shared + which)
		holder.takeSlot(pool + which)
	}
}

// requireKeptOut checks that rival gets nothing of what holder has, and may read beside it.
func (f *fleet) requireKeptOut(rival, holder *node) {
	f.t.Helper()
	lock, shared, pool, job := holder.names()
	require.ErrorIs(f.t, rival.try(lock), redlock.ErrHeld, "the %s client asks for %s", rival.build, lock)
	require.ErrorIs(f.t, rival.try(shared), redlock.ErrHeld, "the %s client asks for %s", rival.build, shared)
	require.ErrorIs(f.t, rival.ask("try-slot", pool), redlock.ErrHeld, "the %s client asks for %s", rival.build, pool)
	require.Zero(f.t, rival.once(job, 1), "the %s client repeats a slot of %s", rival.build, job)
	// A release returns once a majority has it. A rival that is killed next leaves
	// its lease on the other masters, so that lease must end within our patience.
	rival.must("read", shared, int64(shortLease))
	rival.release(shared)
}
