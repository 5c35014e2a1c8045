package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/jobs/record"
)

// retryPause spaces the tries to write a record while too few masters answer.
const retryPause = 50 * time.Millisecond

// try is a run whose start is recorded, and the lock that it has.
type try struct {
	*tracker
	lock *lease.Handle
	run  record.Run
}

// newRun describes a run under lock that starts now.
func newRun(lock *lease.Handle, due record.Time, c record.Clock) record.Run {
	holder, _ := script.ParseHolder(lock.Value())
	return record.Run{Due: due, Start: c.Best, Host: holder.Host, PID: holder.PID, Holder: holder.ShortID()}
}

// exitCoder is the error of a command, such as an *exec.ExitError.
type exitCoder interface {
	error
	ExitCode() int
}

// ended is the run after its function has returned failure, which may be nil.
func (t try) ended(failure error) record.Run {
	run := t.run
	if run.Result = record.Succeeded; failure == nil {
		return run
	}
	// Work that stops for a lost lock usually says no more than "context canceled".
	if _, lost := t.lock.Check(); lost != nil && !errors.Is(failure, lost) {
		failure = fmt.Errorf("%w; the run ended with: %w", lost, failure)
	}
	run.Result, run.Error = record.Failed, record.ErrorText(failure.Error())
	if exit, isExit := errors.AsType[exitCoder](failure); isExit {
		run.ExitStatus = exit.ExitCode()
	}
	return run
}

// announce tells the log and the metrics how a run has ended. stack is that of its panic, if it had one.
func (t try) announce(ctx context.Context, run record.Run, stack string) {
	e := event.Event{Kind: event.JobSuccess, Due: run.Due.Time(), Count: run.Tries, Detail: run.Error, Stack: stack}
	if run.IsFailure() {
		e.Kind = event.JobFailure
	}
	if run.Result != record.Interrupted {
		t.report(ctx, e)
	}
}

// finish records the end of run, as Record.Finish does. It tries once even if ctx has
// ended, and waits out a missing quorum for as long as ctx and the lock last.
func (t try) finish(ctx context.Context, run record.Run, tries int) error {
	for {
		err := t.writeEnd(context.WithoutCancel(ctx), run, tries)
		if err == nil {
			return nil
		}
		if _, lost := t.lock.Check(); lost != nil || !round.MayPass(err) || t.sleep(ctx, retryPause, nil) != nil {
			return err
		}
	}
}

func (t try) writeEnd(ctx context.Context, run record.Run, tries int) error {
	_, err := t.change(ctx, func(s *state) (record.News, error) {
		// A job that has been deleted meanwhile stays deleted.
		if run.End = s.clock.Best; !s.Exists() {
			return record.News{}, nil
		}
		return s.Finish(run, tries, s.clock), nil
	})
	return err
}
