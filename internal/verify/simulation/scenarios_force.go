package simulation

import (
	"context"
	"io"
	"time"
)

// deleteByHand frees a name on the masters that the client reaches as an earlier
// release does, with no note that would stop its holder from putting it back.
func (c *client) deleteByHand(name string) {
	c.forceRelease(name)
	time.Sleep(50 * ms)
	const deleteNotes = "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end"
	c.world.locked(func() {
		for _, m := range c.mastersLocked() {
			m.server.Connect(io.Discard).Do("EVAL", deleteNotes, "0", "*__redfence__forced:*")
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
