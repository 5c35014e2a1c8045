package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

// maxErrorText bounds what a note keeps of an error, in bytes.
const maxErrorText = 512

var errPanicked = errors.New("the function panicked, or ended its goroutine")

// Outcome is the note of one run of a job. It is for people, and nothing decides by it.
type Outcome struct {
	Due   time.Time `json:"due"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
	Host  string    `json:"host"`
	PID   int       `json:"pid"`
	// Holder is the ID of the run's lock.
	Holder string `json:"holder"`
	// Tries counts the runs of this due time in a row, this one included.
	Tries int    `json:"tries"`
	Error string `json:"error,omitempty"`
	// ExitStatus is that of a command that failed.
	ExitStatus int `json:"exit_status,omitempty"`

	token int64
}

// parseOutcome returns nil if there is no note that can be read.
func parseOutcome(note string) *Outcome {
	token, text := quorum.CutNote(note)
	o := &Outcome{token: token}
	if json.Unmarshal([]byte(text), o) != nil {
		return nil
	}
	return o
}

// Run calls work, and leaves notes of its start and its end.
func (s JobLock) Run(ctx context.Context, work func() error) error {
	holder, _ := script.ParseHolder(s.Value())
	o := Outcome{Due: time.Unix(0, s.job.run.Slot).UTC(), Start: time.Now().UTC(), Host: holder.Host, PID: holder.PID, Holder: holder.ShortID(), Tries: 1}
	for _, note := range []string{s.record.Started, s.record.Failed} {
		if last := parseOutcome(note); last != nil && last.Due.Equal(o.Due) {
			o.Tries = max(o.Tries, last.Tries+1)
		}
	}
	s.note(script.Started, o)
	failure := errPanicked
	defer func() { s.finish(ctx, o, failure) }()
	failure = work()
	return failure
}

func (s JobLock) finish(ctx context.Context, o Outcome, failure error) {
	g := s.job.group
	o.End = time.Now().UTC()
	if failure == nil {
		s.note(script.Succeeded, o)
		g.events.Report(ctx, event.Event{Kind: event.JobSuccess, Start: o.Start, Name: s.job.name, Due: o.Due})
		return
	}
	// Work that stops for a lost lock usually says no more than "context canceled".
	if _, lost := s.Check(); lost != nil && !errors.Is(failure, lost) {
		failure = fmt.Errorf("%w; the run ended with: %w", lost, failure)
	}
	o.Error = lockopt.Cut(failure.Error(), maxErrorText)
	if exit, isExit := errors.AsType[exitCoder](failure); isExit {
		o.ExitStatus = exit.ExitCode()
	}
	s.note(script.Failed, o)
	g.events.Report(ctx, event.Event{Kind: event.JobFailure, Start: o.Start, Name: s.job.name, Due: o.Due, Count: o.Tries, Detail: o.Error})
}

// exitCoder is the error of a command, such as an *exec.ExitError.
type exitCoder interface {
	error
	ExitCode() int
}

func (s JobLock) note(kind script.NoteKind, o Outcome) {
	// Marshal fails only for a time that is out of range, and these are not.
	text, _ := json.Marshal(o)
	masters := s.job.group.masters
	claim := script.ExistingClaim(masters.Layout.RecordKey(s.job.name), strconv.FormatInt(s.Token(), 10)+" "+string(text))
	masters.Lanes.Send(&script.Note{Request: script.Request{Claim: claim, Start: time.Now()}, Kind: kind})
}
