package waiting

import (
	"math/rand/v2"
	"time"

	"github.com/redfence/redfence/internal/engine/round"
)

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
	taken := make([]int, w.Slots())
	for _, o := range r.Obstacles {
		for slot := range taken {
			if slot >= len(o.Slots) || o.Slots[slot] != '0' {
				taken[slot]++
			}
		}
	}
	var best []int
	for slot, count := range taken {
		switch {
		case count >= min(len(r.Obstacles), r.Config.Blocking()) || count > 0 && s.tried[slot]:
		case len(best) == 0 || count < taken[best[0]]:
			best = []int{slot}
		case count == taken[best[0]]:
			best = append(best, slot)
		}
	}
	if len(best) == 0 || time.Now().After(s.giveUp) {
		return false
	}
	w.slot = best[rand.N(len(best))]
	return true
}
