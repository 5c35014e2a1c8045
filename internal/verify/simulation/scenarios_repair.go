package simulation

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// outlasting is a lease that needs no renewal to outlast a few repairs.
var outlasting = lease{ttl: 20 * second, fixed: true}

// repairInBackground has c repair until the group is whole or limit has passed.
func (w *world) repairInBackground(c *client, limit time.Duration) {
	w.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		call := c.begin("Repair", lease{})
		call.failed(c.Repair(ctx))
	})
}

// rejoin repairs a master that a lock, a token and a job's slot all depend on.
func rejoin(w *world) {
	h := w.foundOdd()
	h.pivot.save()
	c := w.clientOn(h.left...)
	c.once(1, lease{ttl: second}, patience, func(*hold) {})
	c.acquire("b", lease{ttl: second}, patience).release()
	held := c.acquire(mainName, outlasting, patience)
	c.reachOnly()
	h.pivot.loseData(w.random)
	w.repair()
	w.clientOn(h.right...).once(1, lease{ttl: second}, patience, func(*hold) {})
	w.challenge("b", patience, h.right...)
	w.challenge(mainName, patience, h.right...)
	c.reachOnly(w.group...)
	held.release()
}

// forgottenVote has a master lose a vote whose round is still running.
func forgottenVote(w *world) {
	h := w.foundOdd()
	slow := w.clientOn(h.left...)
	rest := slow.catch(sets(mainName), h.left[1:]...)
	won := make(chan *hold, 1)
	w.tasks.Go(func() { won <- slow.try(mainName, lease{ttl: 8 * second, fixed: true}) })
	rest.sprung(patience)
	time.Sleep(20 * ms)
	h.pivot.loseData(w.random)
	w.repairInBackground(w.clientOn(w.group...), 5*second)
	w.endAfter(oneOf(w.random, second+w.upTo(1800*ms), 4*second), rest.open)
	w.reach(OnTarget)
	rival := w.clientOn(h.right...).acquire(mainName, lease{ttl: 8 * second}, 3800*ms)
	(<-won).release()
	rival.release()
}

// loneSource offers a repair only members that never had the lock, and too few of them.
func loneSource(w *world) {
	h := w.foundOdd()
	c := w.clientOn(h.left...)
	held := c.acquire(mainName, outlasting, patience)
	c.reachOnly()
	h.pivot.loseData(w.random)
	w.challenge(mainName, 5*second, h.right...)
	c.reachOnly(w.group...)
	held.release()
}

// inheritedFloor repairs a majority in turn, and has them grant a name whose counter was never written.
func inheritedFloor(w *world) {
	h := w.foundOdd()
	w.clientOn(w.group...).acquire(mainName, lease{ttl: second}, patience).release()
	for _, m := range h.left {
		m.restartEmpty()
		w.repair()
	}
	fresh := w.clientOn(h.left...)
	w.reach(OnTarget)
	held := fresh.acquire("b", lease{ttl: second}, patience)
	w.expect(TokensRise, held != nil && int64(held.token) > w.began.UnixMicro(), "%s is below the clock at the founding", held)
	held.release()
}

// expiringCopy restarts a master with an old, short lease of a lock, which runs out while the copy is on its way.
func expiringCopy(w *world) {
	h := w.foundOdd()
	c := w.clientOn(h.left...)
	held := c.acquire(mainName, lease{ttl: 4500 * ms, fixed: true, shared: w.chance(0.3)}, patience)
	h.pivot.save()
	held.failed(held.lock.Extend(context.Background(), outlasting.ttl))
	c.reachOnly()
	h.pivot.restartFromSnapshot()
	repairer := w.clientOn(w.group...)
	copying := repairer.catch(lengthens(mainName), h.pivot)
	w.repairInBackground(repairer, 10*second)
	ok := copying.sprung(4 * second)
	time.Sleep(2 * second)
	copying.open()
	if ok {
		w.challenge(mainName, second, h.right...)
	}
	c.reachOnly(w.group...)
	held.release()
}

// renewedCopy has a holder renew the copy that a Recover has made, while the lease that was copied runs out.
func renewedCopy(w *world) {
	l := lease{ttl: 4 * second, fixed: true}
	w.foundKnowing(3, l.ttl)
	w.blameDespiteOutage(RecoverWaits)
	h := w.halves()
	source, target := h.left[1], h.right[1]
	c := w.clientOn(w.group...)
	held := c.acquire(mainName, l, patience)
	c.reachOnly(h.left...)
	for _, m := range w.group {
		m.restartFromSnapshot()
	}
	recoverer := w.clientOn(source, target)
	copying := recoverer.catch(sets(mainName), target)
	pinning := c.catch(reseats, h.pivot) // so that the holder does not recover the group itself
	defer pinning.open()
	w.repairInBackground(recoverer, 15*second)
	time.Sleep(2 * second)
	held.failed(held.lock.Extend(context.Background(), l.ttl))
	ok := copying.sprung(4 * second)
	copying.open()
	time.Sleep(50 * ms)
	resume := recoverer.link(source).stall()
	c.reachOnly(h.right...)
	time.Sleep(1100 * ms)
	ok = !held.failed(held.lock.Extend(context.Background(), l.ttl)) && ok
	c.reachOnly()
	w.within(2*second, func() bool { return source.server.Get(prefix+mainName) == "" })
	resume()
	if ok {
		w.challenge(mainName, second, source, target)
	}
	c.reachOnly(w.group...)
	held.release()
}

// lostSource empties the one source that has a lock, between a repair's survey and its copy.
func lostSource(w *world) {
	w.found(5)
	h := w.halves()
	source := h.left[1]
	c := w.clientOn(h.left...)
	held := c.acquire(mainName, outlasting, patience)
	c.reachOnly()
	h.pivot.loseData(w.random)
	repairer := w.clientOn(append([]*master{source}, h.right...)...)
	announcement := repairer.catch(reseats, h.right[1])
	w.repairInBackground(repairer, 5*second)
	ok := announcement.sprung(5 * second)
	time.Sleep(50 * ms)
	source.flush()
	announcement.open()
	if ok {
		w.challenge(mainName, second, h.right...)
	}
	c.reachOnly(w.group...)
	held.release()
}

// stallRepair has the pivot lose its data, and a repair stall just before it has
// an effect there. Another client then repairs the pivot.
func (w *world) stallRepair(h halves, at effect) (step traps, ok bool) {
	h.pivot.loseData(w.random)
	repairer := w.clientOn(w.group...)
	step = repairer.catch(at, h.pivot)
	w.repairInBackground(repairer, 5*second)
	ok = step.sprung(5 * second)
	repairer.crash()
	w.repair()
	return step, ok
}

// stalledCopy delivers the copy of a lock after its release, or after the master has granted the name to another.
func stalledCopy(w *world) {
	h := w.foundOdd()
	c := w.clientOn(h.left...)
	first := c.acquire(mainName, lease{ttl: 7 * second, fixed: true}, patience)
	c.reachOnly(h.left[1:]...)
	step, ok := w.stallRepair(h, sets(mainName))
	c.reachOnly(h.left...)
	first.release()
	if w.chance(0.5) {
		w.expectFree(NamesFree, 8*second, mainName)
		time.Sleep(50 * ms)
		step.open()
		w.expectAbsent(RepairRevivesNo, h.pivot, mainName)
	}
	next := w.clientOn(h.right...).acquire(mainName, outlasting, 8*second)
	step.open()
	if ok && next != nil {
		w.challenge(mainName, 5*second, h.left...)
	}
	next.release()
}

// stalledAdmission delivers an admission after the master has lost its data once more.
func stalledAdmission(w *world) {
	h := w.foundOdd()
	step, ok := w.stallRepair(h, admits)
	held := w.clientOn(h.left...).acquire(mainName, outlasting, patience)
	h.pivot.flush()
	w.repairInBackground(w.clientOn(h.right...), patience)
	ok = w.within(patience, func() bool { return marked(h.pivot.server) }) && ok
	step.open()
	if ok && held != nil {
		w.challenge(mainName, patience, h.right...)
	}
	held.release()
}

// restartedTarget takes a master back to before its copy, and then gives it the admission that was on its way.
func restartedTarget(w *world) {
	h := w.foundOdd()
	c := w.clientOn(h.left...)
	held := c.acquire(mainName, outlasting, patience)
	c.reachOnly()
	h.pivot.restartEmpty()
	repairer := w.clientOn(w.group...)
	announcement, admission := repairer.catch(reseats, h.left[1]), repairer.catch(admits, h.pivot)
	w.repairInBackground(repairer, 5*second)
	ok := announcement.sprung(5 * second)
	w.locked(func() {
		if ok && !strings.Contains(seating(h.pivot.server), nonce(h.pivot.server)) {
			w.violateLocked(SeatPinned, "%s is announced, and another repairer could still give it another seat", h.pivot)
		}
	})
	h.pivot.save()
	announcement.open()
	ok = admission.sprung(second) && ok
	resume := repairer.link(h.pivot).stall()
	h.pivot.restartFromSnapshot()
	w.repairInBackground(w.clientOn(h.right...), patience)
	ok = w.within(patience, func() bool { return marked(h.pivot.server) }) && ok
	admission.open()
	resume()
	if ok {
		w.challenge(mainName, patience, h.right...)
	}
	c.reachOnly(w.group...)
	held.release()
}

// gatedRoll restarts each master with its data once the group is whole. The
// lock changes hands while the first is down.
func gatedRoll(w *world) {
	w.found(3)
	order := shuffled(w.random, w.group)
	before := w.clientOn(w.group...)
	first := before.acquire(mainName, lease{ttl: 30 * second}, patience)
	time.Sleep(50 * ms)
	order[0].save()
	order[0].kill()
	first.release()
	before.close()
	w.blame(RepairKeepsLocks)
	held := w.clientOn(w.group...).acquire(mainName, lease{ttl: oneOf(w.random, 6*second, 30*second)}, patience)
	for i, m := range order {
		if i > 0 {
			m.save()
		}
		m.restartFromSnapshot()
		w.repair()
		w.locked(func() {
			if m.server.Get(prefix+mainName) == blockedValue {
				w.violateLocked(RepairRevivesNo, "%s has kept a released holder of %q", m, mainName)
			}
		})
	}
	if held != nil {
		w.reach(OnTarget)
		err := held.lock.Extend(context.Background(), held.lease.ttl)
		w.expect(RepairKeepsLocks, err == nil, "%s cannot renew after a rolling restart: %v", held, err)
	}
	held.release()
}

// releaseCrossesCopy releases a lock while its copy is on the way, on each master in turn.
func releaseCrossesCopy(w *world) {
	w.found(3)
	c := w.clientOn(w.group...)
	var names []string
	for i, m := range shuffled(w.random, w.group)[:2] {
		name := "order" + strconv.Itoa(i)
		names = append(names, name)
		held := c.acquire(name, lease{ttl: time.Minute}, patience)
		m.restartEmpty()
		repairer := w.clientOn(w.group...)
		// Whichever client copies first is stopped.
		copies := slices.Concat(repairer.catch(sets(name), m), c.catch(sets(name), m))
		w.repairInBackground(repairer, 10*second)
		if copies.anySprung(5 * second) {
			w.reach(OnTarget)
		}
		held.release()
		time.Sleep(50 * ms)
		copies.open()
		w.repair()
		repairer.close()
		w.expectAbsent(RepairRevivesNo, m, name)
	}
	w.expectFree(RepairRevivesNo, 2*second, names...)
}

// distantRepairers has many busy clients, all far away, meet one restarted master.
func distantRepairers(w *world) {
	w.found(oneOf(w.random, 3, 5))
	w.locked(func() { w.quality.latency = 75 * ms })
	m := oneOf(w.random, w.group...)
	m.restartEmpty()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	for i := range 6 {
		c, r := w.clientOn(w.group...), w.fork()
		w.tasks.Go(func() {
			for time.Sleep(r.upTo(second)); ctx.Err() == nil; time.Sleep(r.upTo(2 * second)) {
				held := c.try("work"+strconv.Itoa(i), lease{ttl: 5 * second})
				time.Sleep(second)
				held.release()
			}
			c.close()
		})
	}
	w.reach(OnTarget)
	w.expect(RepairFinishes, w.within(20*second, m.memberLocked), "%s has not rejoined after 20s", m)
}
