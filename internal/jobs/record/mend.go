package record

import (
	"cmp"
	"slices"
)

// Gap says that Redis may have lost the versions of the record between two of its ballots.
// The first write after a Recover notes it, since that builds on whatever is left.
type Gap struct {
	From int64 `json:"from,omitempty"`
	To   int64 `json:"to"`
}

// Version is a record as some instance has read it, with the ballot under which it was written.
type Version struct {
	Record
	Ballot int64
}

// Mend returns the stored record with what Redis has lost of the known one. It may change both.
//
// Ballots only rise, even across a Recover. So if the stored one is the lower, Redis has gone back,
// and nobody has written since. If the known one lies in the gap, somebody has, who knew less.
func Mend(stored, known Version) Record {
	switch {
	case stored.Ballot < known.Ballot:
		return known.Record
	case known.Exists() && stored.Gap.From < known.Ballot && known.Ballot < stored.Gap.To:
		stored.merge(known.Record)
	}
	return stored.Record
}

// merge adds what an instance knew before a loss to what has been written since.
func (r *Record) merge(known Record) {
	for _, o := range known.Owed {
		if r.owed(o.Due) == nil && (o.Asked != 0 || !r.isSettled(o.Due)) {
			r.owe(o)
		}
	}
	if known.Done.Line != nil {
		r.Done.raiseLine(*known.Done.Line)
	}
	for _, due := range known.Done.Times {
		r.Done.add(due)
	}
	for _, due := range known.Skipped {
		if r.owed(due) == nil || r.owed(due).Asked == 0 {
			r.Skip(due)
		}
	}
	r.Owed = last(slices.DeleteFunc(r.Owed, func(o Owed) bool {
		return o.Asked == 0 && known.owed(o.Due) == nil && (known.Done.Has(o.Due) || known.Done.IsTooOld(o.Due))
	}), 3*Remembered)
	for _, s := range known.Schedules {
		// After a total loss the schedule has begun anew, and the times until then would never be entered.
		if r.ScheduleOf(s.ID) == nil || r.Gap.From == 0 {
			r.addSchedule(s)
		}
	}
	if known.Steered > r.Steered {
		r.Paused, r.Steered = known.Paused, known.Steered
	}
	for _, run := range known.Runs {
		if own := r.RunOf(run.Holder); own == nil {
			r.Runs = append(r.Runs, run)
		} else if !run.IsOpen() {
			*own = run
		}
	}
	slices.SortStableFunc(r.Runs, func(a, b Run) int { return cmp.Compare(a.Start, b.Start) })
	r.trimRuns()
}
