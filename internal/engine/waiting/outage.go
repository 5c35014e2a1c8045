package waiting

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/round"
)

// outageTurn is the time between the attempts of all of a client's waiters together, while the group does not grant.
const outageTurn = 500 * time.Millisecond

// outage is a time in which the group grants nothing, whatever the name. What one attempt finds out
// then holds for every waiter, so they take turns to ask, and all go on when it is over.
type outage struct {
	reason atomic.Pointer[error] // why the latest attempt failed
	turns  *time.Ticker          // each tick reaches one waiter
	over   chan struct{}
}

// outages has the present outage, if there is one.
type outages struct {
	mu      sync.Mutex // orders the start of an outage against the resumption that ends it
	present atomic.Pointer[outage]
}

// noteOutcome takes in how an attempt has ended. Any end but a lack of quorum that may pass is news for all waiters.
func (q *Queue) noteOutcome(err error) {
	if !errors.Is(err, round.ErrNoQuorum) || !round.MayPass(err) {
		q.Resume()
		return
	}
	q.outages.mu.Lock()
	defer q.outages.mu.Unlock()
	// An overload, or a key that the masters refuse, says nothing of other callers.
	if q.group.Grants() {
		return
	}
	o := q.outages.present.Load()
	if o == nil {
		o = &outage{turns: time.NewTicker(outageTurn), over: make(chan struct{})}
	}
	o.reason.Store(new(err))
	q.outages.present.Store(o)
}

// Resume lets the waiters go on that an outage has held. It does not block.
func (q *Queue) Resume() {
	q.outages.mu.Lock()
	defer q.outages.mu.Unlock()
	if o := q.outages.present.Swap(nil); o != nil {
		o.turns.Stop()
		close(o.over)
	}
}

// outageReason is nil unless there is an outage.
func (q *Queue) outageReason() error {
	if o := q.outages.present.Load(); o != nil {
		return *o.reason.Load()
	}
	return nil
}

// sitOut waits until the outage is over, or it is w's turn to ask, or a release has sent an attempt for w.
func (w *waiter) sitOut(ctx context.Context, o *outage) {
	for !w.isPrepared() {
		select {
		case <-w.woken:
			continue
		case <-o.turns.C:
		case <-o.over:
		case <-ctx.Done():
		case <-w.queue.group.Ending(ctx):
		}
		return
	}
}

func (w *waiter) isPrepared() bool {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	return w.prepared != nil
}
