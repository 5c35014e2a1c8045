package quorum

import (
	"slices"
	"strings"
	"time"
)

// Holder is one lease on a key, as one master has it.
type Holder struct {
	Value  string
	Reader bool
	Left   time.Duration
	// Number says how late it is among the holders of its name.
	Number int64
}

// IsUnnamed reports whether the master knows only that someone holds the key until then.
func (h Holder) IsUnnamed() bool { return strings.HasPrefix(h.Value, "rf1 unnamed ") }

// ID is the holder without its time and number, for use as a key.
func (h Holder) ID() Holder { return Holder{Value: h.Value, Reader: h.Reader} }

// Holdings is each master's holders of one key.
type Holdings [][]Holder

// Candidate is a holder that may have a majority.
type Candidate struct {
	Holder     // with its longest time left, and its highest number
	On     Set // the masters that have it
}

// Candidates returns the holders that a copy from sources must keep. It leaves
// out those that so many members lack that they have no majority: a copy could
// give them one, and block the name.
func (h Holdings) Candidates(sources, members Set, config Config) (candidates []Candidate) {
	index := map[Holder]int{}
	var mayBeReader, mayBeAnyone Set
	for i, holders := range h {
		for _, holder := range holders {
			id := holder.ID()
			at, seen := index[id]
			if !seen {
				at, index[id], candidates = len(candidates), len(candidates), append(candidates, Candidate{Holder: id})
			}
			candidates[at].On |= Only(i)
			candidates[at].Number = max(candidates[at].Number, holder.Number)
			if sources.Has(i) {
				candidates[at].Left = max(candidates[at].Left, holder.Left)
			}
			if holder.IsUnnamed() && holder.Reader {
				mayBeReader |= Only(i)
			} else if holder.IsUnnamed() {
				mayBeAnyone |= Only(i)
			}
		}
	}
	anyone := Where(h, func(holders []Holder) bool { return len(holders) > 0 })
	return slices.DeleteFunc(candidates, func(c Candidate) bool {
		may := c.On | mayBeAnyone
		if c.Reader {
			may |= mayBeReader
		}
		if c.IsUnnamed() {
			may = anyone
		}
		return c.On&sources == 0 || config.Blocks(members&^may)
	})
}
