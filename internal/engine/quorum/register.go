package quorum

import (
	"cmp"
	"slices"
	"time"
)

// Record is a Paxos register as one master holds it.
type Record struct {
	Key      string
	Promised int64 // the master accepts no lower ballot
	Ballot   int64 // under which Value was written
	Value    string
	// Skew is the master's clock less the client's, when it was read.
	Skew time.Duration
}

// Latest returns the record with the highest ballot, and whether a majority holds it, which makes it final.
// Its Skew is the median, so that one master's wrong clock does not count.
func Latest(records []Record, config Config) (latest Record, final bool) {
	copies := 0
	var skews []time.Duration
	for _, record := range records {
		if record.Ballot > latest.Ballot {
			latest.Ballot, latest.Value, copies = record.Ballot, record.Value, 0
		}
		// The upgrade makes each master's value by itself, from notes that one may lack. The fuller value stands.
		if record.Ballot == latest.Ballot && len(record.Value) > len(latest.Value) {
			latest.Value, copies = record.Value, 0
		}
		if record.Ballot == latest.Ballot && record.Value == latest.Value {
			copies++
		}
		skews = append(skews, record.Skew)
	}
	if slices.Sort(skews); len(skews) > 0 {
		// Of two in the middle, the client's own clock decides for the nearer.
		latest.Skew = slices.MinFunc(skews[(len(skews)-1)/2:len(skews)/2+1], func(a, b time.Duration) int { return cmp.Compare(a.Abs(), b.Abs()) })
	}
	return latest, copies >= config.Majority()
}

// Skew is how far a master's time lies outside the span in which the client knows that it was read.
func Skew(masters, sent, received time.Time) time.Duration {
	return max(masters.Sub(received), min(masters.Sub(sent), 0))
}
