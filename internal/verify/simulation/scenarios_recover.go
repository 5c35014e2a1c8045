package simulation

import (
	"slices"
	"time"
)

// In these scenarios no majority has the group's data, so it is founded or recovered.

// stalledFounder lets a client that saw blank masters go on after another has
// founded the group, and the pivot is blank again.
func stalledFounder(w *world) {
	w.start(oneOf(w.random, 3, 3, 5))
	h := w.halves()
	founder := w.clientOn(h.left...)
	mark := founder.catch(marks, h.pivot)
	w.repairInBackground(founder, foundingWait+2*second)
	ok := mark.sprung(patience)
	// The other founder does not wait, since the stalled one would give up on its request meanwhile.
	w.expectRepaired(w.tryRepair(newServers))
	held := w.clientOn(h.left...).acquire(mainName, outlasting, patience)
	h.pivot.flush()
	mark.open()
	if ok && held != nil {
		time.Sleep(100 * ms)
		w.challenge(mainName, foundingWait+patience, h.right...)
	}
	held.release()
}

// recoverUnderHolder wipes every master that has a lock. The rest know how long leases last.
func recoverUnderHolder(w *world) {
	h := w.foundOdd()
	w.blameDespiteOutage(RecoverWaits)
	l := lease{ttl: 5*second + w.upTo(2*second), fixed: true, shared: w.chance(0.3)}
	c := w.clientOn(w.group...)
	c.acquire("b", l, patience).release()
	c.acquire(mainName, lease{ttl: second}, patience).release()
	time.Sleep(50 * ms)
	c.reachOnly(h.left...)
	held := c.acquire(mainName, l, patience)
	c.reachOnly()
	for _, m := range h.left {
		m.loseData(w.random)
	}
	if w.chance(0.5) {
		for _, m := range h.right[1:] {
			m.save()
			m.restartFromSnapshot()
		}
	}
	w.challenge(mainName, 9*second, w.group...)
	held.release()
}

// keptThroughRecover has a holder go on renewing while a majority restarts and waits.
func keptThroughRecover(w *world) {
	n := oneOf(w.random, 1, 3, 5)
	l := lease{ttl: oneOf(w.random, 4*second, 6*second), shared: w.chance(0.3)}
	w.foundKnowing(n, l.ttl)
	w.blameDespiteOutage(RecoverWaits)
	c, lost := w.clientOn(w.group...), shuffled(w.random, w.group)[:oneOf(w.random, majority(n), n)]
	held := c.acquire(mainName, l, patience)
	time.Sleep(w.upTo(2 * second))
	c.reachOnly(oneOf(w.random, w.group, lost)...)
	for _, m := range lost {
		m.loseData(w.random)
	}
	time.Sleep(1200 * ms) // a client with no memory, which came first, would wait a minute
	w.challenge(mainName, 2*l.ttl, w.group...)
	w.expect(RecoverKeeps, held != nil && held.valid(), "%s has lost its lock", held)
	held.release()
}

// rivalFounders has clients that each see another majority found a group, with admissions that arrive late.
func rivalFounders(w *world) {
	w.start(oneOf(w.random, 3, 3, 4, 5))
	var first, rest traps
	stopped := true
	for i := range 3 {
		reachable := slices.Concat(w.group, w.group)[i : i+majority(len(w.group))]
		founder := w.clientOn(reachable...)
		admissions := founder.catch(admits, reachable...)
		w.repairInBackground(founder, foundingWait+2*second)
		stopped = admissions.sprung(foundingWait+2*second) && stopped
		first, rest = append(first, admissions[0]), append(rest, admissions[1:]...)
		founder.crash()
	}
	// In the first order each founder would get one master.
	oneOf(w.random, slices.Concat(first, rest), shuffled(w.random, slices.Concat(first, rest))).open()
	held := w.clientOn(w.halves().left...).acquire(mainName, outlasting, patience)
	if stopped {
		w.challenge(mainName, patience, w.halves().left...)
	}
	held.release()
}

// forcedRecovery leaves an operator one member, and one master that has lost its data.
func forcedRecovery(w *world) {
	w.found(3)
	h := w.halves()
	operator := w.clientOn(h.left...)
	h.pivot.loseData(w.random)
	operator.forceRecover(20 * second)
	held := operator.acquire(mainName, lease{ttl: second}, patience)
	w.reach(OnTarget)
	w.expect(ForceUnsticks, held != nil, "there is no lock after a forced recovery")
	held.release()
}
