package record

import (
	"slices"
	"time"
)

const (
	// slack is the difference between two clocks that is not worth a thought.
	slack = 2 * time.Second
	// Tolerance is the difference from which one of them is plainly wrong.
	Tolerance = time.Minute
)

// Clock is the time, as two opinions and the record give it.
type Clock struct {
	// Now says what is due. It is the earlier opinion, so that no one clock can run the future.
	Now Time
	// Best is what gets written down, such as when a schedule began, so that no host's clock can replay the past.
	Best Time
	// Own is this host's opinion, and Agreed says that the masters' is within the Tolerance of it.
	Own    Time
	Agreed bool
}

// Clock weighs this host's time against that of the masters. An opinion that is earlier than the
// record's last change does not count, so a clock that was reset stops no job. But the other must be
// nearer to that change, or masters whose clocks differ a little would let one host's run the future.
func (r *Record) Clock(own, masters Time) Clock {
	earlier, later := min(own, masters), max(own, masters)
	c := Clock{Now: earlier, Best: masters, Own: own, Agreed: later <= earlier.Add(Tolerance)}
	switch {
	case later <= earlier.Add(slack):
		c.Now, c.Best = own, own
	case c.Agreed:
		c.Best = own
	case !r.Exists():
		c.Now = masters
	case earlier.Add(Tolerance) < r.Seen && later-r.Seen < r.Seen-earlier:
		c.Now, c.Best = later, later
	}
	return c
}

// Touch follows every change.
func (r *Record) Touch(c Clock) { r.Seen = max(r.Seen, c.Now, 1) }

// leaveTheFuture undoes what was written while the clocks were ahead, once both say that they were.
// The times that were run early stay done, until an operator forgets them.
func (r *Record) leaveTheFuture(c Clock) {
	if !c.Agreed || r.Seen <= c.Now.Add(Tolerance) {
		return
	}
	r.Seen, r.Steered = c.Now, min(r.Steered, c.Now)
	for i := range r.Schedules {
		r.Schedules[i].Entered, r.Schedules[i].Awaited = min(r.Schedules[i].Entered, c.Now), min(r.Schedules[i].Awaited, c.Now)
	}
	r.Owed = slices.DeleteFunc(r.Owed, func(o Owed) bool { return o.Asked == 0 && o.Due > c.Now })
	for i := range r.Owed {
		r.Owed[i].Ready = min(r.Owed[i].Ready, c.Now)
	}
}
