package worker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

// Once, Ensure and an election run a function under their lock. That function
// waits here for a release, so that a holder treats them like any other lock.

var (
	errNotRun    = errors.New("the function was not called")
	errJobFailed = errors.New("the job failed, as ordered")
)

type callback = func(context.Context, fencing.Token) error

// inCallback is a lock that is held while a callback has not returned.
type inCallback struct {
	token    fencing.Token
	inner    *redlock.Lock // a re-entry, which shows the validity; nil if the lock was lost by then
	released chan struct{}
	returned chan error
}

// enter makes call in the background, and returns once it is in its callback or has returned.
func (p product) enter(name string, call func(hold callback) error) (held, error) {
	lock, entered := &inCallback{released: make(chan struct{}), returned: make(chan error, 1)}, make(chan struct{})
	go func() {
		lock.returned <- call(func(ctx context.Context, token fencing.Token) error {
			lock.token = token
			if inner, err := p.client.TryAcquire(ctx, name); err == nil {
				defer inner.Release(ctx) //nolint:errcheck // the outer call reports a loss
				if inner.Token() == token {
					lock.inner = inner
				}
			}
			close(entered)
			<-lock.released
			return context.Cause(ctx)
		})
	}()
	select {
	case <-entered:
		return lock, nil
	case err := <-lock.returned:
		return nil, cmp.Or(err, errNotRun)
	}
}

func (l *inCallback) Token(string) fencing.Token { return l.token }
func (l *inCallback) Slot(string) int            { return 0 }

func (l *inCallback) Validity() time.Duration {
	if l.inner == nil {
		return 0
	}
	return l.inner.Validity()
}

func (l *inCallback) Release(context.Context) error {
	close(l.released)
	return <-l.returned
}

// startJob reports each step of a job before it takes the next, since the worker may be killed at any.
func (p product) startJob(ctx context.Context, order Order, opts []redlock.LockOption) (held, error) {
	job := history.JobCall{ID: p.nextID(), Worker: p.Name, Name: order.Names[0], Kind: order.Kind, Slot: order.JobSlot, Asked: p.Clock.Now()}
	report := func(outcome history.JobOutcome) {
		job.Outcome, job.At = outcome, cmp.Or(job.At, p.Clock.Now())
		p.send(Message{Job: &job})
	}
	run := p.client.Once
	if order.Kind == history.Ensure {
		run = p.client.Ensure
	}
	return p.enter(job.Name, func(hold callback) error {
		ran, err := run(ctx, job.Name, time.Unix(0, 0).Add(time.Duration(job.Slot)*JobPeriod), func(ctx context.Context, token fencing.Token) error {
			job.Token = token
			report(history.Started)
			if err := hold(ctx, token); err != nil || order.Fails {
				return cmp.Or(err, errJobFailed)
			}
			report(history.Succeeded)
			return nil
		}, opts...)
		switch {
		case err != nil:
		case ran:
			report(history.Finished)
		default:
			report(history.Skipped)
		}
		return err
	})
}

// campaign leads for one term.
func (p product) campaign(ctx context.Context, name string, opts []redlock.LockOption) (held, error) {
	return p.enter(name, func(hold callback) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		var lost error
		err := election.Run(ctx, p.client, name, p.label(), func(ctx context.Context, term fencing.Token) error {
			defer stop() // or it would campaign again after a loss
			lost = hold(ctx, term)
			return nil
		}, opts...)
		return cmp.Or(lost, err)
	})
}

func (w *worker) observe(ctx context.Context, name string) error {
	p, ok := w.locker.(product)
	if !ok {
		return errors.New("a naive lock has no election")
	}
	go func(observer int64) {
		for leader := range election.Observe(ctx, p.client, name) {
			if leader.Term != 0 {
				w.send(Message{Term: &history.Term{Observer: observer, Worker: w.Name, Name: name, Term: leader.Term, At: w.Clock.Now()}})
			}
		}
	}(w.nextID())
	return nil
}
