// Package lease keeps the locks that a client holds: their deadlines, their
// contexts, their renewal and their end.
package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

// Why a lease ends.
var (
	errReleased   = fmt.Errorf("%w: it was released", round.ErrLost)
	errHandedOver = fmt.Errorf("%w: it was handed over", round.ErrLost)
	ErrExpired    = fmt.Errorf("%w: its lease ran out", round.ErrLost)
	ErrHoldLimit  = fmt.Errorf("%w: it reached its hold limit", round.ErrLost)
	errAbandoned  = fmt.Errorf("%w: %w", round.ErrLost, round.ErrClosed)
)

// lease is one grant of a name, shared by the Handle that won it and its re-entries.
type lease struct {
	keeper   *Keeper
	name     string
	claim    *script.Claim
	token    int64
	ttl      time.Duration
	maxHold  time.Duration
	fixed    bool
	acquired time.Time

	mu       sync.Mutex
	deadline time.Time
	stay     round.Stay       // as a majority has last confirmed it
	longest  time.Duration    // of the leases asked for, which is how long a key may linger
	renewal  *round.Extension // the watchdog's, until it is over
	renewErr error            // why the last extension failed
	urgent   bool             // a master has lost its data since the last renewal
	// The members that were found without the key, and the deadline at the time.
	// A majority had the key until then, so it is lost if these are too many.
	lacking      quorum.Set
	lackingUntil time.Time
	absence      script.Absence // the most telling of their answers
	ended        error          // nil while held; a lease that has ended stays ended
	loss         *event.Pending // of a lease that was lost
	over         chan struct{}  // made by the first Extend, closed by end
	first        Handle
	others       map[*Handle]struct{} // re-entries that are not released

	alarm // guarded by the keeper
}

// Begin keeps a lock that was won, with the values of ctx.
func (k *Keeper) Begin(ctx context.Context, name string, o lockopt.Options, grant round.Grant) *Handle {
	l := &lease{
		keeper: k, name: name, claim: grant.Claim, token: grant.Token,
		ttl: o.TTL, longest: o.TTL, maxHold: o.MaxHold, fixed: o.Fixed, acquired: grant.At, stay: grant.Stay,
	}
	l.first = Handle{lease: l, parent: ctx}
	k.rounds.View.Remember(o.TTL, grant.Token)
	k.unreleased.Add(1)
	k.activity.Begin()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.prolong(grant.At.Add(grant.Validity))
	return &l.first
}

func (l *lease) event(kind event.Kind, start time.Time, err error) event.Event {
	return event.Event{Kind: kind, Start: start, Err: err, Name: l.name, Token: l.token}
}

// prolong moves the deadline up, and sets the watchdog by it. The caller holds mu.
func (l *lease) prolong(deadline time.Time) {
	if l.maxHold > 0 {
		deadline = earlier(deadline, l.acquired.Add(l.maxHold))
	}
	if deadline.After(l.deadline) {
		l.deadline = deadline
	}
	l.renewErr = nil
	l.keeper.set(l, l.nextAlarm())
}

func (l *lease) atLimit() bool { return l.maxHold > 0 && l.deadline.Sub(l.acquired) >= l.maxHold }

// silentAt is when the lease ends unless a majority confirms its stay again. A Recover waits no
// longer than the limit, so a holder that has been cut off for that long may have a rival (P1).
func (l *lease) silentAt() time.Time {
	limit := l.keeper.silenceLimit
	return l.stay.Sent.Add(limit - quorum.Drift(limit))
}

// left is the time until the lease ends, unless it is renewed or confirmed. It takes in
// what the lanes' heartbeats have confirmed, if that matters. The caller holds mu.
func (l *lease) left(now time.Time) time.Duration {
	if l.deadline.After(l.silentAt()) && !now.Before(l.confirmAt()) {
		if at := l.keeper.rounds.View.Confirmed(l.stay.Electorate); at.After(l.stay.Sent) {
			l.stay.Sent = at
		}
	}
	return round.Left(earlier(l.deadline, l.silentAt()), now)
}

// confirmAt is when the stay is to be confirmed again. The heartbeats have usually done that, and else a renewal has to.
func (l *lease) confirmAt() time.Time { return l.stay.Sent.Add(l.keeper.silenceLimit / 3) }

// check returns the validity left, or why the lease has ended. It reads the
// clock, because after a pause the watchdog may not have run yet.
func (l *lease) check() (time.Duration, error) {
	l.mu.Lock()
	now := time.Now()
	left, valid, ended := round.Left(l.deadline, now), l.left(now) > 0, l.ended
	l.mu.Unlock()
	switch {
	case ended != nil:
		return 0, ended
	case valid:
		return left, nil
	default:
		return 0, l.lose(nil)
	}
}

// lose ends the lease and releases it everywhere. A nil cause stands for the
// end of its time. It returns why the lease ended, which may be an earlier cause.
func (l *lease) lose(cause error) error {
	l.mu.Lock()
	if l.ended != nil {
		defer l.mu.Unlock()
		return l.ended
	}
	if cause == nil {
		cause = l.expiry()
	}
	l.loss = l.keeper.events.Post(l.first.parent, l.event(event.Loss, l.acquired, cause))
	l.end(cause)
	release := l.releaseOp(time.Now())
	l.mu.Unlock()
	l.keeper.send(&release)
	l.keeper.letGo()
	return cause
}

// reportLoss returns once the observers have heard of the loss, if there was one.
func (l *lease) reportLoss() {
	l.mu.Lock()
	loss := l.loss
	l.mu.Unlock()
	loss.Deliver()
}

func (l *lease) releaseOp(now time.Time) script.Release {
	return script.Release{Request: script.Request{Claim: l.claim, Start: now}, TTL: l.longest, Won: true, Token: l.token}
}

func (l *lease) expiry() error {
	switch {
	case l.deadline.After(l.silentAt()):
		return errors.Join(fmt.Errorf("%w: no majority of the masters has answered for %v, so they may have forgotten it", ErrExpired, l.keeper.silenceLimit), l.renewErr)
	case l.atLimit():
		return ErrHoldLimit
	case l.renewErr != nil:
		return fmt.Errorf("%w while renewal failed: %w", ErrExpired, l.renewErr)
	default:
		return ErrExpired
	}
}

// end stops the validity and the contexts before any master hears of it, so that the
// next holder never overlaps with this one (P1). The caller holds mu.
func (l *lease) end(cause error) {
	l.ended, l.renewal = cause, nil
	if l.over != nil {
		close(l.over)
	}
	l.first.cancel(cause)
	for handle := range l.others {
		handle.cancel(cause)
	}
	l.keeper.clear(l)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
