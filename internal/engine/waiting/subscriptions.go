package waiting

import (
	"context"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// linger keeps the subscriptions through the gaps between one wait and the next.
const linger = 500 * time.Millisecond

// subscriptions passes the masters' wake-ups on to the waiters. A client has
// them while anyone waits. Its fields are guarded by Queue.mu.
type subscriptions struct {
	queue *Queue
	stop  context.CancelFunc
	idle  *time.Timer
	live  quorum.Set
}

// subscribe starts the subscriptions if there are none. The caller holds mu.
func (q *Queue) subscribe() {
	if q.subscriptions != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	q.subscriptions = &subscriptions{queue: q, stop: stop}
	q.rounds.Masters.Listen(ctx, q.rounds.Masters.WakeChannel(), q.subscriptions)
}

// unsubscribeSoon is called when a place ends. The caller holds mu.
func (q *Queue) unsubscribeSoon() {
	switch {
	case len(q.byID) > 0:
	case q.subscriptions.idle == nil:
		q.subscriptions.idle = time.AfterFunc(linger, q.Unsubscribe)
	default:
		q.subscriptions.idle.Reset(linger)
	}
}

// Unsubscribe ends the subscriptions, unless someone waits.
func (q *Queue) Unsubscribe() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.subscriptions == nil || len(q.byID) > 0 {
		return
	}
	q.subscriptions.idle.Stop()
	q.subscriptions.stop()
	q.subscriptions = nil
}

// hearing reports whether a release by any majority would wake a waiter.
func (q *Queue) hearing() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.rounds.Masters.Electorate().Blocks(q.subscriptions.live)
}

// Subscribed wakes every waiter, since a wake-up may have been missed.
func (s *subscriptions) Subscribed(master int, live bool) {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	if s.live.Has(master) == live {
		return
	}
	s.live ^= quorum.Only(master)
	for _, p := range s.queue.byID {
		p.first().wakeFrom(quorum.Only(master), noSlot)
	}
}

// Woken wakes the waiter that a master names.
func (s *subscriptions) Woken(master int, id string, slot int) {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	if p := s.queue.byID[id]; p != nil {
		p.first().wakeFrom(quorum.Only(master), max(0, slot))
	}
}
