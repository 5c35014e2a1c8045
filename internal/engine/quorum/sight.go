package quorum

import (
	"slices"
	"time"
)

// Sight is who holds a key, and for how long. Holder is empty if no one does.
type Sight struct {
	Holder string
	Left   time.Duration
}

// Sighted returns what the sights of different members add up to. It is Won if a
// majority agrees, and Doubtful if a majority has answered and the rest could change it.
//
// A holder counts if the silent members could give it a majority. Its time is
// that for which a majority keeps it, or the least that was seen, so that a key
// which lingers on a few masters does not prolong a leader.
func Sighted(sights []Sight, c Config) (Sight, Verdict) {
	if len(sights) < c.Majority() {
		return Sight{}, Pending
	}
	lefts, best := map[string][]time.Duration{}, ""
	for _, sight := range sights {
		lefts[sight.Holder] = append(lefts[sight.Holder], sight.Left)
		if sight.Holder != "" && (best == "" || len(lefts[sight.Holder]) > len(lefts[best])) {
			best = sight.Holder
		}
	}
	left, silent := lefts[best], c.Seats-len(sights)
	if best == "" || len(left)+silent < c.Majority() {
		return Sight{}, Won
	}
	slices.Sort(left)
	if len(left) < c.Majority() {
		return Sight{Holder: best, Left: left[0]}, Doubtful
	}
	return Sight{Holder: best, Left: left[len(left)-c.Majority()]}, Won
}
