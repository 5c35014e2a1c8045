package lane

import (
	"time"

	"github.com/redfence/redfence/internal/engine/script"
)

const (
	// MinStall is the least time after which a call counts as slow.
	MinStall = 500 * time.Millisecond
	// callCost is about what a call costs both ends beyond its operations. A master
	// that is nearer than two of these gets one call at a time, and full batches.
	callCost = 300 * time.Microsecond
	// smallBatch is the most operations in a call whose time is mostly the network's.
	smallBatch = 8
	// crowdedDelay is how much longer than the fastest a large call may take before less is kept in flight.
	crowdedDelay = 100 * time.Millisecond
	// longCall is how much longer than the fastest a large call may take before calls are
	// made smaller. It is more than crowdedDelay, since a master
	// that is late by a fixed time for each call would only do less with small ones.
	longCall = 250 * time.Millisecond
	// leastCallSize keeps what a call costs by itself small beside its operations.
	leastCallSize = script.MaxBatch / 8

	// A lane is overloaded once its backlog has been worth more than targetDelay
	// for all of burstLength, or at once if it is worth hopelessDelay. It stays so
	// until the backlog has been below the target for calmLength.
	targetDelay   = 200 * time.Millisecond
	burstLength   = 500 * time.Millisecond
	hopelessDelay = 2 * time.Second
	calmLength    = time.Second
)

// Distance is how far away a master is.
type Distance struct {
	// Least is about the time of the fastest of recent calls, and Typical their average.
	Least, Typical time.Duration
}

func (d *Distance) observe(took time.Duration, operations int) {
	took = min(took, MinStall)
	switch {
	case d.Typical == 0:
		d.Least, d.Typical = took, took
	case took < d.Least:
		d.Least = took
	case operations <= smallBatch:
		d.Least += min(took-d.Least, d.Least) / 64
	}
	d.Typical += (took - d.Typical) / 4
}

// Stall is the time after which a call counts as slow. It leaves time for a new connection's handshake.
func (d Distance) Stall() time.Duration { return MinStall + 4*d.Typical }

// window is how many calls may be in flight.
func (d Distance) window(most int) int { return max(1, min(most, int(d.Least/callCost))) }

// spacing is the pause between calls once half the window is in flight. Without
// it a burst would fill the window, and the next operation would wait a whole round trip.
func (d Distance) spacing(window int) time.Duration { return d.Least / time.Duration(window/2+1) }

// window is how many calls may be in flight now.
func (m *Machine) window() int { return m.distance.window(m.mostCalls - m.withheld) }

// adaptWindow follows the answer to a call. What a slow master has yet to run is
// a queue in which a renewal cannot go first and nothing can be shed. So while
// calls wait there, first their number halves and then their size, and the queue
// stands in the backlog.
func (m *Machine) adaptWindow(took time.Duration, operations int) {
	queued := took - m.distance.Least
	switch large := operations > smallBatch; {
	case large && queued > crowdedDelay && m.window() > 1:
		m.withheld = m.mostCalls - m.window()/2
	case large && queued > longCall:
		m.callSize = max(leastCallSize, m.callSize/2)
	case m.callSize < script.MaxBatch && queued < longCall/2:
		m.callSize *= 2
	case queued > crowdedDelay/2:
	default:
		m.withheld = max(0, m.withheld-1)
	}
}

// load is what a machine knows of its backlog.
type load struct {
	// withheld is how many of the calls that may be in flight are not made, since the master is slow.
	withheld int
	// callSize is the most operations in a call.
	callSize int
	// fullCall is how many operations the last call had that left some behind.
	fullCall int
	// delay is how long a new acquire would wait to be sent.
	delay time.Duration
	// The delay has been above its target from aboveSince, if it is now, and was last at aboveAt.
	aboveSince, aboveAt time.Time
	overloaded          bool
}

// Overloaded reports whether Sheds may be true.
//
// As in CoDel, a queue is bad only if it stands: a burst drains by itself, and
// is let through. Overload then outlasts the queue, since the callers that were
// shed are about to come back, and are no new burst.
func (m *Machine) Overloaded() bool { return m.overloaded }

// Sheds reports whether a new attempt should not be made, whose caller waits
// until deadline unless that is zero. An overloaded lane keeps its queue short,
// and keeps it for attempts that have time to finish, which are mostly the newest.
//
// The lane does not shed attempts itself. Each lane would pick others, and few
// would keep a majority, so the client asks the lanes before it sends to any.
func (m *Machine) Sheds(now, deadline time.Time) bool {
	// An attempt needs time for the call in flight, its own, a second round, and one more as a margin.
	const calls = 4
	hurried := !deadline.IsZero() && deadline.Sub(now) < m.delay+calls*m.distance.Typical
	return m.overloaded && (m.delay > targetDelay || hurried)
}

// gauge follows every change of the backlog.
func (m *Machine) gauge(now time.Time) {
	m.delay = 0
	if m.backlog.sendable() > m.fullCall && m.Healthy() {
		// Each acquire that is sent will need room for its release too.
		calls := float64(m.backlog.sendable()+len(m.backlog.arrivals)) / float64(m.fullCall*m.window())
		m.delay = time.Duration(calls * float64(m.distance.Typical))
	}
	if m.delay <= targetDelay {
		m.aboveSince, m.overloaded = time.Time{}, m.overloaded && now.Sub(m.aboveAt) < calmLength
		return
	}
	m.aboveAt = now
	if m.aboveSince.IsZero() {
		m.aboveSince = now
	}
	m.overloaded = m.overloaded || m.delay > hopelessDelay || now.Sub(m.aboveSince) >= burstLength
}
