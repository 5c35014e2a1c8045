package redlock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/quorum"
)

const (
	// firstPeek is how soon a caller that waits for a job's lock looks whether
	// its slot has been taken. The pause doubles up to the heartbeat.
	firstPeek = 5 * time.Millisecond
	// recordPause spaces the tries to record a slot.
	recordPause = 50 * time.Millisecond
)

var errSlotTaken = errors.New("the slot is taken")

// Once runs fn for one slot of the job name, unless another call, in any
// process, has taken that slot. It reports whether fn ran. Pass the time that
// the run was scheduled for, such as time.Now().Truncate(time.Hour), so that all
// instances name the same instant; its time zone does not matter.
//
// fn runs under the lock name, as with Do, so runs of one job never overlap.
// Once waits for an earlier slot's run, and waits out a missing quorum, until
// ctx ends. It does not wait for another call's run of its own slot.
//
// The slot is recorded before fn starts. If fn fails, or its process dies, or
// ctx ends while the record is being written, the slot is not run again. A job
// remembers its latest 64 slots, and treats anything older as taken.
func (c *Client) Once(ctx context.Context, name string, slot time.Time, fn func(context.Context, fencing.Token) error, opts ...LockOption) (ran bool, err error) {
	o, err := resolve(name, opts)
	switch {
	case err != nil:
		return false, err
	case fn == nil:
		return false, errNoFunction
	case !time.Unix(0, slot.UnixNano()).Equal(slot):
		return false, fmt.Errorf("redlock: the slot %v is not between the years 1678 and 2262", slot)
	case ctx.Value(lockopt.Held{ClientID: c.id, Name: name}) != nil:
		// The token is the record's ballot, and a re-entry would use it twice.
		return false, fmt.Errorf("redlock: Once cannot run under the lock %q, which it takes itself", name)
	}
	job := job{client: c, name: name, run: quorum.Run{Slot: slot.UnixNano(), Owner: c.newID(c.id)}}
	lock, err := job.take(ctx, o)
	if errors.Is(err, errSlotTaken) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, lock.run(ctx, fn)
}

// job is one call's bid for a slot.
type job struct {
	client *Client
	name   string
	run    quorum.Run
}

// take returns the job's lock with the slot recorded as ours, or errSlotTaken.
func (j job) take(ctx context.Context, o lockopt.Options) (*Lock, error) {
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
			if _, err = lock.check(); err == nil {
				return lock, nil
			}
		}
		_ = lock.Release(ctx) // nothing was done under it
		// The slot may be ours by now, so giving up here could leave it unrun.
		if retry := errors.Is(err, ErrLost) || mayPass(err) && !o.NoWait(); !retry || errors.Is(err, ctx.Err()) {
			return nil, err
		}
		if err := j.client.sleep(ctx, recordPause, err); err != nil {
			return nil, err
		}
	}
}

// lock acquires the job's lock, but gives up when another call has the slot.
func (j job) lock(ctx context.Context, o lockopt.Options) (*Lock, error) {
	if o.NoWait() {
		lock, err := j.client.acquire(ctx, j.name, o)
		// The holder may have this very slot, and need a moment to record it.
		if errors.Is(err, ErrHeld) && j.watch(ctx, 8*firstPeek) {
			return nil, errSlotTaken
		}
		return lock, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if j.watch(ctx, lockopt.MaxTTL) {
			cancel(errSlotTaken)
		}
	}()
	lock, err := j.client.acquire(ctx, j.name, o)
	cancel(nil)
	<-watched
	return lock, err
}

// watch reports whether the slot became another call's, before a pause passed limit.
func (j job) watch(ctx context.Context, limit time.Duration) bool {
	for pause := firstPeek; pause <= limit; pause = min(2*pause, heartbeat) {
		if j.client.sleep(ctx, pause, nil) != nil {
			return false
		}
		if history, chosen, err := j.client.readHistory(ctx, j.name, 0); err == nil && chosen {
			if _, owned := history.Claim(j.run); !owned {
				return true
			}
		}
	}
	return false
}

// record makes the slot ours, or returns errSlotTaken. It is one round of
// Paxos, so it holds even if the lock has two holders for a moment.
func (j job) record(ctx context.Context, ballot fencing.Token) error {
	history, chosen, err := j.client.readHistory(ctx, j.name, ballot)
	if err != nil {
		return err
	}
	history, owned := history.Claim(j.run)
	// Another call's half-written claim is completed before we yield to it, so
	// that its owner finds it and runs the slot.
	if owned || !chosen {
		if err := j.client.writeHistory(ctx, j.name, ballot, history); err != nil {
			return err
		}
	}
	if !owned {
		return errSlotTaken
	}
	return nil
}
