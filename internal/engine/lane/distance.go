package lane

import "time"

const (
	// MinStall is the least time after which a call counts as slow.
	MinStall = 500 * time.Millisecond
	// callCost is about what a call costs both ends beyond its operations. A master
	// that is nearer than two of these gets one call at a time, and full batches.
	callCost = 300 * time.Microsecond
	// smallBatch is the most operations in flight with which a call's time is mostly the network's.
	smallBatch = 8
)

// Distance is how far away a master is. It has only the calls of the last three seconds,
// so it follows a master that moves, and forgets a call that was slow.
//
// The time of a call that waited behind the lane's own work says little. A lane that has had
// only such calls for a second lets them end, and makes an empty one (see Machine.nextCall).
type Distance struct {
	// seconds has the latest first. That began at since.
	seconds [3]struct{ least, longest time.Duration }
	since   time.Time
	// measuredAt is when a call last showed the distance.
	measuredAt time.Time
}

// Least is the time of the fastest of the recent calls.
func (d *Distance) Least() (least time.Duration) {
	for _, second := range d.seconds {
		if second.least != 0 && (least == 0 || second.least < least) {
			least = second.least
		}
	}
	return least
}

// observe takes in a call, and how many operations were in flight when it began, its own included.
func (d *Distance) observe(now time.Time, took time.Duration, operations int) {
	took = min(max(took, 1), MinStall)
	d.seconds[0].longest = max(d.seconds[0].longest, took)
	if least := d.Least(); operations > smallBatch && least != 0 {
		if took > least+least/4+callCost {
			return
		}
		// It shows that the master is no farther than it was. Taking its own time would let a queue pass for distance.
		took = min(took, least)
	}
	if d.measuredAt = now; now.Sub(d.since) >= Heartbeat {
		copy(d.seconds[1:], d.seconds[:])
		d.seconds[0].least, d.seconds[0].longest, d.since = took, took, now
	}
	d.seconds[0].least = min(d.seconds[0].least, took)
}

// isStale reports whether it is time for an empty call.
func (d *Distance) isStale(now time.Time) bool {
	return !d.measuredAt.IsZero() && now.Sub(d.measuredAt) >= Heartbeat
}

// Stall is the time after which a call counts as slow. It leaves time for a new connection's handshake.
func (d *Distance) Stall() time.Duration {
	return MinStall + 3*d.Least() + max(d.seconds[0].longest, d.seconds[1].longest)
}

// window is how many calls may be in flight.
func (d *Distance) window(most int) int { return max(1, min(most, int(d.Least()/callCost))) }

// spacing is the pause between calls once half the window is in flight. Without
// it a burst would fill the window, and the next operation would wait a whole round trip.
func (d *Distance) spacing(window int) time.Duration { return d.Least() / time.Duration(window/2+1) }
