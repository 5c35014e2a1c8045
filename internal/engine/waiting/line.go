package waiting

import (
	"container/list"
	"slices"
	"time"
)

// slotLine is a client's callers who wait for a slot under one name and limit.
// No more than the limit can be served at once, so only that many have a place on
// the masters, and the rest cost them nothing. Its fields are guarded by Queue.mu.
type slotLine struct {
	active  []*waiter // in the order of their tickets
	backlog list.List
	reason  error // why the last attempt of any of them failed
	tickets tickets
	// passedAt is when a release last failed to pass its slot on, since another client's waiter was ahead.
	passedAt time.Time
}

// joinLine puts a caller at the end of its line. The caller holds mu.
func (q *Queue) joinLine(want *want, reason error) *waiter {
	key := q.keyOf(want)
	line := q.lines[key]
	if line == nil {
		line = &slotLine{}
		q.lines[key] = line
	}
	p := q.newPlace(want, &line.tickets)
	p.line = line
	p.learn(reason)
	w := q.append(p, want)
	if len(line.active) < want.Slots() {
		q.activate(w)
	} else {
		p.inBacklog = line.backlog.PushBack(w)
	}
	return w
}

func (q *Queue) activate(w *waiter) {
	p := w.place
	p.inBacklog, p.reason = nil, p.line.reason
	p.line.active = append(p.line.active, w)
	q.open(p)
	w.turn <- 0
}

// leaveLine takes w out of its line, and lets the next caller move up. The caller holds mu.
func (q *Queue) leaveLine(w *waiter) {
	line := w.place.line
	if w.place.inBacklog != nil {
		line.backlog.Remove(w.place.inBacklog)
		return
	}
	line.active = slices.DeleteFunc(line.active, func(other *waiter) bool { return other == w })
	if front := line.backlog.Front(); front != nil {
		next := line.backlog.Remove(front).(*waiter)
		q.activate(next)
		// It is in line before w can release, so that no later caller passes it.
		if next.place.hasQuorum() {
			q.enlist(next)
		}
	}
	q.close(w.place)
	if len(line.active) == 0 {
		delete(q.lines, q.keyOf(&w.want))
	}
}

// firstIdle is the first waiter that has no attempt under way, or nil.
func (l *slotLine) firstIdle() *waiter {
	for _, w := range l.active {
		if !w.attempting && w.prepared == nil {
			return w
		}
	}
	return nil
}
