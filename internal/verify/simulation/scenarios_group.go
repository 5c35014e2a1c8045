package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/redfence/redfence/redlock"
)

// ungatedRoll restarts each master empty, with no wait for its repair, under a client that is idle.
func ungatedRoll(w *world) {
	w.found(3)
	c := w.clientOn(w.group...)
	c.once(1, lease{ttl: second}, patience, func(*hold) {})
	// In the long gap each repair can finish, so nothing is forgotten. In the
	// short one the group is recovered, and must not be taken for a new one.
	gap, l, promise := 7*second, lease{ttl: 90 * second}, RestartNoticed
	if w.chance(0.5) {
		gap, l, promise = second, lease{ttl: 12 * second, fixed: true}, NoSecondFounding
	}
	w.blameDespiteOutage(promise)
	held := c.acquire(mainName, l, patience)
	w.checkIdleCalls(c)
	for _, m := range shuffled(w.random, w.group) {
		next := w.now() + gap
		m.restartEmpty()
		if promise == RestartNoticed {
			noticed := w.within(2*second+100*ms, func() bool { return marked(m.server) })
			w.expect(RestartNoticed, noticed, "%s has not begun to repair %s after 2s", c.name, m)
		}
		time.Sleep(next - w.now())
	}
	w.challenge(mainName, 4*second, w.group...)
	if promise == RestartNoticed {
		c.once(1, lease{ttl: second}, patience, func(*hold) {})
	}
	held.release()
}

func (w *world) checkIdleCalls(c *client) {
	const watch, allowed = 3 * second, 6 // about one a second, and a subscription's pings
	time.Sleep(100 * ms)
	var before, after int
	w.locked(func() { before = c.links[0].calls })
	time.Sleep(watch)
	w.locked(func() { after = c.links[0].calls })
	w.expect(RestartNoticed, after-before <= allowed, "%s is idle, and made %d calls to one master in %v", c.name, after-before, watch)
}

// blankMajority shows only blank masters to a client that has seen the group.
func blankMajority(w *world) {
	h := w.foundOdd()
	w.blameDespiteOutage(NoSecondFounding)
	l := lease{ttl: 6 * second, fixed: true}
	veteran, holder := w.clientOn(w.group...), w.clientOn(w.group...)
	veteran.acquire("b", l, patience).release()
	held := holder.acquire(mainName, l, patience)
	holder.reachOnly()
	veteran.reachOnly(h.left...)
	for _, m := range h.left {
		m.restartEmpty()
	}
	w.reach(OnTarget)
	veteran.acquire(mainName, l, 5*second).release()
	held.release()
}

// growingList has a client list two blank servers beside a group of one.
func growingList(w *world) {
	w.found(1)
	w.blameDespiteOutage(NoSecondFounding)
	held := w.clientOn(w.group...).acquire(mainName, lease{ttl: 6 * second}, patience)
	grown := w.newClient(w.random, shuffled(w.random, []*master{w.group[0], w.newMaster(""), w.newMaster("")}))
	w.reach(OnTarget)
	grown.acquire(mainName, lease{ttl: second}, 8*second).release()
	held.release()
}

// splitBrain has two clients, whose lists lead to different servers in place of
// the pivot, each ask the majority that the other does not. Then both do random work.
func (w *world) splitBrain(h halves, first, other *client, substitute *master) {
	w.repairInBackground(other, 5*second)
	time.Sleep(w.upTo(second) + oneOf(w.random, 0, 4*second, 4*second))
	first.reachOnly(h.left...)
	other.reachOnly(append([]*master{substitute}, h.right[1:]...)...)
	var holds []*hold
	var lists [][]*master
	for _, c := range shuffled(w.random, []*client{first, other}) {
		c.once(1, lease{ttl: second}, patience, func(*hold) {})
		holds = append(holds, c.acquire(mainName, lease{ttl: 5 * second, fixed: true}, patience))
		w.locked(func() { lists = append(lists, c.mastersLocked()) })
	}
	w.reach(OnTarget)
	for _, held := range holds {
		held.release()
	}
	first.close()
	other.close()
	if !w.violated() && w.chance(0.5) {
		w.strike(w.slowWork(6*second, lists...), second, 4*second, []fault{(*world).partition})
	}
}

// wrongAddress gives one client a list with a stranger in it.
func wrongAddress(w *world) {
	h := w.foundOdd()
	w.blame(WrongAddress)
	list, stranger := slices.Clone(w.group), w.newMaster("")
	list[slices.Index(list, h.pivot)] = stranger
	w.splitBrain(h, w.clientOn(w.group...), w.newClient(w.random, list), stranger)
}

// splitFailover promotes a replica while the old master still serves one client.
func splitFailover(w *world) {
	h := w.foundOdd()
	w.blame(SplitFailover)
	stale := w.clientOn(w.group...)
	stale.acquire(mainName, lease{ttl: second}, patience).release()
	replica := h.pivot.replicate()
	h.pivot.failOver(replica, stale)
	w.splitBrain(h, stale, w.clientOn(w.group...), replica)
}

// failoverAndBack returns a master to its place, under the same run_id, without its latest writes.
func failoverAndBack(w *world) {
	h := w.foundOdd()
	w.blame(FailoverAndBack)
	replica := h.pivot.replicate()
	c := w.clientOn(h.left...)
	c.once(1, lease{ttl: second}, patience, func(*hold) {})
	held := c.acquire(mainName, outlasting, patience)
	replica.promote()
	h.pivot.follow(replica)
	time.Sleep(oneOf(w.random, 0, w.upTo(2*second)))
	h.pivot.promote()
	if w.chance(0.5) {
		w.repair()
	}
	w.clientOn(h.right...).once(1, lease{ttl: second}, patience, func(*hold) {})
	w.challenge(mainName, patience, h.right...)
	held.release()
}

// existingGroup wipes every trace of a group. A new client knows of it from its
// option, or from what a client that remembers has written to the masters.
func existingGroup(w *world) {
	w.found(oneOf(w.random, 1, 3))
	w.blameDespiteOutage(NoSecondFounding)
	holder, told := w.clientOn(w.group...), w.chance(0.5)
	held := holder.acquire(mainName, lease{ttl: 10 * second, fixed: true}, patience)
	time.Sleep(50 * ms)
	holder.reachOnly()
	for _, m := range w.group {
		m.restartEmpty()
	}
	var options []redlock.Option
	if told {
		options = append(options, redlock.WithExistingGroup())
	} else {
		// One master hears of the past, and none of the lock.
		holder.reachOnly(w.group[0])
		restoring := holder.catch(sets(mainName), w.group[0])
		defer restoring.open()
		w.within(3*second, func() bool { return marked(w.group[0].server) })
		holder.reachOnly()
	}
	w.reach(OnTarget)
	newcomer := w.newClient(w.random, w.group, options...)
	newcomer.acquire(mainName, lease{ttl: second}, 5*second).release()
	held.release()
}

// splitOff promotes a replica of the pivot for all but one client, which reaches no master for now.
func (w *world) splitOff(h *halves) (stale *client) {
	w.blame(SplitFailover)
	stale = w.clientOn(w.group...)
	stale.acquire("b", lease{ttl: second}, patience).release()
	stale.reachOnly()
	replica := h.pivot.replicate()
	h.pivot.failOver(replica, stale)
	h.right[0] = replica
	return stale
}

// replaceMidRound stops a round of the stale client after the vote of the old
// pivot, which is then replaced. The round goes on after meanwhile.
func (w *world) replaceMidRound(h halves, stale *client, step effect, round, meanwhile func()) {
	stale.reachOnly(h.left...)
	w.repairInBackground(w.clientOn(w.group...), 5*second)
	time.Sleep(2800 * ms)
	rest := stale.catch(step, h.left[1:]...)
	w.tasks.Go(round)
	if rest.sprung(patience) && w.within(2*second, h.right[0].memberLocked) {
		w.reach(OnTarget)
	}
	meanwhile()
	rest.open()
	time.Sleep(100 * ms)
}

// replacedMidRound replaces a master that has voted for an acquire or a renewal.
func replacedMidRound(w *world) {
	h := w.foundOdd()
	stale := w.splitOff(&h)
	rival, l := w.clientOn(h.right...), lease{ttl: 8 * second, fixed: true}
	if w.chance(0.5) {
		w.replaceMidRound(h, stale, sets(mainName), func() { stale.try(mainName, l) }, func() { rival.try(mainName, l) })
		return
	}
	stale.reachOnly(h.left...)
	held := stale.acquire(mainName, lease{ttl: 5 * second, fixed: true}, 2*second)
	w.replaceMidRound(h, stale, lengthens(mainName), func() { held.failed(held.lock.Extend(context.Background(), l.ttl)) }, func() {})
	// The witnesses have the longer lease, but it was not there to be copied.
	rival.acquire(mainName, l, 3*second)
}

// replacedMidRecord replaces a master that has accepted the record of a slot.
func replacedMidRecord(w *world) {
	h := w.foundOdd()
	stale := w.splitOff(&h)
	rival, l := w.clientOn(h.right...), lease{ttl: 8 * second, fixed: true}
	w.replaceMidRound(h, stale, changesRecord(jobName, "value"), func() { stale.once(1, l, patience, func(*hold) {}) }, func() {})
	rival.forceRelease(jobName)
	rival.once(1, l, second, func(*hold) {})
}

// twiceReplaced tries to make the one witness of a replacement forget it: by
// the loss of its data, or by the late announcement of an earlier repair.
func twiceReplaced(w *world) {
	w.found(3)
	h := w.halves()
	witness := h.left[1]
	forget := func() { witness.restartEmpty(); w.repair() }
	if w.chance(0.5) {
		h.right[1].loseData(w.random)
		repairer := w.clientOn(w.group...)
		late := repairer.catch(reseats, witness)
		w.repairInBackground(repairer, 5*second)
		late.sprung(5 * second)
		repairer.crash()
		w.repair()
		forget = late.open
	}
	stale := w.splitOff(&h)
	w.repair()
	forget()
	held := w.clientOn(h.right...).acquire(mainName, outlasting, patience)
	stale.reachOnly(h.left...)
	w.reach(OnTarget)
	stale.acquire(mainName, lease{ttl: second}, 2*second).release()
	held.release()
}

// markedStandIn leaves a holder with marked servers in place of members that still vote for others.
func markedStandIn(w *world) {
	w.found(oneOf(w.random, 1, 3, 5))
	w.blameDespiteOutage(ListsDiffer)
	h, stranger := w.halves(), w.newMaster("")
	list, reachable := slices.Clone(w.group), append([]*master{stranger}, h.left[1:]...)
	if len(list) == 1 {
		list = append(list, stranger, w.newMaster(""))
	} else {
		list[slices.Index(list, h.pivot)] = stranger
	}
	c := w.newClient(w.random, list)
	held := c.acquire(mainName, lease{ttl: second}, patience)
	time.Sleep(100 * ms)
	c.reachOnly(reachable...)
	stranger.restartEmpty()
	w.repairInBackground(c, second)
	rival := w.clientOn(h.right...).acquire(mainName, outlasting, 2*second)
	if rival != nil {
		w.reach(OnTarget)
	}
	c.acquire(mainName, lease{ttl: second}, 4*second).release()
	held.release()
	rival.release()
}

// lingeringConnection moves an address to a replica, while a client's connections to the old master stay open.
func lingeringConnection(w *world) {
	old := w.foundOdd().pivot
	w.clientOn(w.group...).acquire(mainName, lease{ttl: second}, patience).release()
	old.failOver(old.replicate())
	w.repair()
	w.reach(OnTarget)
	time.Sleep(20 * second)
	var unseated bool
	w.locked(func() { unseated = !admitted(old.server) })
	w.expect(Heals, unseated, "%s has taken its seat back, though no address leads to it", old)
}
