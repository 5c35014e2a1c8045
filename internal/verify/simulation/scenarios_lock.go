package simulation

import (
	"context"
	"time"
)

// twoJobHolders stops two calls for one slot, each at a step of recording it,
// takes the lock from the first, and lets them go on in either order.
func twoJobHolders(w *world) {
	w.found(oneOf(w.random, 1, 3, 3, 5))
	operator := w.clientOn(w.group...)
	var stopped []traps
	sprung := true
	for i := range 2 {
		if i > 0 {
			operator.forceRelease(jobName)
		}
		c := w.clientOn(w.group...)
		step := c.catch(changesRecord(jobName, oneOf(w.random, "promised", "value")), w.group...)
		w.tasks.Go(func() { c.once(1, lease{ttl: 5 * second}, 2*second, func(*hold) {}) })
		sprung = step.sprung(patience) && sprung
		stopped = append(stopped, step)
	}
	if sprung {
		w.reach(OnTarget)
	}
	for _, step := range shuffled(w.random, stopped) {
		step.open()
		time.Sleep(100 * ms)
	}
}

// lateRelease delivers a release after its client has the name again.
func lateRelease(w *world) {
	w.foundOdd()
	c := w.clientOn(w.group...)
	first := c.try(mainName, lease{ttl: second})
	late := c.catch(deletes(mainName), w.group...)
	w.tasks.Go(func() { first.release() })
	sprung := late.sprung(patience)
	late.orphan()
	time.Sleep(1100 * ms)
	again := c.try(mainName, lease{ttl: 5 * second})
	late.open()
	if sprung && again != nil {
		w.challenge(mainName, patience, w.group...)
	}
	again.release()
}

// lateAcquire delivers an acquire after its lock was released.
func lateAcquire(w *world) {
	w.foundOdd()
	c := w.clientOn(w.group...)
	late := c.catch(sets(mainName), w.group...)
	w.tasks.Go(func() { c.try(mainName, lease{ttl: 30 * second}).release() })
	sprung := late.sprung(patience)
	late.orphan()
	time.Sleep(oneOf(w.random, second, 8*second))
	late.open()
	if sprung {
		w.reach(OnTarget)
		w.expectFree(NothingStranded, 6*second, mainName)
	}
}

// lostRenewal loses the replies to the renewal that finds the lock gone.
func lostRenewal(w *world) {
	w.foundOdd()
	c, operator := w.clientOn(w.group...), w.clientOn(w.group...)
	first := c.acquire(mainName, lease{ttl: 3 * second}, patience)
	time.Sleep(50 * ms)
	operator.deleteByHand(mainName)
	between := operator.acquire(mainName, lease{ttl: second}, patience)
	between.release()
	operator.close()
	// An engine whose renewals set no key springs no trap, and must report the loss all the same.
	renewal := c.catch(sets(mainName), w.group...)
	renewal.sprung(1500 * ms)
	renewal.orphan()
	renewal.open()
	time.Sleep(3 * second)
	if first != nil && between != nil {
		w.reach(OnTarget)
		w.expect(LossReported, first.release(), "%s was never told that %s came and went", first, between)
	}
}

// piecemealLoss shows a holder the masters that a rival had used, one renewal at a time.
func piecemealLoss(w *world) {
	w.found(3)
	h := w.halves()
	c, operator := w.clientOn(w.group...), w.clientOn(h.left...)
	first := c.acquire(mainName, outlasting, patience)
	time.Sleep(50 * ms)
	operator.deleteByHand(mainName)
	between := operator.acquire(mainName, lease{ttl: second}, patience)
	between.release()
	if first == nil || between == nil {
		return
	}
	for _, m := range h.left {
		c.reachOnly(m, h.right[1])
		time.Sleep(1500 * ms)
		first.failed(first.lock.Extend(context.Background(), outlasting.ttl))
		time.Sleep(50 * ms)
	}
	w.reach(OnTarget)
	w.expect(LossReported, first.release(), "%s was never told that %s came and went", first, between)
}

// stolenLock has a holder renew while the masters that it reaches have a rival's key in place of its own.
func stolenLock(w *world) {
	w.found(3)
	h := w.halves()
	l := lease{ttl: 20 * second, fixed: true, shared: w.chance(0.5)}
	c, operator := w.clientOn(w.group...), w.clientOn(h.left...)
	first := c.acquire(mainName, l, patience)
	time.Sleep(50 * ms)
	operator.deleteByHand(mainName)
	rival := operator.acquire(mainName, l, patience)
	if !l.shared {
		c.reachOnly(oneOf(w.random, w.group, h.right)...)
	}
	if first != nil && rival != nil {
		w.reach(OnTarget)
		w.expect(LossReported, first.lock.Extend(context.Background(), l.ttl) != nil, "%s renews a lock that %s has", first, rival)
	}
	first.release()
	rival.release()
}

// secondResume gives one hand-over to two receivers.
func secondResume(w *world) {
	w.foundOdd()
	held := w.clientOn(w.group...).acquire(mainName, outlasting, patience)
	text := must(held.lock.Handover(context.Background()))
	var holds []*hold
	for range 2 {
		c := w.clientOn(w.group...)
		holds = append(holds, c.begin("Resume", outlasting, mainName).holdsLock(c.Resume(context.Background(), text, outlasting.options()...)))
	}
	if holds[0] != nil {
		w.reach(OnTarget)
	}
	for _, resumed := range holds {
		resumed.release()
	}
}

// overtakingRelease holds an acquire up on the way to a distant master, while its lock is won and released.
func overtakingRelease(w *world) {
	h := w.foundOdd()
	w.locked(func() { w.quality.latency = 10 * ms })
	c := w.clientOn(w.group...)
	c.acquire("b", lease{ttl: second}, patience).release()
	time.Sleep(100 * ms)
	late := c.catch(sets(mainName), h.pivot)
	c.try(mainName, outlasting).release()
	if late.sprung(100 * ms) {
		w.reach(OnTarget)
	}
	late.open()
	time.Sleep(200 * ms)
	w.expectAbsent(NothingStranded, h.pivot, mainName)
}

// readers has a writer ask while some readers have left or run out, and one has not.
func readers(w *world) {
	h := w.foundOdd()
	c, dying := w.clientOn(h.left...), w.clientOn(h.left...)
	var last, brief, leaving *hold
	for _, enter := range shuffled(w.random, []func(){
		func() { last = c.try(mainName, lease{ttl: oneOf(w.random, second, 20*second), shared: true}) },
		func() { brief = dying.try(mainName, lease{ttl: 300 * ms, shared: true}); dying.crash() },
		func() { leaving = c.try(mainName, lease{ttl: 30 * second, shared: true}) },
	}) {
		enter()
	}
	w.expect(ReadersShare, last != nil && brief != nil && leaving != nil, "a reader was refused beside the others")
	if w.chance(0.3) && last != nil && last.lease.ttl > second {
		// The readers cannot put their keys back, so only the copy keeps a writer out.
		resume := c.link(h.pivot).stall()
		h.pivot.loseData(w.random)
		w.repair()
		w.challenge(mainName, patience, h.right...)
		resume()
	}
	leaving.release()
	w.challenge(mainName, 2*second, h.right...)
	last.release()
	w.expectFree(NamesFree, patience, mainName)

	writer := c.acquire(mainName, lease{ttl: second}, patience)
	w.clientOn(h.right...).try(mainName, lease{ttl: second, shared: true}).release()
	writer.release()
}

// semaphore has more callers than slots, each on a majority of its own.
func semaphore(w *world) {
	w.foundOdd()
	l := lease{ttl: 5 * second, limit: 2 + w.IntN(3)}
	var holds []*hold
	for range l.limit + 2 {
		if held := w.clientOn(w.halves().left...).acquire(mainName, l, patience); held != nil {
			holds = append(holds, held)
		}
	}
	w.reach(OnTarget)
	w.expect(SlotsUsed, len(holds) >= l.limit, "%d callers got in, under a limit of %d", len(holds), l.limit)
	for _, held := range holds {
		held.release()
	}
}

// forcedSlots frees a semaphore's second slot by force, in a client that waits
// for the plain lock of that name behind a dead waiter.
func forcedSlots(w *world) {
	w.foundOdd()
	plain, limited := lease{ttl: 5 * second}, lease{ttl: 5 * second, limit: 2}
	holder, dead, c := w.clientOn(w.group...), w.clientOn(w.group...), w.clientOn(w.group...)
	holds := []*hold{holder.acquire(mainName, limited, patience), holder.acquire(mainName, limited, patience)}
	for _, waiter := range []*client{dead, c} {
		w.tasks.Go(func() { waiter.acquire(mainName, plain, 4*second).release() })
		time.Sleep(200 * ms)
	}
	dead.crash()
	for _, held := range holds {
		if held != nil && held.slot == 0 {
			held.release()
		}
	}
	time.Sleep(200 * ms)
	c.forceRelease(mainName)
	w.tasks.Wait()
	w.reach(OnTarget)
}

// downSpare has a new client ask for a lock while the spare in its list refuses connections.
func downSpare(w *world) {
	w.found(1)
	spare := w.newMaster("")
	spare.kill()
	held := w.newClient(w.random, []*master{w.group[0], spare}).try(mainName, lease{ttl: second})
	w.reach(OnTarget)
	w.expect(NamesFree, held != nil, "a spare that is down keeps a new client from a free name")
	held.release()
}

// ownLeftover has a try meet the keys of its own first attempt, whose release is late.
func ownLeftover(w *world) {
	w.found(3)
	c, stray := w.clientOn(w.group...), w.clientOn(w.group[0])
	c.acquire(mainName, lease{ttl: second}, patience).release()
	time.Sleep(patience)
	stray.catch(deletes(mainName), w.group[0])
	stray.try(mainName, lease{ttl: 5 * second})

	// One master refuses and one is slow, so the first attempt is given up though it has a majority.
	resume, late := c.link(w.group[2]).mute(), c.catch(deletes(mainName), w.group[1:]...)
	w.tasks.Go(func() {
		sprung := late.anySprung(patience)
		resume()
		time.Sleep(w.upTo(300 * ms))
		late.open()
		if sprung {
			w.reach(OnTarget)
		}
	})
	held := c.try(mainName, lease{ttl: 5 * second})
	w.expect(NamesFree, held != nil, "a try was refused for the keys of its own attempt")
	held.release()
	stray.crash()
}

// cancelledLeftover has a try meet the keys of the call before it, which ran out of time and whose release is late.
// That call may have asked to read, in which case its keys do not name it.
func cancelledLeftover(w *world) {
	const name = "cancelled"
	w.found(3)
	c := w.clientOn(w.group...)
	c.acquire(name, lease{ttl: second}, patience).release()
	time.Sleep(patience)

	var muted []func()
	for _, m := range w.group {
		muted = append(muted, c.link(m).mute())
	}
	late := c.catch(deletes(name), w.group...)
	c.acquire(name, lease{ttl: 5 * second, shared: w.upTo(second) < second/2}, 50*ms).release()
	for _, resume := range muted {
		resume()
	}
	if late.anySprung(patience) {
		w.reach(OnTarget)
	}
	w.tasks.Go(func() {
		time.Sleep(w.upTo(second))
		late.open()
	})
	held := c.try(name, lease{ttl: 5 * second})
	w.expect(NamesFree, held != nil, "a try was refused for the keys of a call that had run out of time")
	held.release()
}

// sameInstant has two callers of one client ask at once, when the clock cannot tell their attempts apart.
func sameInstant(w *world) {
	w.foundOdd()
	c := w.clientOn(w.group...)
	c.acquire(mainName, lease{ttl: second}, patience).release()
	for range 2 {
		w.tasks.Go(func() {
			held := c.try(mainName, lease{ttl: second})
			time.Sleep(200 * ms)
			held.release()
		})
	}
	w.reach(OnTarget)
	time.Sleep(second)
}
