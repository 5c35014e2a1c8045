package record

import (
	"fmt"
	"slices"
	"time"
)

// errTooManyAsked bounds the record, whatever an operator's script does.
var errTooManyAsked = fmt.Errorf("%d runs that were asked for are still owed, which is the limit", Remembered)

// SetPaused pauses or resumes the job.
func (r *Record) SetPaused(paused bool, c Clock) {
	if r.Paused != paused {
		r.Paused, r.Steered = paused, c.Best
	}
}

// FreeTime returns a time for a triggered run: now, or just after if that could be a schedule's or is in use.
func (r *Record) FreeTime(c Clock) Time {
	due := At(c.Best.Time().Truncate(time.Millisecond))
	for due%Time(time.Second) == 0 || r.isSettled(due) || r.owed(due) != nil {
		due = due.Add(time.Millisecond)
	}
	return due
}

// Knows reports whether the record has any trace of due.
func (r *Record) Knows(due Time) bool {
	return r.isSettled(due) || r.owed(due) != nil || r.LastRun(func(run Run) bool { return run.Due == due }) != nil
}

// Ask makes due owed with all its tries ahead of it, whether or not it is done. It frees no other time.
func (r *Record) Ask(due Time, c Clock) error {
	others := slices.DeleteFunc(slices.Clone(r.Owed), func(o Owed) bool { return o.Asked == 0 || o.Due == due })
	if len(others) >= Remembered {
		return errTooManyAsked
	}
	r.Skipped = slices.DeleteFunc(r.Skipped, func(other Time) bool { return other == due })
	r.owe(Owed{Due: due, Asked: c.Best})
	return nil
}

// Rerun is Ask for a time that has come. One that has yet to come is only freed, and runs when it does.
func (r *Record) Rerun(due Time, c Clock) error {
	if due <= c.Best {
		return r.Ask(due, c)
	}
	r.Done.remove(due)
	r.Skipped = slices.DeleteFunc(r.Skipped, func(other Time) bool { return other == due })
	return nil
}

// WasAsked reports whether due is owed, or has run, because of a Rerun at this time.
func (r *Record) WasAsked(due, asked Time) bool {
	o := r.owed(due)
	return (o != nil && o.Asked == asked) || r.LastRun(func(run Run) bool { return run.Due == due && run.Start >= asked }) != nil
}

// Skip says that due is not to run, whether it is owed or has yet to come.
func (r *Record) Skip(due Time) {
	if r.settle(due); !r.isSettled(due) {
		r.Skipped = last(append(r.Skipped, due), Remembered)
	}
}

// Forget frees the times from the given one on, and returns how many of them were done.
// The instances of Run are asked for those that have come.
func (r *Record) Forget(from Time, c Clock) int {
	forgotten := r.Done.forget(from)
	for _, due := range forgotten {
		if r.IsAwaited() && due <= c.Now {
			// Beyond the limit a time is free, and can be asked for later.
			_ = r.Ask(due, c)
		}
	}
	return len(forgotten)
}
