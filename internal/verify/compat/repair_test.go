package compat

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// loss is what a master comes back with.
type loss string

const (
	empty       loss = "empty"
	oldSnapshot loss = "old-snapshot"
)

var losses = []loss{empty, oldSnapshot}

func (f *fleet) restarter(l loss) func(master int) {
	return func(master int) { require.NoError(f.t, f.Masters[master].Restart(l == oldSnapshot)) }
}

// forEachRepair gives a case a fleet whose masters have a snapshot from before
// anything that the case does. Its subtests are named loss/repairer/founder.
func forEachRepair(t *testing.T, test func(t *testing.T, f *fleet, repairer build, restart func(master int))) {
	for _, l := range losses {
		t.Run(string(l), func(t *testing.T) {
			t.Parallel()
			together(t, builds, func(t *testing.T, repairer build) {
				forEachFounder(t, func(t *testing.T, f *fleet) {
					f.save()
					test(t, f, repairer, f.restarter(l))
				})
			})
		})
	}
}

func TestEitherRejoinsMastersAndNothingIsForgotten(t *testing.T) {
	t.Parallel()
	forEachRepair(t, func(t *testing.T, f *fleet, repairer build, restart func(int)) {
		f.requireSafeRoll(restart, repairer, repairer, repairer)
	})
}

func TestTheyTakeTurnsToRejoinMasters(t *testing.T) {
	t.Parallel()
	forEachRepair(t, func(t *testing.T, f *fleet, first build, restart func(int)) {
		f.requireSafeRoll(restart, first, first.other(), first)
	})
}

// requireSafeRoll restarts every master in turn, so that whatever is left has
// come through the repairers' copies.
func (f *fleet) requireSafeRoll(restart func(int), repairers ...build) {
	holders := []*node{f.founder, f.join(f.founder.build.other())}
	for _, holder := range holders {
		f.holdEverything(holder)
	}
	for _, holder := range holders {
		holder.pause()
	}
	for master, repairer := range repairers {
		restart(master)
		f.repairWith(repairer)
	}
	for _, b := range builds { // before the holders wake, and could set their keys again
		rival := f.join(b)
		require.Equal(f.t, f.Addrs(), rival.members(), "as the %s client sees them", b)
		for _, holder := range holders {
			f.requireKeptOut(rival, holder)
		}
		rival.kill()
	}
	for _, holder := range holders {
		holder.resume()
		holder.awaitMembers(f.Addrs())
	}
	f.requireHandOver(holders[0], holders[1])
	f.requireHandOver(holders[1], holders[0])
	f.requireTurns(holders[0], holders[1])
}

func TestEitherRecoversAGroupThatLostItsMajority(t *testing.T) {
	t.Parallel()
	forEachRepair(t, func(t *testing.T, f *fleet, repairer build, restart func(int)) {
		f.requireSafeRecover(restart, func() { f.repairWith(repairer) })
	})
}

func TestEitherFinishesARecoverThatTheOtherPinnedAndDiedIn(t *testing.T) {
	t.Parallel()
	together(t, losses, func(t *testing.T, l loss) {
		forEachFounder(t, func(t *testing.T, f *fleet) {
			f.save()
			f.requireSafeRecover(f.restarter(l), func() {
				dieIn(t, f.founder.build.other(), f.Addrs(), "pins", "repair", "")
				for _, addr := range f.Addrs()[:2] {
					state := stateOf(t, addr)
					require.True(t, state.pinned() && state["member"] == "0", "%v", state)
				}
				f.repairWith(f.founder.build)
			})
		})
	})
}

// requireSafeRecover restarts a majority under a holder, and lets repair bring the group back.
func (f *fleet) requireSafeRecover(restart func(int), repair func()) {
	holder := f.founder
	for range 3 { // so that the counter is past the one in the snapshots
		f.take(holder, "name", shortLease)
		holder.release("name")
	}
	f.take(holder, "name", shortLease)
	holder.pause()
	restart(0)
	restart(1)
	repair()

	rival := f.join(holder.build.other())
	require.Equal(f.t, f.Addrs(), rival.members())
	f.take(rival, "name", shortLease)
	holder.resume()
	require.Zero(f.t, holder.validity("name"), "two holders")
	holder.awaitMembers(f.Addrs())
	f.requireTurns(holder, rival)
	f.requireSharedSlots(holder, rival)
}
