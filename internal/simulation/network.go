package simulation

import (
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

func (w *world) calm() bool { return w.now >= w.length }

// happens draws an event that occurs only in the time of faults.
func (w *world) happens(chance float64) bool {
	return chance > 0 && !w.calm() && w.random.Float64() < chance
}

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit) + 1))
}

func (w *world) latency(slow float64) time.Duration {
	if w.happens(slow) {
		return w.upTo(w.lag)
	}
	return 100*time.Microsecond + w.upTo(time.Millisecond)
}

// majority is a random set of just enough masters.
func (w *world) majority() quorum.Set {
	set := quorum.All(len(w.masters))
	for set.Len() > quorum.Size(len(w.masters)) {
		set &^= quorum.Only(w.random.IntN(len(w.masters)))
	}
	return set
}

// reachable is the masters that the requests of a new round get to.
func (w *world) reachable() quorum.Set {
	if w.happens(w.bare) {
		return w.majority()
	}
	return quorum.All(len(w.masters))
}

// send carries r to masters, in no order. A master may run it never, once or
// twice, and deliver, which may be nil, gets at most one reply from each.
func (c *client) send(to quorum.Set, r request, deliver func(master int, reply reply)) {
	w := c.world
	var answered quorum.Set
	for i := range to.Each() {
		arrive := func() {
			reply := c.execute(w.masters[i], r)
			if deliver == nil || w.happens(w.lost/2) {
				return
			}
			w.after(w.latency(w.slow/2), func() {
				if answered.Has(i) {
					return
				}
				answered |= quorum.Only(i)
				if reply.outsider {
					c.notice()
				}
				deliver(i, reply)
			})
		}
		if !w.happens(w.lost) {
			w.after(w.latency(w.slow), arrive)
		}
		if w.happens(w.duplicate) {
			w.reach(Duplicate)
			w.after(w.latency(0.5), arrive)
		}
	}
}

func (c *client) execute(m *master, r request) reply {
	if c.world.now < m.upAt {
		return reply{answer: quorum.Unknown}
	}
	reply := m.apply(r)
	if c.world.trace != nil {
		c.world.log("m%d runs for c%d: %v: %v", m.index, c.index, r, reply)
	}
	return reply
}
