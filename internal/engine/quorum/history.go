package quorum

import (
	"cmp"
	"errors"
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
// slot. A slot older than all that a full history remembers counts as taken.
func (h History) Claim(run Run) (next History, owned bool) {
	at, found := slices.BinarySearchFunc(h, run.Slot, func(r Run, slot int64) int { return cmp.Compare(r.Slot, slot) })
	if found {
		return h, h[at].Owner == run.Owner
	}
	if at == 0 && len(h) >= HistoryLength {
		return h, false
	}
	next = slices.Insert(slices.Clone(h), at, run)
	return next[max(0, len(next)-HistoryLength):], true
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
