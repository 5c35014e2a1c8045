package simulation

import (
	"context"
	"time"
)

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
