package redlockcron

import (
	"context"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/jobs"
	"github.com/redfence/redfence/redlock"
)

// ErrUnknownJob means that a job has no record. Each function that changes a job fails with it then, and creates nothing.
var ErrUnknownJob = jobs.ErrUnknownJob

// Status is a job, as `redfence jobs --json` shows it:
//
//	Name      string
//	State     string      // of the last run: running, succeeded, failed, interrupted or never finished; or no outcome
//	Paused    bool
//	Schedules []string    // two during a deploy, and none for a job of Once or Ensure
//	Next      time.Time   // the next due time that is not skipped, if a schedule is known
//	Skipped   []time.Time // the times that have yet to come and are not to run
//	Owed      []Owed      // the times that have yet to succeed, each with Due, Tries and NextTry
//	Last, Success, Failure *Outcome // the last run, success and failure, or nil
//	Runs      []Outcome   // the recent runs, oldest first
//	Done      []time.Time // the latest 64 times that are done
//	Now       time.Time   // when this was read, by the masters' clock
//
// An Outcome has Due, Start, End, State, Host, PID, Holder, Tries, Error and ExitStatus.
type Status = jobs.Status

// List returns the jobs whose names match a Redis glob pattern, in order of name. An empty pattern matches all.
func List(ctx context.Context, c *redlock.Client, pattern string) ([]Status, error) {
	return jobs.List(ctx, (*engine.Client)(c), pattern)
}

// Pause keeps the job's runs from starting, and lets one that is under way go on. The times that fall due
// meanwhile stay owed. Like the other functions that change a job, it never waits for a run.
func Pause(ctx context.Context, c *redlock.Client, name string) error {
	return apply(ctx, c, name, jobs.Pause())
}

// Resume ends a pause. The times that are owed then run, oldest first.
func Resume(ctx context.Context, c *redlock.Client, name string) error {
	return apply(ctx, c, name, jobs.Resume())
}

// Trigger asks for one more run, which is due now. It fails for a job that is not one of [Run].
// If no instance is waiting, the log says so, and the run stays owed until one starts.
func Trigger(ctx context.Context, c *redlock.Client, name string) error {
	return apply(ctx, c, name, jobs.Trigger())
}

// Rerun makes one due time owed again, with all its tries, whether it has succeeded, was given up or
// is from before the job began. A job that is not one of [Run] runs it when it is next called for that time.
func Rerun(ctx context.Context, c *redlock.Client, name string, due time.Time) error {
	return apply(ctx, c, name, jobs.Rerun(due))
}

// Skip says that one due time is not to run, whether it is owed or has yet to come.
func Skip(ctx context.Context, c *redlock.Client, name string, due time.Time) error {
	return apply(ctx, c, name, jobs.Skip(due))
}

// Delete removes the job's record. An instance of [Run] that is still there begins a new one, which replays nothing.
func Delete(ctx context.Context, c *redlock.Client, name string) error {
	_, err := jobs.Delete(ctx, (*engine.Client)(c), name)
	return err
}

func apply(ctx context.Context, c *redlock.Client, name string, verb jobs.Verb) error {
	_, err := verb.Apply(ctx, (*engine.Client)(c), name)
	return err
}
