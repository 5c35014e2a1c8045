package quorum

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// HistoryLength is the number of slots that a job remembers.
const HistoryLength = 64

// Run says that the call Owner has the right to run Slot.
type Run struct {
	Slot  int64
	Owner string
}

// lineOwner owns no slot. Its run says that every slot up to it counts as taken,
// in a history that is no longer full. Earlier releases read it as one more run.
const lineOwner = "line"

// IsLine reports whether the run stands for the slots that the history has dropped.
func (r Run) IsLine() bool { return r.Owner == lineOwner }

// History is the latest slots of a job, in order. The masters keep it as a
// Paxos register whose ballots are the tokens of the job's lock.
type History []Run

// ParseHistory reads the result of History.String.
func ParseHistory(text string) (History, error) {
	var history History
	for field := range strings.FieldsSeq(text) {
		number, owner, _ := strings.Cut(field, "=")
		slot, err := strconv.ParseInt(number, 10, 64)
		if err != nil || owner == "" {
			return nil, errors.New("the record of the job's slots is damaged")
		}
		history = append(history, Run{Slot: slot, Owner: owner})
	}
	return history, nil
}

func (h History) String() string {
	fields := make([]string, len(h))
	for i, run := range h {
		fields[i] = strconv.FormatInt(run.Slot, 10) + "=" + run.Owner
	}
	return strings.Join(fields, " ")
}

// Claim returns the history with run in it, and whether run's owner has the
// slot. A slot below the history's line counts as taken.
func (h History) Claim(run Run) (next History, owned bool) {
	at, found := slices.BinarySearchFunc(h, run.Slot, func(r Run, slot int64) int { return cmp.Compare(r.Slot, slot) })
	if found {
		return h, h[at].Owner == run.Owner
	}
	if line, drawn := h.Line(); drawn && run.Slot < line {
		return h, false
	}
	next = slices.Insert(slices.Clone(h), at, run)
	return next[max(0, len(next)-HistoryLength):], true
}

// Line is the slot below which all count as taken, if the history has ever dropped one.
func (h History) Line() (line int64, drawn bool) {
	// An earlier release may have put runs before it.
	if at := slices.IndexFunc(h, Run.IsLine); at >= 0 {
		return h[at].Slot + 1, true
	}
	if len(h) >= HistoryLength {
		return h[0].Slot, true
	}
	return 0, false
}

// Forget returns the history without the slots from the given one on, and how
// many those were. The line stays, or comes down to from.
func (h History) Forget(from int64) (next History, forgotten int) {
	for _, run := range h {
		switch {
		case run.IsLine():
		case run.Slot < from:
			next = append(next, run)
		default:
			forgotten++
		}
	}
	line, drawn := h.Line()
	if line = min(line, from); !drawn || line == math.MinInt64 || len(next) >= HistoryLength {
		return next, forgotten
	}
	next = slices.DeleteFunc(next, func(run Run) bool { return run.Slot < line })
	return slices.Insert(next, 0, Run{Slot: line - 1, Owner: lineOwner}), forgotten
}

// Record is a Paxos register as one master holds it.
type Record struct {
	Key      string
	Promised int64 // the master accepts no lower ballot
	Ballot   int64 // under which Value was written
	Value    string
}

// Latest returns the record with the highest ballot, and whether a majority
// holds it, which makes it final.
func Latest(records []Record, config Config) (latest Record, chosen bool) {
	copies := 0
	for _, record := range records {
		if record.Ballot > latest.Ballot {
			latest, copies = record, 0
		}
		if record.Ballot == latest.Ballot {
			copies++
		}
	}
	return latest, copies >= config.Majority()
}
