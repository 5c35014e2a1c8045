package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/waiting"
	"github.com/redfence/redfence/internal/lockopt"
)

const (
	// firstPeek is how soon a caller that waits for a job's lock looks whether
	// its slot has been taken. The pause doubles up to lastPeek.
	firstPeek = 5 * time.Millisecond
	lastPeek  = time.Second
	// recordPause spaces the tries to record a slot.
	recordPause = 50 * time.Millisecond
)

// clockLead is how far a slot may be ahead of this machine's clock and not count as a mistake.
const clockLead = time.Minute

var (
	// ErrSlotTaken means that another call has the slot.
	ErrSlotTaken = errors.New("the slot is taken")
	// ErrSlotsAhead is documented by package redlock.
	ErrSlotsAhead = errors.New("redlock: the job's record has run ahead of the clock")
)

// job is one call's bid for a slot.
type job struct {
	group *Group
	name  string
	run   quorum.Run
}

// JobLock is a job's lock, and the right to run one slot under it.
type JobLock struct {
	*lease.Handle
	job     job
	history quorum.History // with the slot in it
	record  quorum.Record  // as it was read
}

// TakeSlot returns the job's lock if the slot is free, and else ErrSlotTaken.
// With record it also records the slot as the caller's.
func (g *Group) TakeSlot(ctx context.Context, name string, slot time.Time, o lockopt.Options, record bool) (JobLock, error) {
	j, err := g.newJob(ctx, name)
	if err != nil {
		return JobLock{}, err
	}
	j.run = quorum.Run{Slot: slot.UnixNano(), Owner: g.NewID("")}
	if o.Wait <= 0 {
		return j.takeSlot(ctx, ctx, o, record)
	}
	return waiting.WithinLimit(ctx, o, g.FoundingSince, func(limited context.Context, o lockopt.Options) (JobLock, error) {
		return j.takeSlot(limited, ctx, o, record)
	})
}

// takeSlot waits until ctx ends, and writes the record under the caller's own context. If the
// limit on the wait cut that write short, the slot could be taken and never run.
func (j job) takeSlot(ctx, caller context.Context, o lockopt.Options, record bool) (JobLock, error) {
	for {
		lock, err := j.lock(ctx, o)
		if err != nil {
			return JobLock{}, err
		}
		history, found, err := j.book(caller, lock.Token(), record)
		if err == nil {
			if _, err = lock.Check(); err == nil {
				return JobLock{Handle: lock, job: j, history: history, record: found}, nil
			}
		}
		_ = lock.Release(ctx) // nothing was done under it
		// The slot may be ours by now, so giving up here could leave it unrun.
		if retry := errors.Is(err, round.ErrLost) || (round.MayPass(err) && !o.NoWait()); !retry || errors.Is(err, ctx.Err()) {
			return JobLock{}, err
		}
		if err := j.group.rounds.Sleep(ctx, recordPause, err); err != nil {
			return JobLock{}, err
		}
	}
}

func (g *Group) newJob(ctx context.Context, name string) (job, error) {
	if g.leases.Held(ctx, name) != nil {
		// The token is the record's ballot, and a re-entry would use it twice.
		return job{}, fmt.Errorf("redlock: the job %q cannot run under the lock of that name, which it takes itself", name)
	}
	return job{group: g, name: name}, nil
}

// Record records the slot after its run. It tries once even if ctx has ended,
// and fails if a later holder has read the record.
func (s JobLock) Record(ctx context.Context) error {
	for {
		err := s.job.write(context.WithoutCancel(ctx), s.Token(), s.history)
		if err == nil {
			return nil
		}
		_, lost := s.Check()
		if lost != nil || !round.MayPass(err) || s.job.group.rounds.Sleep(ctx, recordPause, nil) != nil {
			return fmt.Errorf("redlock: %q succeeded, but its slot may not be recorded, and may run again: %w", s.job.name, err)
		}
	}
}

// lock acquires the job's lock, but gives up when another call has the slot.
func (j job) lock(ctx context.Context, o lockopt.Options) (*lease.Handle, error) {
	if o.NoWait() {
		lock, err := j.group.Acquire(ctx, j.name, o)
		// The holder may have this very slot, and need a moment to record it.
		if errors.Is(err, round.ErrHeld) && j.watch(ctx, 8*firstPeek) {
			return nil, ErrSlotTaken
		}
		return lock, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if j.watch(ctx, lockopt.MaxTTL) {
			cancel(ErrSlotTaken)
		}
	}()
	lock, err := j.group.Acquire(ctx, j.name, o)
	cancel(nil)
	<-watched
	return lock, err
}

// watch reads the record after pauses that double, and reports whether the slot has become
// another call's. It gives up when ctx ends, or when the next pause would be longer than limit.
func (j job) watch(ctx context.Context, limit time.Duration) bool {
	for pause := firstPeek; pause <= limit; pause = min(2*pause, lastPeek) {
		if j.group.rounds.Sleep(ctx, pause, nil) != nil {
			return false
		}
		if j.isTaken(ctx) {
			return true
		}
	}
	return false
}

// isTaken reports whether a final record gives the slot to another call.
func (j job) isTaken(ctx context.Context) bool {
	rounds, key := j.group.rounds, j.group.masters.Layout.RecordKey(j.name)
	latest, chosen, err := rounds.ReadRecord(ctx, key, 0)
	history, damaged := quorum.ParseHistory(latest.Value)
	if _, owned := history.Book(j.run); err != nil || damaged != nil || owned || j.ahead(history) != nil {
		return false
	}
	// The masters that answer first may never be those that took the write. Passing
	// it on under its own ballot is what its writer was doing, and makes it final.
	return chosen || rounds.WriteRecord(ctx, key, latest.Ballot, latest.Value) == nil
}

func (j job) read(ctx context.Context, ballot int64) (history quorum.History, latest quorum.Record, chosen bool, err error) {
	if latest, chosen, err = j.group.rounds.ReadRecord(ctx, j.group.masters.Layout.RecordKey(j.name), ballot); err != nil {
		return nil, latest, false, err
	}
	if history, err = quorum.ParseHistory(latest.Value); err != nil {
		return nil, latest, false, fmt.Errorf("redlock: %q: %w", j.name, err)
	}
	return history, latest, chosen, nil
}

func (j job) write(ctx context.Context, ballot int64, history quorum.History) error {
	return j.group.rounds.WriteRecord(ctx, j.group.masters.Layout.RecordKey(j.name), ballot, history.String())
}

// book returns the history with our slot in it, or ErrSlotTaken. With the write
// it is one round of Paxos, whose ballots are unique by P2. So it keeps the promise
// Jobs even if the lock has two holders for a moment.
func (j job) book(ctx context.Context, ballot int64, record bool) (quorum.History, quorum.Record, error) {
	history, found, chosen, err := j.read(ctx, ballot)
	if err != nil {
		return nil, found, err
	}
	history, owned := history.Book(j.run)
	// Another call's half-written record is completed before we yield to it, so
	// that its owner finds it and runs the slot.
	if (owned && record) || (!owned && !chosen) {
		if err := j.write(ctx, ballot, history); err != nil {
			return nil, found, err
		}
	}
	if !owned {
		return nil, found, cmp.Or(j.ahead(history), ErrSlotTaken)
	}
	return history, found, nil
}

// ahead is an error if our slot counts as taken only because slots from the future crowd it out.
func (j job) ahead(history quorum.History) error {
	if !history.IsTooOld(j.run.Slot) {
		return nil
	}
	latest := time.Unix(0, history[len(history)-1].Slot)
	if time.Until(latest) < clockLead {
		return nil
	}
	return fmt.Errorf("%w: %q has slots up to %s; put the clock right that wrote them, and reset the job's slots", ErrSlotsAhead, j.name, latest.UTC().Format(time.RFC3339))
}
