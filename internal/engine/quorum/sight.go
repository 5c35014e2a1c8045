package quorum

import (
	"slices"
	"time"
)

// Sight is what the masters say of one holder of a key.
type Sight struct {
	// Holder has the time for which a majority keeps the lease, or else the least
	// that was seen, so that a key which lingers on a few masters does not prolong it.
	Holder
	On Set // the masters that show it
	// Verdict is Won if a majority shows it, Doubtful if the silent masters could give it one, and else Refused.
	Verdict Verdict
}

// Held reports whether a majority shows the holder, or could if every master answered.
func (s Sight) Held() bool { return s.Verdict == Won || s.Verdict == Doubtful }

// Sights tallies the holdings of the members that have answered. It returns each
// holder that any of them shows, and first the one that most do.
func (h Holdings) Sights(answered Set, c Config) (sights []Sight) {
	places, lefts := map[Holder]int{}, map[Holder][]time.Duration{}
	for i, holders := range h {
		for _, holder := range holders {
			id := holder.ID()
			if _, seen := places[id]; !seen {
				places[id], sights = len(sights), append(sights, Sight{Holder: id})
			}
			sights[places[id]].On |= Only(i)
			lefts[id] = append(lefts[id], holder.Left)
		}
	}
	silent := max(0, c.Seats-answered.Len())
	for i := range sights {
		s := &sights[i]
		left := slices.Sorted(slices.Values(lefts[s.ID()]))
		s.Left = left[max(0, len(left)-c.Majority())]
		switch {
		case len(left)+silent < c.Majority():
			s.Verdict = Refused
		case len(left) < c.Majority():
			s.Verdict = Doubtful
		default:
			s.Verdict = Won
		}
	}
	slices.SortStableFunc(sights, func(a, b Sight) int { return b.On.Len() - a.On.Len() })
	return sights
}
