package lane

import (
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/script"
)

const (
	// maxBacklog bounds the live operations that wait for one master.
	maxBacklog = 1 << 18
	// minSweep is the length from which a backlog is swept for obsolete operations.
	minSweep = 1024
	// maxCallBytes keeps a call short on a narrow link.
	maxCallBytes = 64 << 10
	// renewalShare is the eighths of a call that renewals may take, which leaves room for releases.
	renewalShare = 7
)

// backlog is what a lane has yet to send. Behind a frozen master most operations
// become obsolete at once, so it stays as small as the work that is still live.
//
// Work that has begun goes before new work. A lock that is held can then be kept
// and given back however many acquires wait, and each attempt that has got its
// keys is finished before the next is started.
type backlog struct {
	master int
	// renewals go first, by nearest deadline.
	renewals []entry
	unsorted bool
	// sequels are the releases, endorsements and records of work that has begun.
	sequels []entry
	// arrivals are acquires and all that must keep its order among them.
	arrivals []entry
	// suspects were in a call that the master refused, and go in calls of their own.
	suspects []entry
	// blocked wait for a call to end.
	blocked []entry
	// deferred are endings that the master refused, and wait out a pause.
	deferred []entry

	sweepAt int
	// joining counts, by place in a wait queue, the acquires in flight that keep it.
	joining map[*script.Claim]int

	// Raises are kept by counter, which bounds them. known is what the master's counters are at least.
	wanted, known [script.CounterCount]int64
	dirty         []uint16
}

func (q *backlog) parts() [6]*[]entry {
	return [...]*[]entry{&q.renewals, &q.sequels, &q.arrivals, &q.suspects, &q.blocked, &q.deferred}
}

// sendable counts the operations that could go now.
func (q *backlog) sendable() int {
	return len(q.renewals) + len(q.sequels) + len(q.arrivals) + len(q.suspects)
}

func (q *backlog) len() int { return q.sendable() + len(q.blocked) + len(q.deferred) }

// oldestArrival is how long the first of the arrivals has waited.
func (q *backlog) oldestArrival(now time.Time) time.Duration {
	if len(q.arrivals) == 0 {
		return 0
	}
	return now.Sub(q.arrivals[0].Base().Start)
}

// ready reports whether there is anything to send now.
func (q *backlog) ready() bool { return q.sendable()+len(q.dirty) > 0 }

// partFor returns the part that e waits in.
func (q *backlog) partFor(e entry) *[]entry {
	if e.share != 0 {
		return &q.suspects
	}
	switch op := e.Op.(type) {
	case *script.Extend:
		q.unsorted = true
		return &q.renewals
	case *script.Question:
		if op.Sequel {
			return &q.sequels
		}
	case *script.Release:
		if len(op.After) == 0 {
			return &q.sequels
		}
	case *script.Endorse:
		// Otherwise its acquire is still among the arrivals.
		if op.Claim.Sent.Has(q.master) {
			return &q.sequels
		}
	}
	return &q.arrivals
}

// push reports false when the backlog is full.
func (q *backlog) push(op script.Op) bool {
	if q.len() >= max(q.sweepAt, minSweep) {
		q.keep(func(e entry) bool { return !obsolete(e.Op, q.master, op.Base().Start) })
	}
	if q.len() >= maxBacklog {
		// A full backlog cannot grow to the length of its next sweep, so each refusal brings that closer.
		q.sweepAt -= minSweep
		return false
	}
	part := q.partFor(entry{Op: op})
	*part = append(*part, entry{Op: op})
	return true
}

// keep drops the entries that it is not told to keep.
func (q *backlog) keep(wanted func(entry) bool) {
	for _, part := range q.parts() {
		*part = slices.DeleteFunc(*part, func(e entry) bool { return !wanted(e) })
	}
	q.sweepAt = 2 * q.len()
}

// putBack returns entries to the front, and after them those that may have waited for a call to end.
func (q *backlog) putBack(entries []entry) {
	if len(entries)+len(q.blocked) == 0 {
		return
	}
	fronts := map[*[]entry][]entry{}
	for _, e := range slices.Concat(entries, q.blocked) {
		part := q.partFor(e)
		fronts[part] = append(fronts[part], e)
	}
	q.blocked = nil
	for part, front := range fronts {
		*part = slices.Insert(*part, 0, front...)
	}
}

// fill moves up to count operations into c. It calls late for each acquire that would be
// answered too late, if the answer took roundTrip.
func (q *backlog) fill(c *Call, count int, now time.Time, roundTrip time.Duration, late func(entry)) {
	if q.unsorted {
		slices.SortFunc(q.renewals, func(a, b entry) int { return a.Op.(*script.Extend).Deadline.Compare(b.Op.(*script.Extend).Deadline) })
		q.unsorted = false
	}
	f := filling{backlog: q, call: c, now: now, roundTrip: roundTrip, late: late}
	if c.suspects {
		q.suspects = f.take(q.suspects, q.suspects[0].share, maxCallBytes)
	} else {
		q.renewals = f.take(q.renewals, count*renewalShare/8, maxCallBytes*renewalShare/8)
		q.sequels = f.take(q.sequels, count, maxCallBytes)
		q.arrivals = f.take(q.arrivals, count, maxCallBytes)
		q.takeRaises(c)
	}
	for _, op := range c.Ops {
		op.Base().Claim.Flying.Add(q.master)
		if place := placeKeptBy(op); place != nil {
			if q.joining == nil {
				q.joining = map[*script.Claim]int{}
			}
			q.joining[place]++
		}
	}
}

// filling is one call being filled.
type filling struct {
	*backlog
	call      *Call
	now       time.Time
	roundTrip time.Duration
	late      func(entry)
}

// take fills the call from the front of entries, up to a count and a size, and returns the rest.
func (f filling) take(entries []entry, count, bytes int) []entry {
	c, taken := f.call, 0
	for ; taken < len(entries) && len(c.entries) < count && c.bytes < bytes; taken++ {
		switch e := entries[taken]; {
		case obsolete(e.Op, f.master, f.now):
		case f.tooLate(e.Op):
			f.late(e)
		case f.overtakes(e.Op):
			f.blocked = append(f.blocked, e)
		default:
			if !ends(e.Op) {
				e.Base().Claim.Sent.Add(f.master)
			}
			if place := placeKeptBy(e.Op); place != nil {
				place.Sent.Add(f.master)
			}
			c.entries, c.Ops, c.bytes = append(c.entries, e), append(c.Ops, e.Op), c.bytes+size(e.Op)
		}
	}
	clear(entries[:taken])
	if taken == len(entries) && cap(entries) <= 8*minSweep {
		return entries[:0]
	}
	return entries[taken:]
}

// tooLate reports whether op is an acquire that has waited until it can no longer
// finish in time. Sending it would cost the master a grant and a release for nothing.
func (f filling) tooLate(op script.Op) bool {
	acquire, ok := op.(*script.Acquire)
	return ok && !acquire.Deadline.IsZero() && acquire.Deadline.Sub(f.now) < f.roundTrip && f.now.Sub(acquire.Start) > f.roundTrip
}

// overtakes reports whether op, if sent now, could arrive before an operation that it must follow.
// Calls in flight use different connections, so a master may run them in any order.
func (q *backlog) overtakes(op script.Op) bool {
	flies := func(claim *script.Claim) bool { return claim.Flying.Has(q.master) }
	r := op.Base()
	_, leaves := op.(*script.Leave)
	return flies(r.Claim) || slices.ContainsFunc(r.After, flies) || (leaves && q.joining[r.Claim] > 0)
}

// land follows the end of a call.
func (q *backlog) land(c *Call) {
	for _, op := range c.Ops {
		op.Base().Claim.Flying.Remove(q.master)
		if place := placeKeptBy(op); place != nil {
			q.joining[place]--
			if q.joining[place] == 0 {
				delete(q.joining, place)
			}
		}
	}
}

func (q *backlog) raise(counter uint16, token int64) {
	if q.wanted[counter] == 0 {
		q.dirty = append(q.dirty, counter)
	}
	q.wanted[counter] = max(q.wanted[counter], token)
}

// takeRaises gives c the raises above what the master is known to have.
func (q *backlog) takeRaises(c *Call) {
	for len(q.dirty) > 0 && len(c.Raises) < script.MaxBatch {
		counter := q.dirty[len(q.dirty)-1]
		if q.wanted[counter] > q.known[counter] {
			c.Raises = append(c.Raises, script.Counter{Index: int(counter), Value: q.wanted[counter]})
		}
		q.wanted[counter], q.dirty = 0, q.dirty[:len(q.dirty)-1]
	}
}

// forgetRaises drops the raises, which only save a later acquire its second round.
func (q *backlog) forgetRaises() {
	for _, counter := range q.dirty {
		q.wanted[counter] = 0
	}
	q.dirty = q.dirty[:0]
}
