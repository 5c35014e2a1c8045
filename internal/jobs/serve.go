package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/lockopt"
)

const (
	// clockPause is the longest sleep without a look at the wall clock, which may be set, or run on through a suspend.
	clockPause = time.Minute
	// deafPause spaces the reads of the record while the masters' announcements cannot be heard.
	deafPause = 1500 * time.Millisecond
	// The pause before the masters are asked again, after they have failed, doubles between these.
	leastOutagePause = 250 * time.Millisecond
	mostOutagePause  = 8 * time.Second
	// lockPatience is how long a due time is left for the lock's holder to enter, which saves the others a write.
	lockPatience = 200 * time.Millisecond
	// mendingTime is how long after a Recover nothing starts, so that instances that know better can put the record back.
	mendingTime = 2 * time.Second
	// farewell is how long a client that closes waits for its interrupted runs to be recorded.
	farewell = time.Second
)

// Permanent is an error after which its due time is not tried again.
type Permanent struct{ error }

// NewPermanent marks err.
func NewPermanent(err error) Permanent { return Permanent{err} }

func (p Permanent) Unwrap() error { return p.error }

// Service is one instance's part in a scheduled job.
type Service struct {
	record.Policy
	Lock lockopt.Options
	Func func(ctx context.Context, due time.Time, token int64) error
	// ClockError is added to this machine's time. It is for the simulation, whose hosts all share one clock.
	ClockError time.Duration
}

// instance is a Service on its group.
type instance struct {
	Service
	*tracker
	watch *engine.Watch

	// Only one goroutine at a time looks, and uses these.
	// lookedAt is when it last saw the record, or was started.
	lookedAt    time.Time
	outagePause time.Duration
	skewTold    bool
	// The tracker's mutex guards these two.
	floor    int64
	mendedAt time.Time
	// attended says that the record has had its schedule.
	attended atomic.Bool
}

// Serve returns when ctx ends or the client is shut down.
func (s Service) Serve(ctx context.Context, client *engine.Client) error {
	started := time.Now()
	_, err := engine.In(client, s.Name, func(g *engine.Group) (struct{}, error) {
		in := &instance{Service: s, tracker: &tracker{group: g, name: s.Name, clockError: s.ClockError}, lookedAt: started}
		return struct{}{}, in.serve(ctx)
	})
	return err
}

func (in *instance) serve(ctx context.Context) error {
	if err := refuseReentry(ctx, in.group, in.name); err != nil {
		return err
	}
	in.watch = in.group.WatchRegister(in.name)
	defer in.watch.Stop()
	for {
		wanted, wake, err := in.attend(ctx, false)
		if errors.Is(err, master.ErrLayout) {
			return err
		}
		if wanted {
			wake = in.take(ctx)
		}
		in.await(ctx, wake, in.group.Ending(ctx))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case round.IsDone(in.group.Ending(ctx)):
			return round.ErrClosed
		}
	}
}

// decide asks the record what is next. holder is the ID of the job's lock, if the instance has that.
func (in *instance) decide(s *state, holder string, away time.Duration) record.Decision {
	s.Seen = cmp.Or(s.Seen, s.clock.Now)
	d := s.Decide(in.Policy, record.Instance{Starting: !in.attended.Load(), Away: away, Holder: holder}, s.clock)
	if left := in.mendingLeft(s); d.Run && left > 0 {
		d.Run, d.Wake = false, s.clock.Now.Add(left)
	}
	return d
}

// mendingLeft is how much of the mendingTime is left. That begins when the instance first sees the
// floor of a Recover, unless it has just started and others have written since.
func (in *instance) mendingLeft(s *state) time.Duration {
	in.mu.Lock()
	defer in.mu.Unlock()
	if s.stored.Floor > in.floor {
		if in.floor != 0 || (s.stored.Value != "" && s.stored.Ballot <= s.stored.Floor) {
			in.mendedAt = s.readAt.Add(mendingTime)
		}
		in.floor = s.stored.Floor
	}
	return in.mendedAt.Sub(s.readAt)
}

// attend reads the record, and says whether the job's lock is wanted and else when to look again. It writes
// what has changed, unless the holder of the lock is about to. busy says that the instance is at the lock already.
func (in *instance) attend(ctx context.Context, busy bool) (wanted bool, wake time.Time, err error) {
	in.watch.Rearm()
	s, err := in.look(ctx)
	var d record.Decision
	if err == nil {
		d = in.decide(&s, "", time.Since(in.lookedAt))
	}
	if err == nil && s.needsWrite() && (busy || !d.Run || !in.attended.Load() || d.Began != 0) {
		writing := ctx
		if busy {
			// The end of a run must not cut the write short, or its news could be written and never told.
			writing = context.WithoutCancel(ctx)
		}
		s, err = in.change(writing, func(s *state) (record.News, error) {
			d = in.decide(s, "", time.Since(in.lookedAt))
			return d.News, nil
		})
	}
	if err != nil {
		in.complain(ctx, err)
		in.outagePause = min(max(leastOutagePause, 2*in.outagePause), mostOutagePause)
		return false, time.Now().Add(in.outagePause/2 + rand.N(in.outagePause/2)), err
	}
	in.lookedAt, in.outagePause = time.Now(), 0
	in.attended.Store(true)
	in.tellOf(ctx, &s)
	pause := d.Wake.Time().Sub(s.clock.Now.Time())
	if !in.watch.Hears() {
		pause = min(pause, deafPause)
	}
	return d.Run || d.Inquire, s.readAt.Add(pause), nil
}

// tellOf gives the metrics the earliest time that has yet to succeed, and the log a clock that has gone wrong.
func (in *instance) tellOf(ctx context.Context, s *state) {
	earliest := s.ScheduleOf(in.Timetable.ID()).Awaited
	if len(s.Owed) > 0 {
		earliest = min(earliest, max(s.Owed[0].Due, s.Owed[0].Asked))
	}
	in.report(ctx, event.Event{Kind: event.JobDue, Due: earliest.Time()})
	if !s.clock.Agreed && !in.skewTold {
		in.report(ctx, event.Event{Kind: event.JobClock, Detail: describeSkew(s)})
	}
	in.skewTold = !s.clock.Agreed
}

// complain logs an error, unless it is of an outage, which the client logs once for all its jobs.
func (in *instance) complain(ctx context.Context, err error) {
	if ctx.Err() == nil && !errors.Is(err, round.ErrClosed) && !round.MayPass(err) && !errors.Is(err, round.ErrLost) {
		in.report(ctx, event.Event{Kind: event.JobBlocked, Err: err})
	}
}

// await returns at wake, when the record may have changed, or when ctx or ending ends.
func (in *instance) await(ctx context.Context, wake time.Time, ending <-chan struct{}) {
	// The sleep ends by the monotonic or the wall clock, whichever runs further.
	for left := round.Left(wake, time.Now()); left > 0; left = round.Left(wake, time.Now()) {
		select {
		case <-time.After(min(left, clockPause)):
		case <-in.watch.News():
			if in.watch.HasNewsAbove(in.knownBallot()) {
				return
			}
		case <-ctx.Done():
			return
		case <-ending:
			return
		}
	}
}

// take waits for the job's lock, and runs what the record then says, if anything. It returns when to look again.
func (in *instance) take(ctx context.Context) (wake time.Time) {
	defer beside(ctx, func(ctx context.Context) {
		for in.sleep(ctx, lockPatience, nil) == nil {
			_, wake, _ := in.attend(ctx, true) // which has told of any error
			in.await(ctx, wake, nil)
		}
	})()
	lock, err := in.group.Acquire(ctx, in.name, in.Lock)
	if err == nil {
		// The record has the outcome of the run, so a loss adds nothing.
		defer func() { _ = lock.Release(ctx) }()
		err = in.start(ctx, lock)
	}
	if err != nil {
		in.complain(ctx, err)
		return time.Now().Add(time.Second)
	}
	return time.Now()
}

// start records the next try, and runs it.
func (in *instance) start(ctx context.Context, lock *lease.Handle) error {
	t, holder := try{tracker: in.tracker, lock: lock}, script.IDOf(lock.Value())
	var started bool
	_, err := in.change(ctx, func(s *state) (record.News, error) {
		s.Withdraw(holder, false)
		d := in.decide(s, holder, 0)
		if started = d.Run; started {
			t.run = s.Start(newRun(lock, d.Due, s.clock))
		}
		return d.News, nil
	})
	if err == nil {
		_, err = lock.Check()
	}
	switch {
	case !started:
		return err
	case err != nil:
		// If this fails too, the next holder takes the try for a crash.
		_, _ = in.change(context.WithoutCancel(ctx), func(s *state) (record.News, error) {
			s.Withdraw(holder, false)
			return record.News{}, nil
		})
		return err
	default:
		return in.run(ctx, t)
	}
}

// run calls the function, and records its end.
func (in *instance) run(ctx context.Context, t try) (err error) {
	interrupted := t.run
	interrupted.Result = record.Interrupted
	defer in.group.BeforeClose(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
		defer cancel()
		_ = t.writeEnd(ctx, interrupted, 0) // or else the next holder takes the run for a crash
	})()
	failure := errPanicked
	defer func() {
		var stack string
		if cause := recover(); cause != nil {
			failure, stack = fmt.Errorf("panic: %v", cause), string(debug.Stack())
		}
		run, tries := t.ended(failure), in.Tries
		if _, isPermanent := errors.AsType[Permanent](failure); isPermanent {
			tries = 1
		} else if failure != nil && stack == "" && (ctx.Err() != nil || round.IsDone(in.group.Closed())) {
			run = interrupted
		}
		t.announce(ctx, run, stack)
		err = t.finish(ctx, run, tries)
		// A success needs no lock to be recorded, so it outlasts an outage that has cost the lease.
		for pause := leastOutagePause; run.IsSuccess() && round.MayPass(err) && t.sleep(ctx, pause, nil) == nil; pause = min(2*pause, time.Second) {
			err = t.writeEnd(ctx, run, tries)
		}
	}()
	failure = in.Func(t.lock.ContextUnder(ctx), t.run.Due.Time(), t.lock.Token())
	return nil
}
