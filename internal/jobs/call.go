package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/waiting"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/lockopt"
)

const (
	// firstPeek is how soon a caller that waits for a job's lock looks whether
	// its time has been taken. The pause doubles up to lastPeek.
	firstPeek = 5 * time.Millisecond
	lastPeek  = time.Second
	// A caller waits for the replicas from leastReplicaWait, whatever its own limit, to longestReplicaWait.
	// They answer once a second, and Redis drops one that has been silent for a minute.
	leastReplicaWait   = 3 * time.Second
	longestReplicaWait = 90 * time.Second
)

var errPanicked = errors.New("the function panicked, or ended its goroutine")

// Call is one bid for a due time that the caller names.
type Call struct {
	Name string
	Due  time.Time
	// AtMostOnce makes the time done before Func starts, as Once does. Otherwise it is done when Func succeeds.
	AtMostOnce bool
	// Crontab is the schedule by which the caller was started, if it knows one.
	Crontab record.Timetable
	// Period, unless it is 0, says that Due stands for a stretch of this length, in which the caller may fire more than once.
	Period time.Duration
	Lock   lockopt.Options
	Func   func(ctx context.Context, token int64) error
}

// bid is a Call on its way to a start.
type bid struct {
	Call
	*tracker
	began time.Time
	// unstarted has the IDs of its locks under which a start may have been recorded, though Func was not called.
	unstarted []string
}

// Do reports whether Func has run. If the time was not the caller's to run, the error is a *Refusal.
func (c Call) Do(ctx context.Context, client *engine.Client) (ran bool, err error) {
	switch {
	case !time.Unix(0, c.Due.UnixNano()).Equal(c.Due):
		return false, fmt.Errorf("redlock: the slot %v is not between the years 1678 and 2262", c.Due)
	case !c.Lock.Exclusive():
		return false, errors.New("redlock: a job needs a lock with one holder, not a shared or limited one")
	}
	began := time.Now()
	t, err := engine.In(client, c.Name, func(g *engine.Group) (try, error) {
		b := &bid{Call: c, tracker: &tracker{group: g, name: c.Name}, began: began}
		t, err := b.start(ctx)
		if refusal, is := errors.AsType[*Refusal](err); is && !refusal.IsQuiet() {
			b.report(ctx, event.Event{Kind: event.JobSkipped, Due: c.Due, Detail: refusal.Error()})
		}
		return t, err
	})
	if err != nil {
		return false, err
	}
	return true, c.run(ctx, t)
}

// refuseReentry keeps a job from starting inside its own run, which the lock would not then exclude.
func refuseReentry(ctx context.Context, g *engine.Group, name string) error {
	if g.Holds(ctx, name) {
		return fmt.Errorf("redlock: the job %q cannot run under the lock of that name, which it takes itself", name)
	}
	return nil
}

func (b *bid) start(ctx context.Context) (try, error) {
	if err := refuseReentry(ctx, b.group, b.name); err != nil {
		return try{}, err
	}
	if b.Lock.Wait <= 0 {
		return b.startWithin(ctx, ctx, b.Lock)
	}
	return waiting.WithinLimit(ctx, b.Lock, b.group.FoundingSince, func(limited context.Context, o lockopt.Options) (try, error) {
		return b.startWithin(limited, ctx, o)
	})
}

// startWithin waits until ctx ends, and writes the record under the caller's own context. If the
// limit on the wait cut that write short, the time could be taken and never run.
func (b *bid) startWithin(ctx, caller context.Context, o lockopt.Options) (try, error) {
	for {
		lock, err := b.acquire(ctx, o)
		if err != nil {
			return try{}, err
		}
		run, err := b.book(caller, lock)
		if err == nil {
			return try{tracker: b.tracker, lock: lock, run: run}, nil
		}
		_ = lock.Release(ctx) // nothing was done under it
		// The time may be ours by now, so giving up here could leave it unrun.
		if retry := errors.Is(err, round.ErrLost) || (round.MayPass(err) && !o.NoWait()); !retry || errors.Is(err, ctx.Err()) {
			return try{}, err
		}
		if err := b.sleep(ctx, retryPause, err); err != nil {
			return try{}, err
		}
	}
}

// book records the start of a run under lock, unless there is an obstacle.
func (b *bid) book(ctx context.Context, lock *lease.Handle) (run record.Run, err error) {
	holder := script.IDOf(lock.Value())
	b.unstarted = append(b.unstarted, holder)
	s, err := b.change(ctx, func(s *state) (news record.News, err error) {
		b.withdraw(s)
		s.CloseCrashed(holder, 0, s.clock, &news)
		if err = b.refusal(s); err == nil {
			run = s.StartCall(newRun(lock, record.At(b.Due), s.clock), b.AtMostOnce, b.Crontab, s.clock)
		}
		return news, err
	})
	if err != nil {
		return run, err
	}
	if b.AtMostOnce {
		err = b.awaitReplicas(ctx, s.stored)
	}
	if err == nil {
		_, err = lock.Check()
	}
	if err != nil {
		// If this fails too, the time stays taken, which is safe. The caller gets an error in either case.
		_, _ = b.change(context.WithoutCancel(ctx), func(s *state) (record.News, error) {
			b.withdraw(s)
			return record.News{}, nil
		})
	}
	return run, err
}

// withdraw takes back the starts that the bid has recorded and not used.
func (b *bid) withdraw(s *state) {
	for _, holder := range b.unstarted {
		s.Withdraw(holder, b.AtMostOnce)
	}
}

// awaitReplicas keeps the promise Jobs through the failover of a group's only master.
func (b *bid) awaitReplicas(ctx context.Context, written engine.Register) error {
	limit := longestReplicaWait
	if b.Lock.LimitWait {
		limit = min(limit, max(leastReplicaWait, b.Lock.Wait-time.Since(b.began)))
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := b.group.AwaitReplicas(ctx, written); err != nil {
		return fmt.Errorf("redlock: %q was not started: %w", b.name, err)
	}
	return nil
}

// acquire takes the job's lock, but gives up once the time is not the caller's to run.
func (b *bid) acquire(ctx context.Context, o lockopt.Options) (*lease.Handle, error) {
	var refusal error
	if o.NoWait() {
		lock, err := b.group.Acquire(ctx, b.name, o)
		// The holder may have this very time, and need a moment to record it.
		if errors.Is(err, round.ErrHeld) {
			refusal = b.watch(ctx, 8*firstPeek)
		}
		return lock, cmp.Or(refusal, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := beside(ctx, func(watching context.Context) {
		if refusal = b.watch(watching, lockopt.MaxTTL); refusal != nil {
			cancel()
		}
	})
	lock, err := b.group.Acquire(ctx, b.name, o)
	if stop(); err != nil {
		return nil, cmp.Or(refusal, err)
	}
	return lock, nil
}

// watch reads the record after pauses that double, until it shows a refusal. It returns
// nil when ctx ends, or when the next pause would be longer than limit.
func (b *bid) watch(ctx context.Context, limit time.Duration) error {
	for pause := firstPeek; pause <= limit && b.sleep(ctx, pause, nil) == nil; pause = min(2*pause, lastPeek) {
		s, err := b.look(ctx)
		if err != nil {
			continue
		}
		b.withdraw(&s)
		refusal := b.refusal(&s)
		if r, is := errors.AsType[*Refusal](refusal); is && r.Run != nil && r.Run.IsOpen() {
			b.findOut(ctx, r.Run)
		}
		if refusal != nil && !s.stored.Final {
			// The masters that have answered may be the only ones with this version, until it is written again.
			_, refusal = b.change(ctx, func(s *state) (record.News, error) {
				b.withdraw(s)
				return record.News{}, b.refusal(s)
			})
		}
		if _, is := errors.AsType[*Refusal](refusal); is {
			return refusal
		}
	}
	return nil
}

// findOut marks a run that has no end as crashed, if the job's lock is not its own.
func (b *bid) findOut(ctx context.Context, run *record.Run) {
	if status, err := show(ctx, b.group, b.name); err == nil && status.Last != nil && status.Last.Holder == run.Holder {
		if status.State == string(record.Unfinished) {
			run.Result = record.Unfinished
		}
	}
}

// run calls Func, records its end, and releases the lock, also when Func panics.
func (c Call) run(ctx context.Context, t try) (err error) {
	defer func() {
		if lost := t.lock.Release(ctx); errors.Is(lost, round.ErrLost) && !errors.Is(err, lost) {
			err = errors.Join(err, lost)
		}
	}()
	stop := beside(context.WithoutCancel(ctx), t.keepMended)
	failure := errPanicked
	defer func() {
		stop()
		run := t.ended(failure)
		t.announce(ctx, run, "")
		if unrecorded := t.finish(ctx, run, 0); unrecorded != nil && failure == nil && !c.AtMostOnce {
			err = fmt.Errorf("redlock: %q succeeded, but its slot may not be recorded, and may run again: %w", c.Name, unrecorded)
		}
	}()
	if failure = c.Func(t.lock.ContextUnder(ctx), t.lock.Token()); failure == nil && c.AtMostOnce {
		_, failure = t.lock.Check()
	}
	return failure
}

// keepMended puts the record back whenever the masters may have lost it, as the holder of a lock does its key.
func (t try) keepMended(ctx context.Context) {
	resumed := make(chan struct{}, 1)
	defer t.group.OnResumption(func() { round.Signal(resumed) })()
	for again := (<-chan time.Time)(nil); ; {
		select {
		case <-resumed:
		case <-again:
		case <-ctx.Done():
			return
		}
		again = nil
		if _, err := t.look(ctx); err != nil {
			again = time.After(lastPeek)
		}
	}
}
