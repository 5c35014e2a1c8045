package waiting

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

const (
	// heartbeat is the longest that a waiter is silent. It keeps its place by
	// it, and makes up for a lost wake-up.
	heartbeat = time.Second
	// pollInterval takes the heartbeat's place while pub/sub does not work.
	pollInterval = 50 * time.Millisecond
	// settle is how long a waiter that one master woke waits for a majority to do so.
	settle = 5 * time.Millisecond
	// slotSettle is the same for a slot. It is longer, since an attempt on a slot
	// that most masters have named to another waiter spoils that one's attempt too.
	slotSettle = 30 * time.Millisecond
	// maxQuorumPause is the longest pause between attempts that lack a quorum, outside an outage.
	maxQuorumPause = 250 * time.Millisecond
)

// waiter is one call that waits.
type waiter struct {
	queue   *Queue
	place   *place
	element *list.Element
	ticket  int64              // its rank, the same on every master
	turn    chan time.Duration // when it is first: how long it may sleep before it tries
	woken   chan struct{}
	called  chan struct{} // of a reader: one before it has entered
	queued  bool          // another holder has been in its way

	// Guarded by Queue.mu. While it is attempting, want is its own.
	want       want
	attempting bool
	parked     bool
	prepared   *round.Attempt // was sent for it with a release
	// crossed says that this client has released the name while the attempt was parked. The
	// masters may have refused the attempt just before that, and do not tell a client of its own release.
	crossed bool
	// wasPrepared says that its latest attempt was sent with a release.
	wasPrepared bool
	// keptPlace says that its latest attempt also put its place in the masters' queues, or kept it there.
	keptPlace bool
	wakers    quorum.Set
	named     namedSlots // by the wake-ups since its last attempt
}

// wait takes a lock, in line if need be. A free name costs one attempt and no queueing.
func (q *Queue) wait(ctx context.Context, want *want) (round.Grant, error) {
	w := q.joinExisting(want)
	if w == nil {
		reason := q.outageReason()
		if reason == nil {
			grant, err := q.attempt(ctx, want, nil, round.MinGrace)
			if err == nil || !round.MayPass(err) || errors.Is(err, ctx.Err()) {
				return grant, err
			}
			reason = err
			q.noteOutcome(err)
		}
		w = q.join(want, reason)
	}
	q.waiters.Add(1)
	defer q.waiters.Add(-1)
	grant, err := w.wait(ctx)
	grant.Queued = w.queued
	q.leave(w, grant.Claim)
	return grant, err
}

// wait is silent until w is the first of its place, unless it is a reader that is called before then.
func (w *waiter) wait(ctx context.Context) (round.Grant, error) {
	for {
		var nap time.Duration
		select {
		case <-w.called:
			if grant, err := w.follow(ctx); err == nil || (!round.MayPass(err) && ctx.Err() == nil) {
				return grant, err
			}
			continue
		case nap = <-w.turn:
		case <-ctx.Done():
		case <-w.queue.group.Ending(ctx):
		}
		return w.lead(ctx, nap)
	}
}

// lead makes the attempts of w's place, the first of them after nap.
func (w *waiter) lead(ctx context.Context, nap time.Duration) (round.Grant, error) {
	q := w.queue
	for pause := round.MinGrace; ; pause = min(2*pause, heartbeat) {
		if o := q.outages.present.Load(); o != nil {
			w.sitOut(ctx, o)
		} else if nap > 0 && w.sleep(ctx, nap) {
			pause = round.MinGrace
		}
		reason := w.beginAttempt()
		w.queued = w.queued || errors.Is(reason, round.ErrHeld)
		switch {
		case ctx.Err() != nil:
			return round.Grant{}, round.Interrupted(ctx, cmp.Or(q.outageReason(), reason))
		case round.IsDone(q.group.Ending(ctx)):
			return round.Grant{}, round.ErrClosed
		}
		_, endsWithCaller := w.want.attemptDeadline(time.Now())
		grant, err := q.attempt(ctx, &w.want, w, min(pause, round.MaxGrace))
		// An attempt that the end of the wait cut short, or kept from being sent, says less than the one before it.
		cutShort := err != nil && (errors.Is(err, ctx.Err()) || (endsWithCaller && errors.Is(err, lane.ErrLate)))
		if !cutShort {
			q.noteOutcome(err)
		}
		if err == nil || !round.MayPass(err) {
			return grant, err
		}
		if grant, nap = w.park(ctx, w.endAttempt(err, !cutShort, pause)); grant.Claim != nil {
			return grant, nil
		}
	}
}

// beginAttempt returns why the place's last attempt failed.
func (w *waiter) beginAttempt() error {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	w.attempting, w.wasPrepared = true, w.prepared != nil
	if slot, masters := w.named.best(); masters != 0 && w.prepared == nil {
		w.want.slot = slot
	}
	if line := w.place.line; line != nil && w.place.inBacklog != nil {
		return line.reason
	}
	return w.place.reason
}

// endAttempt takes in the error of an attempt, and returns how long the waiter may sleep.
func (w *waiter) endAttempt(err error, informative bool, pause time.Duration) (nap time.Duration) {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	w.attempting = false
	if informative {
		w.place.learn(err)
	}
	if line := w.place.line; line != nil && w.wasPrepared {
		line.passedAt = time.Now()
	}
	if w.crossed {
		w.crossed = false
		return 0
	}
	if !w.keptPlace && !errors.Is(err, round.ErrNoQuorum) {
		return 0 // until it is back in the masters' queues, no release wakes it
	}
	return napAfter(err, pause)
}

// inLine reports whether the waiter has a place on the masters, or an attempt that is on its way.
func (w *waiter) inLine() bool {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	return w.place.hasQuorum() || w.prepared != nil
}

// nextAttempt returns an attempt that has been sent.
func (w *waiter) nextAttempt() *round.Attempt {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	a := w.prepared
	w.prepared = nil
	if a == nil {
		a = w.newAttempt()
		w.queue.rounds.Lanes.Send(&a.Op)
	}
	return a
}

// newAttempt prepares the next attempt, and forgets the wake-ups so far, since the attempt
// will find whatever they told of. The caller holds Queue.mu.
func (w *waiter) newAttempt() *round.Attempt {
	p := w.place
	var op script.Acquire
	if p.latest != nil {
		op.After = []*script.Claim{p.latest}
	}
	if w.keptPlace = p.hasQuorum(); w.keptPlace {
		op.Ticket, p.joined = w.ticket, true
	}
	// A waiter that no master knows of names no place. Unless it must follow an earlier request, its
	// acquire is then a plain one, which costs a master far less. Under overload most attempts
	// are of that kind, since every caller that is shed waits.
	if p.joined {
		op.Place = p.claim
	}
	a := w.queue.newAttempt(&w.want, p.claim.Value, op)
	p.latest, w.wakers = a.Op.Claim, 0
	clear(w.named)
	return a
}

// napAfter is how long a waiter sleeps after a failed attempt, unless it is woken.
func napAfter(err error, pause time.Duration) time.Duration {
	refused, ok := errors.AsType[*round.Refusal](err)
	switch {
	case !ok:
		return min(8*pause, maxQuorumPause)
	case refused.Undecided:
		return refused.Soonest(pause)
	default:
		return refused.Soonest(heartbeat)
	}
}

// sleep waits for nap to pass, and reports whether a wake-up cut it short.
func (w *waiter) sleep(ctx context.Context, nap time.Duration) (woken bool) {
	q := w.queue
	if !q.hearing() {
		nap = min(nap, pollInterval)
	}
	patience := settle
	if w.place.line != nil {
		patience = slotSettle
	}
	until := time.Now().Add(nap)
	timer := time.NewTimer(nap)
	defer timer.Stop()
	for {
		select {
		case <-w.woken:
			q.mu.Lock()
			wakers, prepared := w.wakers, w.prepared != nil
			agreed := wakers
			if len(w.named) > 0 {
				_, agreed = w.named.best()
			}
			q.mu.Unlock()
			// Trying before a majority is free would only split the vote, and so
			// would trying a slot that most masters have named to another.
			if prepared || q.rounds.View.Electorate().IsMajority(agreed) {
				return true
			}
			if wakers != 0 && !woken {
				woken = true
				timer.Reset(min(patience, time.Until(until)))
			}
		case <-timer.C:
			return woken
		case <-ctx.Done():
			return false
		case <-q.group.Ending(ctx):
			return false
		}
	}
}

// wakeFrom says that the lock, or a slot of it, may be free on masters. The caller holds Queue.mu.
func (w *waiter) wakeFrom(masters quorum.Set, slot int) {
	w.wakers |= masters
	if slot != noSlot && w.want.Slots() > 1 {
		if w.named == nil {
			w.named = namedSlots{}
		}
		w.named[slot] |= masters
	}
	round.Signal(w.woken)
}
