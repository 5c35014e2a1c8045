package waiting

import (
	"math/rand/v2"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
)

// noSlot stands for the slot in a wake-up that names none.
const noSlot = -1

// namedSlots has, by slot, the masters that have named it as free.
type namedSlots map[int]quorum.Set

// best returns the slot that most masters named, and those masters. There are none if no slot was named.
func (n namedSlots) best() (slot int, masters quorum.Set) {
	for candidate, namedBy := range n {
		if namedBy.Len() > masters.Len() {
			slot, masters = candidate, namedBy
		}
	}
	return slot, masters
}

// slotSearch looks for a free slot of a limited lock. The client picks it: if
// each master did, they would split their votes.
type slotSearch struct {
	tried map[int]bool
	// mentions counts, by slot, the masters that named it in all the refusals so far. A slot that
	// another waiter was told of is soon gone, so the one with the most is the likeliest to be nobody's.
	mentions map[int]int
	giveUp   time.Time
}

// next moves w to a slot that the refusal shows may be free, and reports whether there is one.
func (s *slotSearch) next(w *want, r *round.Refusal) bool {
	if w.Slots() == 1 {
		return false
	}
	if s.tried == nil {
		s.tried, s.mentions, s.giveUp = map[int]bool{}, map[int]int{}, time.Now().Add(splitLimit)
	}
	s.tried[w.slot] = true
	named := map[int]int{}
	for _, obstacle := range r.Obstacles {
		for _, slot := range obstacle.Free {
			named[slot]++
			s.mentions[slot]++
		}
	}
	var best []int
	for slot, masters := range named {
		// A master that does not name a slot has it taken, or has a waiter ahead.
		against := len(r.Obstacles) - masters
		switch {
		case against >= r.Config.Blocking() || (against > 0 && s.tried[slot]):
		case len(best) == 0 || s.mentions[slot] > s.mentions[best[0]]:
			best = append(best[:0], slot)
		case s.mentions[slot] == s.mentions[best[0]]:
			best = append(best, slot)
		}
	}
	if len(best) == 0 || time.Now().After(s.giveUp) {
		return false
	}
	w.slot = best[rand.N(len(best))]
	return true
}
