package waiting

import (
	"math/rand/v2"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

// noSlot stands for the slot in a wake-up that names none.
const noSlot = -1

// offers is what the wake-ups since a waiter's last attempt have said of slots.
type offers struct {
	namedBy map[int]quorum.Set
	best    int // the slot that most masters named, which other waiters are the least likely to try
}

func (o *offers) add(masters quorum.Set, slot int) {
	if o.namedBy == nil {
		o.namedBy = map[int]quorum.Set{}
	}
	o.namedBy[slot] |= masters
	if o.namedBy[slot].Len() >= o.namedBy[o.best].Len() {
		o.best = slot
	}
}

// agreed is those of wakers that named the best slot, or all of them if no slot was named.
func (o *offers) agreed(wakers quorum.Set) quorum.Set {
	if len(o.namedBy) == 0 {
		return wakers
	}
	return o.namedBy[o.best]
}

// slotSearch looks for a free slot of a limited lock. The client picks it: if
// each master did, they would split their votes.
type slotSearch struct {
	tried  map[int]bool
	giveUp time.Time
}

// next moves w to a slot that the refusal shows may be free, and reports whether there is one.
func (s *slotSearch) next(w *want, r *round.Refusal) bool {
	if w.Slots() == 1 {
		return false
	}
	if s.tried == nil {
		s.tried, s.giveUp = map[int]bool{}, time.Now().Add(splitLimit)
	}
	s.tried[w.slot] = true
	// A master that shows no slots has a waiter ahead, which stands for all being taken.
	var best []int
	var bestCost int
	for slot := range w.Slots() {
		taken, offered := 0, 0
		for i := range r.Obstacles {
			switch marks := r.Obstacles[i].Slots; {
			case slot < len(marks) && marks[slot] == script.SlotFree:
			case slot < len(marks) && marks[slot] == script.SlotOffered:
				offered++
			default:
				taken++
			}
		}
		// A slot that is taken on a master is worse than one that is offered on all.
		switch cost := taken*(len(r.Obstacles)+1) + offered; {
		case taken >= min(len(r.Obstacles), r.Config.Blocking()) || (taken > 0 && s.tried[slot]):
		case len(best) == 0 || cost < bestCost:
			best, bestCost = append(best[:0], slot), cost
		case cost == bestCost:
			best = append(best, slot)
		}
	}
	if len(best) == 0 || time.Now().After(s.giveUp) {
		return false
	}
	w.slot = best[rand.N(len(best))]
	return true
}
