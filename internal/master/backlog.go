package master

import (
	"slices"
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

const (
	// maxBacklog bounds the live requests that wait for one master.
	maxBacklog = 1 << 18
	// minSweep is the length from which a backlog is swept for obsolete requests.
	minSweep = 1024
)

// backlog is what a lane has yet to send. Behind a frozen master most requests
// become obsolete at once, so it stays as small as the work that is still live.
type backlog struct {
	master  int
	entries []entry
	taken   int // entries before this index are gone
	sweepAt int

	// Raises are kept by slot, which bounds them.
	wanted [counterSlots]int64
	dirty  []uint16
}

func (q *backlog) empty() bool { return q.taken == len(q.entries) && len(q.dirty) == 0 }

// push reports false when the backlog is full.
func (q *backlog) push(r *Request) bool {
	if len(q.entries) >= max(q.sweepAt, minSweep) {
		q.keep(func(e entry) bool { return !e.obsolete(q.master, r.Start) })
	}
	if len(q.entries)-q.taken >= maxBacklog {
		q.sweepAt -= minSweep // refusals bring the next sweep closer, or there would be none
		return false
	}
	q.entries = append(q.entries, entry{Request: r})
	return true
}

func (q *backlog) raise(slot uint16, token int64) {
	if q.wanted[slot] == 0 {
		q.dirty = append(q.dirty, slot)
	}
	q.wanted[slot] = max(q.wanted[slot], token)
}

// keep drops the entries that it is not told to keep.
func (q *backlog) keep(wanted func(entry) bool) {
	kept := q.entries[:0]
	for _, e := range q.entries[q.taken:] {
		if wanted(e) {
			kept = append(kept, e)
		}
	}
	clear(q.entries[len(kept):])
	q.entries, q.taken, q.sweepAt = kept, 0, 2*len(kept)
}

// putBack returns entries to the front, in their order.
func (q *backlog) putBack(entries []entry) {
	q.entries, q.taken = slices.Concat(entries, q.entries[q.taken:]), 0
}

// fill moves the oldest requests into b, and the raises above what the master
// is known to have.
func (q *backlog) fill(b *batch, known *[counterSlots]int64, now time.Time) {
	for ; q.taken < len(q.entries) && b.len() < maxBatch; q.taken++ {
		e := q.entries[q.taken]
		q.entries[q.taken] = entry{}
		if e.obsolete(q.master, now) {
			continue
		}
		if !e.Op.endsClaim() {
			e.Claim.sent.Or(uint64(quorum.Only(q.master)))
		}
		b.add(e)
	}
	if q.taken == len(q.entries) {
		q.entries, q.taken, q.sweepAt = q.entries[:0], 0, 0
		if cap(q.entries) > 8*minSweep {
			q.entries = nil
		}
	}
	for len(q.dirty) > 0 && len(b.raises) < maxBatch {
		slot := q.dirty[len(q.dirty)-1]
		if q.wanted[slot] > known[slot] {
			b.raises = append(b.raises, quorum.Counter{Slot: int(slot), Value: q.wanted[slot]})
		}
		q.wanted[slot], q.dirty = 0, q.dirty[:len(q.dirty)-1]
	}
}

// forgetRaises drops the raises, which only save a later acquire its second round.
func (q *backlog) forgetRaises() {
	for _, slot := range q.dirty {
		q.wanted[slot] = 0
	}
	q.dirty = q.dirty[:0]
}
