package compat

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

// loss is what a master comes back with.
type loss string

const (
	empty       loss = "empty"
	oldSnapshot loss = "old-snapshot"
)

// forEachRepair gives a case a fleet whose masters have a snapshot from before
// anything that the case does. Its subtests are named loss/repairer/founder.
func forEachRepair(t *testing.T, test func(t *testing.T, f *fleet, repairer build, restart func(master int))) {
	for _, l := range []loss{empty, oldSnapshot} {
		t.Run(string(l), func(t *testing.T) {
			t.Parallel()
			together(t, builds, func(t *testing.T, repairer build) {
				forEachFounder(t, func(t *testing.T, f *fleet) {
					for _, admin := range bedtest.Clients(t, f.Group) {
						require.NoError(t, admin.Save(t.Context()).Err())
					}
					test(t, f, repairer, func(master int) { require.NoError(t, f.Masters[master].Restart(l == oldSnapshot)) })
				})
			})
		})
	}
}

func TestEitherRejoinsMastersAndNothingIsForgotten(t *testing.T) {
	forEachRepair(t, func(t *testing.T, f *fleet, repairer build, restart func(int)) {
		f.requireSafeRoll(restart, repairer, repairer, repairer)
	})
}

func TestTheyTakeTurnsToRejoinMasters(t *testing.T) {
	forEachRepair(t, func(t *testing.T, f *fleet, first build, restart func(int)) {
		f.requireSafeRoll(restart, first, first.other(), first)
	})
}

// requireSafeRoll restarts every master in turn, so that whatever is left has
// come through the repairers' copies.
func (f *fleet) requireSafeRoll(restart func(int), repairers ...build) {
	holders := []*node{f.founder, f.join(f.founder.build.other())}
	for _, holder := range holders {
		name := string(holder.build)
		f.requireRising("job-"+name, holder.once("job-"+name, 1))
		f.take(holder, name, longLease)
	}
	for _, holder := range holders {
		holder.pause()
	}
	for master, repairer := range repairers {
		restart(master)
		f.repairWith(repairer)
	}
	for _, holder := range holders {
		name := string(holder.build)
		for _, b := range builds { // before the holder wakes, and could set its keys again
			rival := f.join(b)
			require.Equal(f.t, len(f.Masters), rival.members(), "as the %s client sees them", b)
			require.ErrorIs(f.t, rival.try(name), redlock.ErrHeld, "the %s client asks for the lock of the %s one", b, name)
			require.Zero(f.t, rival.once("job-"+name, 1), "the %s client repeats the slot of the %s one", b, name)
			rival.kill()
		}
	}
	for _, holder := range holders {
		holder.resume()
		requireSoon(f.t, "a holder to see the masters again", func() bool { return holder.members() == len(f.Masters) })
		holder.extend(string(holder.build), longLease)
		holder.release(string(holder.build))
	}
	f.take(holders[0], string(holders[1].build), longLease)
	f.take(holders[1], string(holders[0].build), longLease)
	f.requireTurns(holders[0], holders[1])
}

func TestEitherRecoversAGroupThatLostItsMajority(t *testing.T) {
	forEachRepair(t, func(t *testing.T, f *fleet, repairer build, restart func(int)) {
		holder := f.founder
		for range 3 { // so that the counter is past the one in the snapshots
			f.take(holder, "name", shortLease)
			holder.release("name")
		}
		f.take(holder, "name", shortLease)
		holder.pause()
		restart(0)
		restart(1)
		f.repairWith(repairer)

		rival := f.join(holder.build.other())
		require.Equal(t, len(f.Masters), rival.members())
		f.take(rival, "name", shortLease)
		holder.resume()
		require.Zero(t, holder.validity("name"), "two holders")
		requireSoon(t, "the old holder to see the masters again", func() bool { return holder.members() == len(f.Masters) })
		f.requireTurns(holder, rival)
		f.requireSharedSlots(holder, rival)
	})
}
