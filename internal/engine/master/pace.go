package master

import "time"

const (
	// minStall is the least time after which a call's connection is taken for dead.
	minStall = 500 * time.Millisecond
	// callCost is about what a call costs both ends beyond its requests. A master
	// that is nearer than two of these gets one call at a time, and full batches.
	callCost = 300 * time.Microsecond
	// smallBatch is the most requests in a call whose time is mostly the network's.
	smallBatch = 8
)

// distance is how far away a master is.
type distance struct {
	least   time.Duration // about the fastest of recent calls
	typical time.Duration
}

func (d *distance) observe(took time.Duration, requests int) {
	took = min(took, minStall)
	switch {
	case d.typical == 0:
		d.least, d.typical = took, took
	case took < d.least:
		d.least = took
	case requests <= smallBatch:
		d.least += min(took-d.least, d.least) / 64
	}
	d.typical += (took - d.typical) / 4
}

// stall leaves time for a new connection's handshake.
func (d distance) stall() time.Duration { return minStall + 4*d.typical }

// window is how many calls may be in flight.
func (d distance) window(most int) int { return max(1, min(most, int(d.least/callCost))) }

// spacing is the pause between calls once half the window is in flight. Without
// it a burst would fill the window, and the next request would wait a whole round trip.
func (d distance) spacing(window int) time.Duration { return d.least / time.Duration(window/2+1) }
