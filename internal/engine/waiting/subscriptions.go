package waiting

import (
	"strconv"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/engine/listen"
	"github.com/redfence/redfence/internal/engine/quorum"
)

// linger keeps the subscriptions through the gaps between one wait and the next.
const linger = 500 * time.Millisecond

// subscriptions passes the masters' wake-ups on to the waiters. A client has
// them while anyone waits. Its fields are guarded by Queue.mu.
type subscriptions struct {
	queue *Queue
	stop  func()
	idle  *time.Timer
	live  quorum.Set
}

// subscribe starts the subscriptions if there are none. The caller holds mu.
func (q *Queue) subscribe() {
	if q.subscriptions != nil {
		return
	}
	s := &subscriptions{queue: q}
	s.stop = q.group.ListenForTurns(listen.Listener{Subscribed: s.Subscribed, Heard: s.Woken})
	q.subscriptions = s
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
	return q.rounds.View.Electorate().Blocks(q.subscriptions.live)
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
func (s *subscriptions) Woken(master int, message string) {
	id, number, _ := strings.Cut(message, " ")
	// The slot is 0 if the message names none.
	slot, _ := strconv.Atoi(number)
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	if p := s.queue.byID[id]; p != nil {
		p.first().wakeFrom(quorum.Only(master), max(0, slot))
	}
}
