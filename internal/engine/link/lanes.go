package link

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/view"
)

// closeLimit is how long the lanes get to send what is queued.
const closeLimit = 3 * time.Second

// Lanes is the lanes to all masters of a group.
type Lanes struct {
	lanes []*lane.Lane
	view  *view.View
	// overloaded is the set of the masters whose lanes are overloaded.
	overloaded atomic.Uint64
	watching   atomic.Bool
}

// Send queues operations for every master. It never blocks.
func (g *Lanes) Send(ops ...script.Op) { g.SendTo(quorum.All(len(g.lanes)), ops...) }

// SendTo queues operations for some masters. A reply may be delivered before it returns.
func (g *Lanes) SendTo(masters quorum.Set, ops ...script.Op) {
	g.Watch()
	for _, op := range ops {
		// The claim is ended before any lane looks, so that each lane has either sent the claim or never will.
		if _, ends := op.(script.Ending); ends {
			op.Base().Claim.Ended.Store(true)
		}
	}
	now := time.Now()
	for master := range masters.Each() {
		g.lanes[master].Push(now, ops)
	}
}

// Watch has each master asked how it stands about once a second, from now on.
func (g *Lanes) Watch() {
	if !g.watching.Load() && !g.watching.Swap(true) {
		for _, l := range g.lanes {
			l.Watch()
		}
	}
}

// Watched reports whether Watch has been called, so that what the client knows of the masters is fresh.
func (g *Lanes) Watched() bool { return g.watching.Load() }

// Stalled reports whether each of masters has failed, or has kept its lane
// waiting for limit longer than is usual for it.
func (g *Lanes) Stalled(masters quorum.Set, limit time.Duration) bool {
	for i := range masters.Each() {
		if distance, waited := g.lanes[i].Pace(); g.view.Cause(i) == nil && waited <= limit+2*distance.Least() {
			return false
		}
	}
	return true
}

// RoundTrip is the time that the farthest of masters takes to answer, of those that are not stalled.
func (g *Lanes) RoundTrip(masters quorum.Set) (longest time.Duration) {
	for i := range masters.Each() {
		if distance, waited := g.lanes[i].Pace(); g.view.Cause(i) == nil && waited <= 2*distance.Least() {
			longest = max(longest, distance.Least())
		}
	}
	return longest
}

// stall is the time after which a call to master counts as slow.
func (g *Lanes) stall(master int) time.Duration {
	distance, _ := g.lanes[master].Pace()
	return distance.Stall()
}

// Shedding returns the masters that are too overloaded for an attempt that must
// finish by deadline, if no majority can be had without them.
func (g *Lanes) Shedding(deadline time.Time) (shedding quorum.Set) {
	for i := range quorum.Set(g.overloaded.Load()).Each() {
		if g.lanes[i].Sheds(deadline) {
			shedding |= quorum.Only(i)
		}
	}
	if shedding == 0 {
		return 0
	}
	electorate, out := g.view.Electorate(), shedding
	for i := range (electorate.All() &^ shedding).Each() {
		if _, waited := g.lanes[i].Pace(); g.view.Cause(i) != nil || waited > lane.MinStall {
			out |= quorum.Only(i)
		}
	}
	if !electorate.Hopeless(out) {
		return 0
	}
	return shedding
}

// drain lets the lanes send what is queued, within a bound.
func (g *Lanes) drain() {
	var drains sync.WaitGroup
	deadline := time.Now().Add(closeLimit)
	for _, l := range g.lanes {
		drained := l.Close()
		drains.Go(func() {
			for {
				// A master gets time for one call on a dead connection and one on a new one.
				distance, waited := l.Pace()
				patience := min(2*distance.Stall()-waited, time.Until(deadline))
				if patience <= 0 {
					return
				}
				select {
				case <-drained:
					return
				case <-time.After(patience):
				}
			}
		})
	}
	drains.Wait()
}
