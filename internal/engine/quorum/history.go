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

// A history keeps the line below which lie all the slots that it has dropped, in
// forms that earlier versions read as ordinary runs. A history that is not full
// has a run of lineOwner just under the line. A full one has no room for that,
// so its latest owner adds to its own name the line and the first slot.
const (
	lineOwner  = "line"
	suffixMark = "<"
	noLine     = math.MinInt64
)

// IsLine reports whether the run stands for the slots that the history has dropped.
func (r Run) IsLine() bool { return r.Owner == lineOwner }

func (r Run) withoutSuffix() Run {
	r.Owner, _, _ = strings.Cut(r.Owner, suffixMark)
	return r
}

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

// Book returns the history with run in it, and whether run's owner has the slot.
func (h History) Book(run Run) (next History, owned bool) {
	at, found := slices.BinarySearchFunc(h, run.Slot, func(r Run, slot int64) int { return cmp.Compare(r.Slot, slot) })
	if found {
		return h, h[at].withoutSuffix() == run
	}
	if h.IsTooOld(run.Slot) {
		return h, false
	}
	next = slices.Insert(slices.Clone(h), at, run)
	if len(next) < HistoryLength {
		return next, true
	}
	line, dropped := h.line(), len(next)-HistoryLength
	if dropped > 0 {
		line = max(line, next[dropped-1].Slot+1)
	}
	for i := range next {
		next[i] = next[i].withoutSuffix()
	}
	next[at].Owner += suffixMark + strconv.FormatInt(line, 10) + suffixMark + strconv.FormatInt(next[dropped].Slot, 10)
	return next[dropped:], true
}

// Has reports whether the history has a run of slot.
func (h History) Has(slot int64) bool {
	return slices.ContainsFunc(h, func(r Run) bool { return r.Slot == slot && !r.IsLine() })
}

// OldestSlot is the lowest slot that is not too old.
func (h History) OldestSlot() int64 {
	if len(h) >= HistoryLength {
		return max(h.line(), h[0].Slot)
	}
	return h.line()
}

// IsTooOld reports whether a slot counts as taken, because it may have been dropped or would be at once.
func (h History) IsTooOld(slot int64) bool { return slot < h.OldestSlot() }

// line is above every slot that the history has dropped.
func (h History) line() int64 {
	// An earlier version may have put runs before it.
	if at := slices.IndexFunc(h, Run.IsLine); at >= 0 {
		return h[at].Slot + 1
	}
	if len(h) < HistoryLength {
		return noLine
	}
	for _, run := range h {
		// With another first slot, an earlier version has dropped more since the line was added to this name.
		if suffix := strings.Split(run.Owner, suffixMark); len(suffix) == 3 && suffix[2] == strconv.FormatInt(h[0].Slot, 10) {
			if line, err := strconv.ParseInt(suffix[1], 10, 64); err == nil {
				return line
			}
		}
	}
	return h[0].Slot
}

// Forget returns the history without the slots from the given one on, and how
// many those were. The line stays, or comes down to from.
func (h History) Forget(from int64) (next History, forgotten int) {
	line := min(h.line(), from)
	if line != noLine {
		next = History{{Slot: line - 1, Owner: lineOwner}}
	}
	for _, run := range h {
		switch {
		case run.IsLine() || run.Slot < line:
		case run.Slot < from:
			next = append(next, run.withoutSuffix())
		default:
			forgotten++
		}
	}
	if forgotten == 0 && line == h.line() {
		return h, 0
	}
	return next, forgotten
}

// Record is a Paxos register as one master holds it.
type Record struct {
	Key      string
	Promised int64 // the master accepts no lower ballot
	Ballot   int64 // under which Value was written
	Value    string
	// The rest is kept beside the register, as notes.lua says.
	Started, Succeeded, Failed, Schedules string
}

// Latest returns the record with the highest ballot, and whether a majority
// holds it, which makes it final. Of each kind of note it has the latest.
func Latest(records []Record, config Config) (latest Record, chosen bool) {
	copies := 0
	for _, record := range records {
		if record.Ballot > latest.Ballot {
			latest.Ballot, latest.Value, copies = record.Ballot, record.Value, 0
		}
		if record.Ballot == latest.Ballot {
			copies++
		}
		latest.Started, latest.Succeeded = laterNote(latest.Started, record.Started), laterNote(latest.Succeeded, record.Succeeded)
		latest.Failed = laterNote(latest.Failed, record.Failed)
	}
	return latest, copies >= config.Majority()
}

func laterNote(a, b string) string {
	first, _ := CutNote(a)
	if second, _ := CutNote(b); second > first {
		return b
	}
	return a
}

// CutNote returns the token and the text of a note in a record.
func CutNote(note string) (token int64, text string) {
	number, text, _ := strings.Cut(note, " ")
	// The token is 0 if there is no note.
	token, _ = strconv.ParseInt(number, 10, 64)
	return token, text
}
