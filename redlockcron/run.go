package redlockcron

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/lockopt"
	cron "github.com/redfence/redfence/internal/schedule"
	"github.com/redfence/redfence/redlock"
)

const (
	// clockPause is the longest that Run sleeps without reading the wall clock, which may be set, or run on through a suspend.
	clockPause = time.Minute
	// mostOutagePause is the longest pause before the masters are asked again, after they could not say what is owed.
	mostOutagePause = 8 * time.Second
)

// Run calls fn for each time of the schedule, on one of the instances that call Run, until it succeeds. It returns when ctx ends.
//
// A schedule has five fields, or is a word such as @daily or "@every 20s". Its zone
// is this machine's unless it starts as in "CRON_TZ=Europe/London 0 6 * * *".
// A time that daylight saving skips is due when the gap ends, and a time of day
// that comes twice is due once.
//
// The first Run of a schedule records when it began, and only later times are due.
// After downtime the missed times run oldest first, so fn should look at due if a
// stale run is of no use. A time that fails is tried again by each instance after a
// pause, which doubles from a second to five minutes, and later times go before it.
// It is given up, with an error in the log, once it is 64 due times old.
//
// fn runs under the lock name, as with [redlock.Client.Ensure], and should be safe
// to repeat. The error is ctx's, or matches redlock.ErrClosed, or is about the arguments.
func Run(ctx context.Context, c *redlock.Client, name, schedule string,
	fn func(ctx context.Context, due time.Time, token fencing.Token) error, opts ...redlock.LockOption,
) error {
	timetable, err := cron.Parse(schedule, time.Local)
	if err != nil {
		return fmt.Errorf("redlockcron: %w", err)
	}
	switch o, err := lockopt.Resolve(opts); {
	case err != nil:
		return err
	case c == nil || fn == nil:
		return errors.New("redlockcron: the client or the function is nil")
	case !o.Exclusive():
		return errors.New("redlockcron: a job runs on one instance, so its lock cannot be shared or limited")
	}
	if _, held := redlock.SlotOf(ctx, name); held {
		return fmt.Errorf("redlockcron: the job %q cannot run under the lock of that name, which it takes itself", name)
	}
	j := &job{client: c, name: name, timetable: timetable, fn: fn, opts: opts, looked: wallClock(), retries: retries{}}
	for {
		if err := j.sleep(ctx, j.step(ctx)); err != nil {
			return err
		}
	}
}

// job is one call of Run.
type job struct {
	client    *redlock.Client
	name      string
	timetable cron.Schedule
	fn        func(context.Context, time.Time, fencing.Token) error
	opts      []redlock.LockOption

	// looked is when the masters last said what is owed, or when Run was called.
	looked time.Time
	// outagePause is 0 unless they have failed to since.
	outagePause time.Duration
	// pausedAt is when they began to answer that they are catching up, unless they have done anything else since.
	pausedAt time.Time
	retries  retries
}

// wallClock has no monotonic reading, since due times are times of the wall clock.
func wallClock() time.Time { return time.Now().Round(0) }

// step runs one due time, if one is ready. It returns when to take the next step.
func (j *job) step(ctx context.Context) time.Time {
	now := wallClock()
	owed, err := engine.In((*engine.Client)(j.client), j.name, func(g *engine.Group) ([]time.Time, error) {
		return g.Owed(ctx, j.name, j.timetable, j.since(now), now)
	})
	if !errors.Is(err, master.ErrOutsider) {
		j.pausedAt = time.Time{}
	} else if j.pausedAt.IsZero() {
		j.pausedAt = now
	}
	switch {
	case errors.Is(err, redlock.ErrSlotsAhead):
		return j.timetable.Next(now)
	case err != nil:
		j.outagePause = min(max(firstPause/4, 2*j.outagePause), mostOutagePause)
		return wallClock().Add(j.outagePause)
	}
	j.looked, j.outagePause = now, 0
	due, readyAt := j.retries.choose(owed, j.timetable.Next(now))
	if readyAt.After(now) {
		return readyAt
	}
	// The client logs a failure, and the next step sees a success.
	_, _ = j.client.Ensure(ctx, j.name, due, func(ctx context.Context, token fencing.Token) error { return j.fn(ctx, due, token) }, j.opts...)
	j.retries.tried(due, wallClock())
	return now
}

// since is when the schedule begins if the masters have no record of it. If they
// have lost one, nothing shows which times have run. The time that this instance
// has been waiting for is then still owed, and none before it. So are those of the pause
// that followed the loss, in which no instance can have run any.
func (j *job) since(now time.Time) time.Time {
	if !j.pausedAt.IsZero() {
		now = j.pausedAt
	}
	if waitedFor := j.timetable.Recent(j.looked, now, 1); len(waitedFor) > 0 {
		return waitedFor[0].Add(-time.Millisecond)
	}
	return now
}

// sleep returns an error when Run is to end.
func (j *job) sleep(ctx context.Context, until time.Time) error {
	for {
		g, err := (*engine.Client)(j.client).Group(j.name)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return err
		case round.IsDone(g.Ending(ctx)):
			return redlock.ErrClosed
		case !wallClock().Before(until):
			return nil
		}
		select {
		case <-time.After(min(until.Sub(wallClock()), clockPause)):
		case <-ctx.Done():
		case <-g.Ending(ctx):
		}
	}
}
