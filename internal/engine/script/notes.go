package script

import (
	"fmt"
	"strings"
	"time"
)

// NoteKind is a field of a job's hash, which has the last run that went this way.
type NoteKind string

// The kinds of note.
const (
	Started   NoteKind = "started"
	Succeeded NoteKind = "succeeded"
	Failed    NoteKind = "failed"
)

// Note writes the claim's value, a token and a text, to the record under its key. Nobody waits for it.
type Note struct {
	Request
	Kind NoteKind
}

func (n *Note) encode(b *Batch)   { b.operation("note", (*string)(&n.Kind), &n.Claim.Value) }
func (*Note) Deliver(int, Result) {}

// ScheduleEntry is what a master keeps of one of a job's schedules.
type ScheduleEntry struct {
	ID string
	// Only the times after Began are due, and those up to GivenUp have been given up.
	Began, GivenUp time.Time
	// Due is the next time that an instance with this schedule means to attend to.
	Due time.Time
}

func (e ScheduleEntry) String() string {
	return fmt.Sprintf("%s %d %d %d", e.ID, e.Began.UnixMilli(), e.Due.UnixMilli(), max(e.GivenUp.UnixMilli(), 0))
}

// findSchedule looks for a schedule in the text that notes.lua keeps.
func findSchedule(text, id string) (entry ScheduleEntry, found bool) {
	_, rest, _ := strings.Cut(text, id+" ")
	var began, due, givenUp int64
	if _, err := fmt.Sscan(rest, &began, &due, &givenUp); err != nil {
		return entry, false
	}
	return ScheduleEntry{ID: id, Began: time.UnixMilli(began), Due: time.UnixMilli(due), GivenUp: time.UnixMilli(givenUp)}, true
}

// Attend merges a schedule into the record under the claim's key, and drops those that were last due before Unused.
type Attend struct {
	Request
	Entry  ScheduleEntry
	Unused time.Time
	// OnReply gets what the master had of the schedule before.
	OnReply func(master int, before ScheduleEntry, known bool, err error)
}

func (a *Attend) encode(b *Batch) { b.operation("attend", a.Entry.String(), a.Unused.UnixMilli()) }

func (a *Attend) Deliver(master int, r Result) {
	value, err := r.vote()
	if value == codeOutsider {
		err = ErrOutsider
	}
	before, known := findSchedule(field[string](value, 0), a.Entry.ID)
	a.OnReply(master, before, known, err)
}
