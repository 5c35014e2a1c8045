package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/lease"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/quorum"
	"github.com/redfence/redfence/internal/round"
)

const (
	// firstPeek is how soon a caller that waits for a job's lock looks whether
	// its slot has been taken. The pause doubles up to lastPeek.
	firstPeek = 5 * time.Millisecond
	lastPeek  = time.Second
	// recordPause spaces the tries to record a slot.
	recordPause = 50 * time.Millisecond
)

// ErrSlotTaken means that another call has the slot.
var ErrSlotTaken = errors.New("the slot is taken")

// job is one call's bid for a slot.
type job struct {
	group *Group
	name  string
	run   quorum.Run
}

// TakeSlot returns the job's lock with the slot recorded as the caller's, or ErrSlotTaken.
func (g *Group) TakeSlot(ctx context.Context, name string, slot time.Time, o lockopt.Options) (*lease.Handle, error) {
	if g.leases.Held(ctx, name) != nil {
		// The token is the record's ballot, and a re-entry would use it twice.
		return nil, fmt.Errorf("redlock: Once cannot run under the lock %q, which it takes itself", name)
	}
	j := job{group: g, name: name, run: quorum.Run{Slot: slot.UnixNano(), Owner: g.NewID("")}}
	if o.Wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Wait)
		defer cancel()
	}
	for {
		lock, err := j.lock(ctx, o)
		if err != nil {
			return nil, err
		}
		if err = j.record(ctx, lock.Token()); err == nil {
			if _, err = lock.Check(); err == nil {
				return lock, nil
			}
		}
		_ = lock.Release(ctx) // nothing was done under it
		// The slot may be ours by now, so giving up here could leave it unrun.
		if retry := errors.Is(err, round.ErrLost) || round.MayPass(err) && !o.NoWait(); !retry || errors.Is(err, ctx.Err()) {
			return nil, err
		}
		if err := g.rounds.Sleep(ctx, recordPause, err); err != nil {
			return nil, err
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

// watch reports whether the slot became another call's, before a pause passed limit.
func (j job) watch(ctx context.Context, limit time.Duration) bool {
	for pause := firstPeek; pause <= limit; pause = min(2*pause, lastPeek) {
		if j.group.rounds.Sleep(ctx, pause, nil) != nil {
			return false
		}
		if history, chosen, err := j.read(ctx, 0); err == nil && chosen {
			if _, owned := history.Claim(j.run); !owned {
				return true
			}
		}
	}
	return false
}

func (j job) read(ctx context.Context, ballot int64) (history quorum.History, chosen bool, err error) {
	latest, chosen, err := j.group.rounds.ReadRecord(ctx, j.group.masters.Layout().RecordKey(j.name), ballot)
	if err != nil {
		return nil, false, err
	}
	if history, err = quorum.ParseHistory(latest.Value); err != nil {
		return nil, false, fmt.Errorf("redlock: %q: %w", j.name, err)
	}
	return history, chosen, nil
}

// record makes the slot ours, or returns ErrSlotTaken. It is one round of
// Paxos, so it holds even if the lock has two holders for a moment.
func (j job) record(ctx context.Context, ballot int64) error {
	history, chosen, err := j.read(ctx, ballot)
	if err != nil {
		return err
	}
	history, owned := history.Claim(j.run)
	// Another call's half-written claim is completed before we yield to it, so
	// that its owner finds it and runs the slot.
	if owned || !chosen {
		if err := j.group.rounds.WriteRecord(ctx, j.group.masters.Layout().RecordKey(j.name), ballot, history.String()); err != nil {
			return err
		}
	}
	if !owned {
		return ErrSlotTaken
	}
	return nil
}
