package redlockcron

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/jobs"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/redlock"
)

// ErrTaken means that the job has already been started in this period. It is
// the usual result on every instance but one, so a listener given to
// gocron.AfterLockError should ignore it.
var ErrTaken = errors.New("redlockcron: the job has been started in this period already")

type locker struct {
	client *redlock.Client
	period Period
	lock   lockopt.Options
	now    func() time.Time
}

// NewLocker returns a locker for gocron.WithDistributedJobLocker, or for
// gocron.WithDistributedLocker if all of a scheduler's jobs have this period.
//
// The lock is taken with opts, and renewed until the task returns. A tick waits
// for an earlier run to end, or for a missing quorum, for half a period, and is
// then skipped. [redlock.WithWait] sets another limit. A run that fails, or whose
// process dies, is not repeated. A tick that is skipped for a run that began long before is a warning in the log.
func NewLocker(client *redlock.Client, period Period, opts ...redlock.LockOption) (gocron.Locker, error) {
	switch {
	case client == nil:
		return nil, errors.New("redlockcron: the client is nil")
	case period.length <= 0:
		return nil, errors.New("redlockcron: the period must be Every with a positive duration, or Daily with a zone")
	}
	// gocron schedules nothing more while Lock waits, so a whole period would cost the next tick too.
	opts = append([]redlock.LockOption{redlock.WithWait(period.length / 2)}, opts...)
	// Checked here because gocron skips a job silently when Lock fails.
	o, err := lockopt.Resolve(opts)
	if err != nil {
		return nil, err
	}
	return &locker{client: client, period: period, lock: o, now: time.Now}, nil
}

// Lock splits a call of Once in two: its function starts now and ends at Unlock.
func (l *locker) Lock(ctx context.Context, job string) (gocron.Lock, error) {
	slot := l.period.Slot(l.now())
	started, finished := make(chan struct{}), make(chan struct{})
	r := &run{finish: sync.OnceFunc(func() { close(finished) }), ended: make(chan struct{})}
	go func() {
		defer close(r.ended)
		call := jobs.Call{Name: job, Due: slot, AtMostOnce: true, Period: l.period.length, Lock: l.lock}
		call.Func = func(context.Context, int64) error {
			close(started)
			<-finished // and not ctx: a task may outlive its scheduler's shutdown
			return nil
		}
		var ran bool
		if ran, r.err = call.Do(ctx, (*engine.Client)(l.client)); !ran && call.Unremarkable(r.err) == nil {
			r.err = ErrTaken
		}
	}()
	select {
	case <-started:
		return r, nil
	case <-r.ended:
		return nil, r.err
	}
}

type run struct {
	finish func()
	ended  chan struct{}
	err    error // set before ended is closed
}

// Unlock releases the lock. The error matches redlock.ErrLost if it was lost meanwhile.
func (r *run) Unlock(context.Context) error {
	r.finish()
	<-r.ended // a release has a time limit of its own
	return r.err
}
