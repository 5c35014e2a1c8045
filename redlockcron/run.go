package redlockcron

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/jobs"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/schedule"
	"github.com/redfence/redfence/redlock"
)

// Job is a scheduled job. Give every instance the same one.
type Job struct {
	// Name is also that of the lock under which Func runs.
	Name string
	// Schedule is as [Next] reads it.
	Schedule string
	// Func is called for each due time until it succeeds, and should be safe to repeat.
	// Its context ends when that of Run does, or when the lock is lost.
	Func func(ctx context.Context, due time.Time, token fencing.Token) error
	// Tries gives a due time up after so many, on all instances together. A crash counts as one. 0 is no limit.
	Tries int
	// InOrder runs no time while an earlier one is owed, and gives none up for its age.
	InOrder bool
	// LatestOnly runs only the latest of several owed times.
	LatestOnly bool
	// Jitter starts each time up to this much late, by the same amount on every instance.
	Jitter time.Duration
	// Lock has the options of the lock, such as [redlock.WithMaxHold].
	Lock []redlock.LockOption
}

// Run is [Job.Run] for a job with no policy.
func Run(ctx context.Context, c *redlock.Client, name, schedule string,
	fn func(ctx context.Context, due time.Time, token fencing.Token) error, opts ...redlock.LockOption,
) error {
	return Job{Name: name, Schedule: schedule, Func: fn, Lock: opts}.Run(ctx, c)
}

// Run calls Func for each due time, on one of the instances that call Run, until it succeeds.
//
// The first Run of a schedule records when it began, and only later times are due.
// After downtime the missed times run oldest first, so Func should look at due if a
// stale run is of no use. A time that fails, panics or crashes its process is tried again after a
// pause, which doubles from a second to five minutes and holds for all instances. Later times go before it.
// It is given up, with an error in the log, once it is 64 due times old. A run that
// fails after ctx has ended, or the client has closed, was interrupted, and does not count as a try.
//
// The error is ctx's, or matches redlock.ErrClosed, or says why the job can never run.
func (j Job) Run(ctx context.Context, c *redlock.Client) error {
	timetable, err := schedule.Parse(j.Schedule, time.Local)
	if err != nil {
		return fmt.Errorf("redlockcron: %w", err)
	}
	o, err := lockopt.Resolve(j.Lock)
	switch {
	case err != nil:
		return err
	case c == nil || j.Func == nil:
		return errors.New("redlockcron: the client or the function is nil")
	case !o.Exclusive():
		return errors.New("redlockcron: a job runs on one instance, so its lock cannot be shared or limited")
	case j.Tries < 0:
		return fmt.Errorf("redlockcron: the limit of %d tries is negative", j.Tries)
	case j.Jitter < 0 || j.Jitter > lockopt.MaxTTL:
		return fmt.Errorf("redlockcron: the jitter %v is not from 0 to ten years", j.Jitter)
	case j.InOrder && j.LatestOnly:
		return errors.New("redlockcron: a job cannot be both InOrder, which runs every time, and LatestOnly, which drops some")
	}
	return jobs.Service{
		Policy: record.Policy{Name: j.Name, Timetable: timetable, Tries: j.Tries, InOrder: j.InOrder, LatestOnly: j.LatestOnly, Jitter: j.Jitter},
		Lock:   o,
		Func: func(ctx context.Context, due time.Time, token int64) error {
			return j.Func(ctx, due, fencing.Token(token))
		},
	}.Serve(ctx, (*engine.Client)(c))
}

// Permanent marks an error after which its due time is given up at once. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return jobs.NewPermanent(err)
}
