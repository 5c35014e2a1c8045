package simulation

import (
	"slices"
	"time"
)

// These scenarios lie on either side of the line between a failure and an excuse.
// Random faults seldom get there, because it takes three or four in the right order.

// wipedGroup empties every master under a holder, which may be cut off. Its rival may remember the group.
func wipedGroup(w *world) {
	w.found(oneOf(w.random, 1, 3))
	l := lease{ttl: 6 * second}
	holder, veteran := w.clientOn(w.group...), w.clientOn(w.group...)
	veteran.acquire("b", l, patience).release()
	held := holder.acquire(mainName, l, patience)
	time.Sleep(50 * ms)
	remembers := w.chance(0.4)
	if !remembers {
		veteran.close()
	}
	if w.chance(0.5) {
		holder.reachOnly()
	}
	wipe := oneOf(w.random, (*master).flush, (*master).restartEmpty)
	for _, m := range w.group {
		wipe(m)
	}
	if remembers {
		w.reach(OnTarget)
		veteran.acquire(mainName, l, 8*second).release()
	} else {
		w.challenge(mainName, 8*second, w.group...)
	}
	held.release()
}

// forgottenLease takes every master back to a time when leases were short, under a holder that is cut off.
func forgottenLease(w *world) {
	w.foundKnowing(oneOf(w.random, 1, 3), second)
	holder := w.clientOn(w.group...)
	held := holder.acquire(mainName, outlasting, patience)
	holder.reachOnly()
	for _, m := range w.group {
		m.restartFromSnapshot()
	}
	w.challenge(mainName, 5*second, w.group...)
	held.release()
}

// reboot restarts the master with all of its data.
func (m *master) reboot() {
	m.save()
	m.restartFromSnapshot()
}

// standInBesideMajority has a client list A, B and D in place of A, B and C, and reach only A and D.
// A reboots, while B and C go on granting.
func standInBesideMajority(w *world) {
	w.found(3)
	w.blame(ListsDiffer)
	a, b, c, d := w.group[0], w.group[1], w.group[2], w.newMaster("")
	held := w.clientOn(b, c).acquire(mainName, lease{ttl: 2 * second}, patience)
	rival := w.newClient(w.random, shuffled(w.random, []*master{a, b, d}))
	rival.reachOnly(a, d)
	a.reboot()
	w.reach(OnTarget)
	rival.acquire(mainName, lease{ttl: second}, 8*second).release()
	held.release()
}

// replacedBesideMajority leaves a holder with a master that has been replaced, and one that reboots.
// The other two go on granting.
func replacedBesideMajority(w *world) {
	w.found(3)
	w.blame(ListsDiffer)
	old := shuffled(w.random, w.group)
	a, b, c := old[0], old[1], old[2]
	list, d := slices.Clone(w.group), c.replicate()
	c.failOver(d)
	w.repair()
	holder := w.newClient(w.random, list)
	held := holder.acquire(mainName, lease{ttl: 3 * second}, patience)
	time.Sleep(w.upTo(second))
	holder.reachOnly(a, c)
	a.reboot()
	w.challenge(mainName, 8*second, b, d)
	held.release()
}

// forcedAndRestarted has a forced release miss one master, and another lose its note of it.
// The third still has the note, and the holder may be cut off from that one.
func forcedAndRestarted(w *world) {
	w.found(3)
	h, l := w.halves(), lease{ttl: 9 * second}
	holder, operator := w.clientOn(w.group...), w.clientOn(h.left...)
	evicted := holder.acquire(mainName, l, patience)
	time.Sleep(50 * ms)
	operator.forceRelease(mainName)
	operator.close()
	successor := w.clientOn(w.group...).acquire(mainName, l, patience)
	if w.chance(0.3) {
		holder.reachOnly(h.right...)
	}
	h.pivot.restartEmpty()
	if evicted != nil && successor != nil {
		w.reach(OnTarget)
	}
	time.Sleep(l.ttl + second)
	evicted.release()
	successor.release()
}
