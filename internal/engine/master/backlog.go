package master

import (
	"slices"
	"time"
)

const (
	// maxBacklog bounds the live requests that wait for one master.
	maxBacklog = 1 << 18
	// minSweep is the length from which a backlog is swept for obsolete requests.
	minSweep = 1024
	// maxRenewalShare leaves room in each call for requests other than renewals.
	maxRenewalShare = maxBatch * 7 / 8
)

// backlog is what a lane has yet to send. Behind a frozen master most requests
// become obsolete at once, so it stays as small as the work that is still live.
type backlog struct {
	master   int
	renewals []entry // go first, by nearest deadline
	unsorted bool
	others   []entry // in order of arrival
	blocked  []entry // wait for a call to end
	sweepAt  int
	joining  map[*Claim]int // by place, the acquires in flight that keep it

	// Raises are kept by counter, which bounds them.
	wanted [counterCount]int64
	dirty  []uint16
}

func (q *backlog) len() int { return len(q.renewals) + len(q.others) + len(q.blocked) }

// ready reports whether there is anything to send now.
func (q *backlog) ready() bool { return len(q.renewals)+len(q.others)+len(q.dirty) > 0 }

// push reports false when the backlog is full.
func (q *backlog) push(op Op) bool {
	if q.len() >= max(q.sweepAt, minSweep) {
		q.keep(func(e entry) bool { return !obsolete(e.Op, q.master, op.request().Start) })
	}
	if q.len() >= maxBacklog {
		q.sweepAt -= minSweep // refusals bring the next sweep closer, or there would be none
		return false
	}
	if _, renews := op.(*Extend); renews {
		q.renewals, q.unsorted = append(q.renewals, entry{Op: op}), true
	} else {
		q.others = append(q.others, entry{Op: op})
	}
	return true
}

func (q *backlog) raise(counter uint16, token int64) {
	if q.wanted[counter] == 0 {
		q.dirty = append(q.dirty, counter)
	}
	q.wanted[counter] = max(q.wanted[counter], token)
}

// keep drops the entries that it is not told to keep.
func (q *backlog) keep(wanted func(entry) bool) {
	for _, part := range [...]*[]entry{&q.renewals, &q.others, &q.blocked} {
		*part = slices.DeleteFunc(*part, func(e entry) bool { return !wanted(e) })
	}
	q.sweepAt = 2 * q.len()
}

// putBack follows the end of a call. It returns entries to the front, and after
// them those that may have waited for that call.
func (q *backlog) putBack(entries []entry) {
	if len(entries)+len(q.blocked) == 0 {
		return
	}
	var front []entry
	for _, e := range slices.Concat(entries, q.blocked) {
		if _, renews := e.Op.(*Extend); renews {
			q.renewals, q.unsorted = append(q.renewals, e), true
		} else {
			front = append(front, e)
		}
	}
	q.others, q.blocked = append(front, q.others...), nil
}

// fill moves requests into b, and the raises above what the master is known to have.
func (q *backlog) fill(b *batch, known *[counterCount]int64, now time.Time) {
	if q.unsorted {
		slices.SortFunc(q.renewals, func(a, b entry) int { return a.Op.(*Extend).Deadline.Compare(b.Op.(*Extend).Deadline) })
		q.unsorted = false
	}
	q.renewals = q.take(q.renewals, b, maxRenewalShare, now)
	q.others = q.take(q.others, b, maxBatch, now)
	for e := range b.entries {
		e.request().Claim.flying.add(q.master)
		if place := placeKeptBy(e.Op); place != nil {
			if q.joining == nil {
				q.joining = map[*Claim]int{}
			}
			q.joining[place]++
		}
	}
	for len(q.dirty) > 0 && len(b.raises) < maxBatch {
		counter := q.dirty[len(q.dirty)-1]
		if q.wanted[counter] > known[counter] {
			b.raises = append(b.raises, Counter{Index: int(counter), Value: q.wanted[counter]})
		}
		q.wanted[counter], q.dirty = 0, q.dirty[:len(q.dirty)-1]
	}
}

// land follows the end of the call that had b.
func (q *backlog) land(b *batch) {
	for e := range b.entries {
		e.request().Claim.flying.remove(q.master)
		if place := placeKeptBy(e.Op); place != nil {
			if q.joining[place]--; q.joining[place] == 0 {
				delete(q.joining, place)
			}
		}
	}
}

// overtakes reports whether op, if sent now, could arrive before a request that it must follow.
func (q *backlog) overtakes(op Op) bool {
	r := op.request()
	_, leaves := op.(*Leave)
	return r.Claim.flying.has(q.master) || r.After != nil && r.After.flying.has(q.master) || leaves && q.joining[r.Claim] > 0
}

func placeKeptBy(op Op) *Claim {
	if acquire, ok := op.(*Acquire); ok && acquire.Ticket != 0 {
		return acquire.Place
	}
	return nil
}

// take fills b up to size from the front of entries, and returns the rest.
func (q *backlog) take(entries []entry, b *batch, size int, now time.Time) []entry {
	taken := 0
	for ; taken < len(entries) && b.len() < size; taken++ {
		e := entries[taken]
		switch {
		case obsolete(e.Op, q.master, now):
		case q.overtakes(e.Op):
			q.blocked = append(q.blocked, e)
		default:
			if _, ends := e.Op.(ending); !ends {
				e.request().Claim.sent.add(q.master)
			}
			if place := placeKeptBy(e.Op); place != nil {
				place.sent.add(q.master)
			}
			b.add(e)
		}
	}
	clear(entries[:taken])
	if taken == len(entries) && cap(entries) <= 8*minSweep {
		return entries[:0]
	}
	return entries[taken:]
}

// forgetRaises drops the raises, which only save a later acquire its second round.
func (q *backlog) forgetRaises() {
	for _, counter := range q.dirty {
		q.wanted[counter] = 0
	}
	q.dirty = q.dirty[:0]
}
