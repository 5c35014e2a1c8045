package simulation

import (
	"context"
	"io"
	"time"
)

// deleteByHand frees a name on the masters that the client reaches, as one who edits
// their ledgers would, with no note that would stop its holder from putting it back.
func (c *client) deleteByHand(name string) {
	c.forceRelease(name)
	time.Sleep(50 * ms)
	c.world.locked(func() {
		for _, m := range c.mastersLocked() {
			for _, field := range m.forcedFieldsLocked(name) {
				m.server.Connect(io.Discard).Do("HDEL", stateKey, field)
			}
		}
	})
}

// anyKind draws a lease that outlasts a scenario, for a plain lock, a reader or a slot.
func (w *world) anyKind() lease {
	l := lease{ttl: 20 * second, fixed: true}
	l.shared, l.limit = w.chance(0.4), oneOf(w.random, 0, 2)
	if l.shared {
		l.limit = 0
	}
	return l
}

// fill takes all that a lease's kind can have of mainName, or two places among its readers.
func (c *client) fill(l lease) (holds []*hold) {
	holds = append(holds, c.acquire(mainName, l, patience))
	if l.shared || l.limit > 1 {
		holds = append(holds, c.acquire(mainName, l, patience))
	}
	time.Sleep(50 * ms)
	return holds
}

// evictedLock evicts the keys of a held name on every master, just before a rival asks for it.
func evictedLock(w *world) {
	w.found(oneOf(w.random, 1, 3))
	c := w.clientOn(w.group...)
	for _, l := range []lease{{}, {shared: true}, {limit: 2}} {
		l.ttl = 3 * second
		holds := c.fill(l)
		l.shared = false
		for range 3 {
			for _, m := range w.group {
				m.evict(func() bool { return true })
			}
			rival := w.clientOn(w.group...)
			rival.acquire(mainName, l, oneOf(w.random, 0, patience)).release()
			rival.close()
			time.Sleep(w.upTo(2 * second))
		}
		for _, held := range holds {
			if held != nil {
				w.reach(OnTarget)
				w.expect(LockKept, !held.release(), "%s was lost to an eviction", held)
			}
		}
		w.expectFree(NamesFree, patience, mainName)
	}
}

// lateForce has a forced release reach one master late, or twice, when others have the name there.
func lateForce(w *world) {
	h, l := w.foundOdd(), w.anyKind()
	first, operator := w.clientOn(w.group...), w.clientOn(w.group...)
	evicted := first.fill(l)
	path := operator.link(h.pivot)
	resume := path.stall()
	operator.forceRelease(mainName)
	for _, held := range evicted {
		held.release()
	}
	time.Sleep(50 * ms)
	later := w.clientOn(h.left...).fill(l)
	if w.chance(0.5) {
		unmute := path.mute()
		resume()
		time.Sleep(second)
		path.reset()
		resume = unmute
	}
	resume()
	time.Sleep(2 * second)
	if later[0] != nil {
		w.reach(OnTarget)
	}
	l.shared = false
	w.clientOn(h.right...).try(mainName, l)
}

// forcedComeback shows a holder that was forced out only one of the masters that its successor has used.
func forcedComeback(w *world) {
	w.found(3)
	h, l := w.halves(), w.anyKind()
	c, operator := w.clientOn(w.group...), w.clientOn(h.left...)
	evicted := c.fill(l)
	operator.forceRelease(mainName)
	l.shared = false
	for _, between := range operator.fill(l) {
		between.release()
	}
	time.Sleep(50 * ms)
	c.reachOnly(h.right...)
	if first := evicted[0]; first != nil {
		w.reach(OnTarget)
		w.expect(LossReported, first.lock.Extend(context.Background(), l.ttl) != nil, "%s renews a lock that another has had meanwhile", first)
	}
}
