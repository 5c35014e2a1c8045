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

	// A lane is overloaded once its backlog has been worth more than targetDelay
	// for all of burstLength, or at once if it is worth hopelessDelay.
	targetDelay   = 200 * time.Millisecond
	burstLength   = 500 * time.Millisecond
	hopelessDelay = 2 * time.Second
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

// Overloaded reports whether new attempts should be shed.
//
// As in CoDel, a queue is bad only if it stands: a burst drains by itself, and is
// let through. The lane does not shed attempts itself, since each lane would pick
// others, and few would keep a majority. It says that it is overloaded, and the
// client then sends new attempts to no master at all.
func (m *Machine) Overloaded() bool { return m.overloaded }

// gauge follows every change of the backlog.
func (m *Machine) gauge(now time.Time) {
	var delay time.Duration
	if waiting := m.backlog.sendable(); waiting > script.MaxBatch && m.Healthy() {
		// Each acquire that is sent will need room for its release too.
		calls := float64(waiting+len(m.backlog.arrivals)) / float64(m.fullCall*m.distance.window(m.mostCalls))
		delay = time.Duration(calls * float64(m.distance.Typical))
	}
	switch {
	case delay <= targetDelay/2:
		m.standingSince = time.Time{}
	case delay > targetDelay && m.standingSince.IsZero():
		m.standingSince = now
	}
	m.overloaded = delay > hopelessDelay || (delay > targetDelay && now.Sub(m.standingSince) >= burstLength)
}
