package compat

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// shape is a way to resize a group of three.
type shape string

const (
	grow   shape = "grow"
	shrink shape = "shrink"
	move   shape = "move"
)

// prepare adds the servers that a resize needs, and returns those that are to vote.
func (f *fleet) prepare(s shape) (next []string) {
	switch s {
	case grow:
		f.addServers(2)
		return f.Addrs()
	case shrink:
		return f.Addrs()[2:] // not the head of the list, which a client might take for the members
	default:
		f.addServers(3)
		return f.Addrs()[3:]
	}
}

func (n *node) resize(next []string) { n.must("resize", strings.Join(next, ","), 0) }

// forEachResize has the founder's build hold everything while resize makes next
// the members. Its subtests are named shape/holder.
func forEachResize(t *testing.T, resize func(t *testing.T, f *fleet, next []string)) {
	together(t, []shape{grow, shrink, move}, func(t *testing.T, s shape) {
		forEachFounder(t, func(t *testing.T, f *fleet) {
			f.founder.kill() // every client must list the new masters
			next := f.prepare(s)
			removed := slices.DeleteFunc(f.Addrs(), func(addr string) bool { return slices.Contains(next, addr) })
			holder := f.join(f.founder.build)
			holder.repair()
			f.holdEverything(holder)
			holder.pause()
			resize(t, f, next)

			for _, addr := range next { // before the holder wakes, and could set its keys again
				require.True(t, stores(t, addr, holder.keys()...), "%s lacks one of %v", addr, holder.keys())
			}
			for _, b := range builds {
				rival := f.join(b)
				require.Equal(t, next, rival.members(), "as the %s client sees them", b)
				require.ElementsMatch(t, removed, rival.spares(), "as the %s client sees them", b)
				f.requireKeptOut(rival, holder)
				rival.kill()
			}
			holder.resume()
			holder.awaitMembers(next)
			successor := startNode(t, holder.build.other(), next)
			f.requireKeptOut(successor, holder)
			f.requireHandOver(holder, successor)
			f.requireTurns(holder, successor)
		})
	})
}

func TestEitherResizesWhileTheOtherHolds(t *testing.T) {
	t.Parallel()
	forEachResize(t, func(_ *testing.T, f *fleet, next []string) {
		resizer := f.join(f.founder.build.other())
		defer resizer.kill()
		resizer.resize(next)
	})
}

func TestEitherFinishesAResizeThatTheOtherSealedAndDiedIn(t *testing.T) {
	t.Parallel()
	forEachResize(t, func(t *testing.T, f *fleet, next []string) {
		dieIn(t, f.founder.build.other(), f.Addrs(), "seal", "resize", strings.Join(next, ","))
		sealed := slices.DeleteFunc(f.Addrs()[:3], func(addr string) bool { return stateOf(t, addr)["n"] != "sealed" })
		require.GreaterOrEqual(t, len(sealed), 2, "the resize must have been chosen")
		f.repairWith(f.founder.build)
	})
}

func TestMastersThatTheOtherSealedOrRemovedGrantNothing(t *testing.T) {
	t.Parallel()
	together(t, []string{"sealed", "removed"}, func(t *testing.T, fate string) {
		forEachFounder(t, func(t *testing.T, f *fleet) {
			stale, old := f.founder, f.Addrs()
			f.take(stale, "x", shortLease)
			stale.release("x")
			stale.pause()
			next := f.prepare(move)
			if fate == "sealed" {
				dieIn(t, stale.build.other(), f.Addrs(), "seal", "resize", strings.Join(next, ","))
			} else {
				f.join(stale.build.other()).resize(next)
			}
			stale.resume()
			requireNoQuorum(t, stale, startNode(t, stale.build, old))

			// The clients with the old list must not have undone the resize either.
			informed := f.join(stale.build)
			informed.repair()
			require.Equal(t, next, informed.members())
			f.take(informed, "x", shortLease)
		})
	})
}

func TestSparesOfTheOtherStaySparesAndFormNoGroup(t *testing.T) {
	t.Parallel()
	forEachFounder(t, func(t *testing.T, f *fleet) {
		holder, members := f.founder, f.Addrs()
		f.holdEverything(holder)
		holder.pause()
		f.addServers(3)
		spares := f.Addrs()[3:]
		f.repairWith(holder.build.other())

		astray := startNode(t, holder.build, spares)
		requireNoQuorum(t, astray)
		astray.kill()
		require.NoError(t, f.Masters[0].Restart(false))
		f.repairWith(holder.build)
		require.True(t, stores(t, members[0], holder.keys()...), "the master that rejoined lacks one of %v", holder.keys())

		for _, b := range builds {
			rival := startNode(t, b, slices.Concat(spares, members)) // the order of a list means nothing
			require.Equal(t, members, rival.members(), "as the %s client sees them", b)
			require.Equal(t, spares, rival.spares(), "as the %s client sees them", b)
			f.requireKeptOut(rival, holder)
			rival.kill()
		}
		holder.resume()
		holder.awaitMembers(members)
		f.requireHandOver(holder, f.join(holder.build.other()))
	})
}
