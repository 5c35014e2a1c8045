package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/redfence/redfence/redlock"
)

// move is a change of the set of masters.
type move struct{ old, next []*master }

// shape counts the masters of a move.
type shape struct{ before, kept, added int }

func (w *world) planMove(longest time.Duration) move {
	return w.prepareMove(oneOf(w.random, shape{1, 1, 2}, shape{3, 3, 2}, shape{5, 3, 0}, shape{3, 0, 3}, shape{3, 2, 1}, shape{1, 0, 1}, shape{3, 1, 0}), longest)
}

// prepareMove founds a group, and lists new servers beside it.
func (w *world) prepareMove(s shape, longest time.Duration) move {
	w.foundKnowing(s.before, longest)
	w.blameDespiteOutage(ResizeSafe)
	w.locked(func() { w.judge.resizing = true })
	old := shuffled(w.random, w.group)
	w.start(s.added)
	return move{old: old, next: slices.Concat(old[:s.kept], w.group[s.before:])}
}

func (c *client) resize(next []*master, limit time.Duration) error {
	var addresses []string
	for _, m := range next {
		addresses = append(addresses, m.address)
	}
	call := c.begin("Resize", lease{})
	c.world.log("%s wants %v", c.name, next)
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	err := c.Resize(ctx, addresses)
	if !call.failed(err) {
		c.world.reach(call.what)
	}
	return err
}

// disturbMove starts one resizer or two, which may disagree. Each may stop at
// any of its writes, and die there. What it had sent arrives later.
func (w *world) disturbMove(mv move, midway func()) {
	var stopped traps
	for i := range oneOf(w.random, 1, 1, 2) {
		next := mv.next
		if i > 0 && w.chance(0.5) {
			next = shuffled(w.random, w.group)[:oneOf(w.random, 1, min(3, len(w.group)))]
		}
		c, dies := w.clientOn(w.group...), w.chance(0.7)
		var steps traps
		for _, m := range w.group {
			steps = append(steps, c.link(m).catch(oneOf(w.random, skipping(w.IntN(4), reseats), admits, sets(mainName))))
		}
		w.tasks.Go(func() { _ = c.resize(next, 5*second) }) // finishMove checks the end
		if w.chance(0.8) && steps.anySprung(second) && dies {
			w.reach("resizer killed")
			c.crash()
		}
		stopped = append(stopped, steps...)
	}
	midway()
	for _, step := range stopped {
		w.endAfter(oneOf(w.random, 0, w.upTo(100*ms), w.upTo(4*second)), step.open)
	}
}

// finishMove expects a resize to succeed once nothing disturbs it, and shortens the list.
func (w *world) finishMove(mv move) {
	w.tasks.Wait()
	w.locked(func() { w.quality.slow, w.quality.broken = 0, 0 })
	time.Sleep(second)
	w.repair()
	operator := w.clientOn(w.group...)
	defer operator.close()
	err := operator.resize(mv.next, 20*second)
	w.expect(ResizeFinishes, err == nil, "Resize fails: %v", err)
	statuses, _ := operator.Status(context.Background())
	for i, m := range w.group {
		votes := statuses[i].State == redlock.Member
		w.expect(ResizeFinishes, votes == slices.Contains(mv.next, m), "after Resize %s is %s", m, statuses[i].State)
	}
	w.locked(func() { w.group = mv.next })
}

// loseDuringMove empties a master. It may be a majority of the old set or of a new one.
func (w *world) loseDuringMove() {
	w.locked(func() { w.judge.outage.set(w.now(), true) })
	oneOf(w.random, w.group...).loseData(w.random)
}

// resizeWithHolders moves a group that has a renewed lock, a lock that is never
// renewed, a token and a job's slot, each on a bare majority.
func resizeWithHolders(w *world) {
	long := lease{ttl: 50 * second, fixed: true, shared: w.chance(0.3)}
	mv := w.planMove(long.ttl)
	if w.chance(0.5) {
		w.repair()
	}
	keeper, quiet := w.clientOn(w.group...), w.clientOn(mv.old[:majority(len(mv.old))]...)
	renewed := keeper.acquire("kept", lease{ttl: 10 * second}, patience)
	quiet.once(1, lease{ttl: second}, patience, func(*hold) {})
	quiet.acquire("b", lease{ttl: second}, patience).release()
	held := quiet.acquire(mainName, long, patience)
	quiet.reachOnly()

	w.disturbMove(mv, func() {})
	// Whatever became of the resizers, the clients that are left get the group going.
	w.expectFree(ResizeFinishes, 10*second, siblingName)
	w.finishMove(mv)
	bare := w.halves().left
	w.clientOn(bare...).once(1, lease{ttl: second}, patience, func(*hold) {})
	for _, name := range []string{"b", "kept", mainName} {
		w.challenge(name, 100*ms, bare...)
	}
	w.expect(ResizeKeepsLocks, renewed != nil && renewed.lock.Extend(context.Background(), 10*second) == nil, "%s has lost its lock", renewed)
	renewed.release()
	quiet.reachOnly(mv.next...)
	held.release()
}

// resizeUnderLoad moves a group under random work, network faults and the loss of data.
func resizeUnderLoad(w *world) {
	mv := w.planMove(longestSlowLease)
	if w.chance(0.5) {
		w.repair()
	}
	losses := oneOf(w.random, 0, 0, 1, 1, 3)
	length := w.slowWork(8 * second)
	w.strike(second+w.upTo(second), second, 4*second, w.some(networkFaults))
	w.disturbMove(mv, func() {
		for range losses {
			time.Sleep(oneOf(w.random, 0, w.upTo(400*ms)))
			w.loseDuringMove()
		}
	})
	w.strike(length/2, 2*second, 4*second, w.some(networkFaults))
	w.finishMove(mv)
}

// rivalRecoverers wipes every master under one client that saw a resize and one
// that did not, so that each would recover the group on other servers.
func rivalRecoverers(w *world) {
	l := lease{ttl: 4 * second, fixed: true}
	mv := w.prepareMove(oneOf(w.random, shape{3, 3, 2}, shape{3, 3, 2}, shape{3, 0, 3}, shape{1, 0, 1}, shape{3, 1, 0}), l.ttl)
	newest := mv.next[len(mv.next)-majority(len(mv.next)):]
	rivals := []*client{w.clientOn(w.group...), w.clientOn(w.group...)}
	w.repair()
	rivals[0].acquire("b", l, patience).release()
	rivals[0].reachOnly()
	check(rivals[1].resize(mv.next, 5*second))
	w.locked(func() { w.judge.outage.set(w.now(), true) })
	var late traps
	for _, m := range w.group {
		m.restartEmpty()
	}
	for _, c := range shuffled(w.random, rivals) {
		c.reachOnly(w.group...)
		if c == rivals[1] && len(mv.next) == len(w.group) {
			c.reachOnly(newest...)
		}
		admissions := c.catch(admits, w.group...)
		w.repairInBackground(c, 10*second)
		if admissions.anySprung(10 * second) {
			late = append(late, admissions...)
		}
		time.Sleep(50 * ms)
		c.reachOnly()
		defer admissions.open()
	}
	for _, admission := range shuffled(w.random, late) {
		admission.open()
		w.reach(OnTarget)
	}
	held := w.clientOn(mv.old[:majority(len(mv.old))]...).acquire(mainName, l, patience)
	w.challenge(mainName, patience, newest...)
	held.release()
}

// lostNewcomers empties the new masters of a resize just before or after its seal.
func lostNewcomers(w *world) {
	mv := w.planMove(4 * second)
	w.repair()
	resizer := w.clientOn(w.group...)
	step := resizer.catch(oneOf(w.random, reseats, admits), w.group...)
	w.tasks.Go(func() { _ = resizer.resize(mv.next, second) }) // finishMove checks the end
	if step.anySprung(second) {
		w.reach(OnTarget)
	}
	for _, m := range mv.next {
		if !slices.Contains(mv.old, m) {
			m.restartEmpty()
		}
	}
	w.repairInBackground(w.clientOn(w.group...), second)
	time.Sleep(oneOf(w.random, 0, 300*ms))
	step.open()
	w.finishMove(mv)
}

// halfSealed has one old member sealed, while a client still uses the other two.
func halfSealed(w *world) {
	mv := w.prepareMove(shape{before: 3, added: 3}, outlasting.ttl)
	h := halves{left: mv.old[:2], right: mv.old[1:]}
	w.repair()
	resizer := w.clientOn(w.group...)
	sealing := resizer.catch(seals, h.right...)
	w.tasks.Go(func() { _ = resizer.resize(mv.next, second) }) // finishMove checks the end
	ok := sealing.sprung(second)
	time.Sleep(50 * ms)
	resizer.crash()
	held := w.clientOn(h.right...).acquire(mainName, outlasting, patience)
	if ok && held != nil {
		w.challenge(mainName, 3*second, slices.Concat(h.left, mv.next)...)
	}
	held.release()
	sealing.open()
	w.finishMove(mv)
}

// halfAdmitted has a resizer die when only the old master knows that the others have seats.
func halfAdmitted(w *world) {
	mv := w.prepareMove(shape{before: 1, kept: 1, added: oneOf(w.random, 2, 4)}, outlasting.ttl)
	w.repair()
	resizer := w.clientOn(w.group...)
	admissions := resizer.catch(admits, mv.next[1:]...)
	w.tasks.Go(func() { _ = resizer.resize(mv.next, second) }) // finishMove checks the end
	ok := admissions.sprung(second)
	time.Sleep(50 * ms)
	resizer.crash()
	if ok {
		w.reach(OnTarget)
		w.expectFree(ResizeFinishes, 10*second, mainName)
	}
	admissions.open()
	w.finishMove(mv)
}

// absentNewcomer has two new masters miss the copy, and two that had it lose their data.
func absentNewcomer(w *world) {
	mv := w.prepareMove(shape{before: 1, added: 5}, outlasting.ttl)
	old := mv.old[0]
	w.repair()
	holder, resizer := w.clientOn(w.group...), w.clientOn(w.group...)
	held := holder.acquire(mainName, outlasting, patience)
	holder.reachOnly()
	seal := resizer.catch(seals, old)
	w.tasks.Go(func() { _ = resizer.resize(mv.next, 2*second) }) // finishMove checks the end
	ok := seal.sprung(second)
	resizer.reachOnly(old, mv.next[0], mv.next[1], mv.next[2])
	seal.open()
	w.tasks.Wait()
	resizer.close()
	w.repair()
	for _, m := range mv.next[:2] {
		m.restartEmpty()
	}
	w.repair()
	if ok {
		w.challenge(mainName, patience, mv.next...)
	}
	holder.reachOnly(w.group...)
	held.release()
	w.finishMove(mv)
}
