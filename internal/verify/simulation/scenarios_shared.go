package simulation

import "time"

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
