package waiting

import (
	"container/list"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

// Queue holds a client's waiters. The writers of one name share a place in the masters' wait
// queues, and only the first of them talks to the masters. So do its readers (readers.go).
// Those who wait for slots have a place each, up to the number of slots (line.go).
type Queue struct {
	rounds  *round.Asker
	group   Host
	turn    atomic.Uint32
	count   atomic.Int32 // of places, so that a cycle with no one waiting takes no mutex
	waiters atomic.Int32
	outages outages

	mu            sync.Mutex
	byKey         map[placeKey]*place
	byID          map[string]*place
	lines         map[placeKey]*slotLine
	subscriptions *subscriptions
	hot           hotNames
	parkFrom      time.Time // no attempt is parked before then
}

type placeKey struct {
	key  string
	mode script.Mode
}

// NewQueue returns an empty queue.
func NewQueue(rounds *round.Asker, group Host) *Queue {
	q := &Queue{rounds: rounds, group: group, byKey: map[placeKey]*place{}, byID: map[string]*place{}, lines: map[placeKey]*slotLine{}}
	q.turn.Store(rand.Uint32())
	return q
}

// place is a client's place in one wait queue of the masters.
type place struct {
	claim *script.Claim

	// Guarded by Queue.mu.
	waiters list.List
	latest  *script.Claim // the attempt or the release that the next request must not overtake
	reason  error         // why the last attempt failed
	joined  bool          // a request has been made that puts it in the masters' queues
	// nextToCall is the first reader that has yet to be called, while readers are entering.
	nextToCall *list.Element

	tickets *tickets

	// A place for a slot belongs to a line, in whose backlog it may have to wait. Both are guarded by Queue.mu.
	line      *slotLine
	inBacklog *list.Element
}

func (p *place) first() *waiter { return p.waiters.Front().Value.(*waiter) }

// learn takes in the error of an attempt.
func (p *place) learn(reason error) {
	p.reason = reason
	if p.line != nil {
		p.line.reason = reason
	}
	if refused, ok := errors.AsType[*round.Refusal](reason); ok {
		p.tickets.advance(refused.Ticket())
	}
}

// hasQuorum is false while attempts fail for want of a quorum. The place then
// lapses, or it would block others on the masters that the client reaches.
func (p *place) hasQuorum() bool { return !errors.Is(p.reason, round.ErrNoQuorum) }

func (q *Queue) keyOf(w *want) placeKey {
	return placeKey{key: q.rounds.Layout.Key(w.name), mode: ModeOf(w.Options)}
}

// joinExisting returns nil unless someone in this client already waits for the same.
// A reader always asks first, since it may be able to enter beside the holders.
func (q *Queue) joinExisting(w *want) *waiter {
	if q.count.Load() == 0 || w.Shared {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if p := q.byKey[q.keyOf(w)]; p != nil {
		return q.append(p, w)
	}
	if line := q.lines[q.keyOf(w)]; line != nil {
		return q.joinLine(w, line.reason)
	}
	return nil
}

// join puts a caller whose attempt failed for reason at the end of the queue.
func (q *Queue) join(w *want, reason error) *waiter {
	q.mu.Lock()
	defer q.mu.Unlock()
	if w.Slots() > 1 {
		return q.joinLine(w, reason)
	}
	key := q.keyOf(w)
	p := q.byKey[key]
	if p == nil {
		p = q.newPlace(w, &tickets{})
		q.open(p)
		q.byKey[key] = p
	}
	held := errors.Is(reason, round.ErrHeld)
	// A newcomer that was shed must not make the place of those before it lapse.
	if held || p.waiters.Len() == 0 {
		p.learn(reason)
	}
	waiter := q.append(p, w)
	waiter.queued = held
	if p.waiters.Len() == 1 {
		waiter.turn <- 0
	}
	return waiter
}

func (q *Queue) newPlace(w *want, clock *tickets) *place {
	return &place{claim: q.rounds.Layout.NewClaim(w.name, q.group.NewID(""), ModeOf(w.Options), time.Now()), tickets: clock}
}

// open lets the masters' wake-ups reach p. The caller holds mu.
func (q *Queue) open(p *place) {
	q.byID[p.claim.Value] = p
	q.count.Add(1)
	q.subscribe()
}

// close takes p off the masters. The caller holds mu.
func (q *Queue) close(p *place) {
	q.rounds.Lanes.Send(&script.Leave{Request: script.Request{Claim: p.claim, Start: time.Now()}})
	delete(q.byID, p.claim.Value)
	q.count.Add(-1)
	q.unsubscribeSoon()
}

func (q *Queue) append(p *place, w *want) *waiter {
	waiter := &waiter{queue: q, place: p, want: *w, ticket: p.tickets.issue(), turn: make(chan time.Duration, 1), woken: make(chan struct{}, 1)}
	if w.Shared {
		waiter.called = make(chan struct{}, 1)
	}
	waiter.element = p.waiters.PushBack(waiter)
	return waiter
}

// leave takes w out of the queue, with the claim that it won or nil.
func (q *Queue) leave(w *waiter, won *script.Claim) {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := w.place
	wasFirst := p.first() == w
	if p.nextToCall == w.element {
		p.nextToCall = w.element.Next()
	}
	p.waiters.Remove(w.element)
	if won != nil && won.Mode == script.Reader {
		p.callReaders(wasFirst)
	}
	// An attempt that was sent with the client's own release needs no parking.
	if won != nil && won.Mode == script.Exclusive && w.queued && !w.wasPrepared {
		q.hot.add(won)
	}
	if w.prepared != nil {
		w.prepared.Abandon(time.Now(), nil)
	}
	switch {
	case p.line != nil:
		q.leaveLine(w)
	case !wasFirst:
	case p.waiters.Len() == 0:
		delete(q.byKey, q.keyOf(&w.want))
		q.close(p)
	default:
		next, nap := p.first(), time.Duration(0)
		next.ticket = max(next.ticket, w.ticket) // which a parked attempt may have raised
		if won != nil && won.Mode == script.Exclusive {
			nap = min(w.want.TTL, heartbeat) // the lock is taken, so there is no need to ask
			p.reason = &round.Refusal{Name: w.want.name, Obstacles: []script.AcquireReply{{Holder: won.Value}}}
		}
		// The place moves back before the winner can release, so that those of
		// other clients who came earlier are served first.
		if q.outageReason() == nil {
			q.enlist(next)
		}
		next.turn <- nap
	}
}

// enlist puts w's place in the masters' queues under w's ticket, without an attempt. The caller holds mu.
func (q *Queue) enlist(w *waiter) {
	p := w.place
	p.joined = true
	q.rounds.Lanes.Send(&script.Join{Request: script.Request{Claim: p.claim, Start: time.Now()}, Ticket: w.ticket, OnReply: p.tickets.advance})
}

// Release sends releases. Where a caller of this client is next in line, its
// attempt goes in the same call, which saves the round trip of a wake-up.
func (q *Queue) Release(releases ...*script.Release) {
	ops := make([]script.Op, 0, 2)
	for _, release := range releases {
		ops = script.WithAnnouncement(append(ops, release), release.Claim)
	}
	if q.count.Load() == 0 {
		q.rounds.Lanes.Send(ops...)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	layout := q.rounds.Layout
	for _, release := range releases {
		name, slot := layout.ParseKey(release.Claim.Key)
		w := q.successor(placeKey{key: layout.Key(name), mode: release.Claim.Mode})
		if w == nil {
			continue
		}
		w.place.latest = release.Claim
		// The masters run a parked attempt by themselves, if it is its turn.
		if w.parked {
			w.crossed = true
			continue
		}
		w.wakeFrom(q.rounds.View.Electorate().All(), slot)
		if !w.attempting && w.prepared == nil {
			w.want.slot = slot
			w.prepared = w.newAttempt()
			ops = append(ops, &w.prepared.Op)
		}
	}
	q.rounds.Lanes.Send(ops...)
}

// successor is the caller of this client that a release passes the lock to, or nil. The caller holds mu.
func (q *Queue) successor(key placeKey) *waiter {
	// A reader's release lets no other reader in.
	if p := q.byKey[key]; p != nil && key.mode != script.Reader {
		return p.first()
	}
	// Where clients take turns, such attempts mostly fail, and keep their callers from answering a wake-up.
	if line := q.lines[key]; line != nil && time.Since(line.passedAt) > heartbeat {
		return line.firstIdle()
	}
	return nil
}

// Waiters is the number of this client's calls that wait.
func (q *Queue) Waiters() int { return int(q.waiters.Load()) }

// tickets are the masters' time in microseconds. A place runs a clock that it
// sets by their replies, so that its own machine's time does not matter.
type tickets struct {
	mu      sync.Mutex
	clock   int64
	clockAt time.Time
	issued  int64
}

func (t *tickets) advance(ticket int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ticket > 0 && (t.clock == 0 || ticket > t.now()) {
		t.clock, t.clockAt = ticket, time.Now()
	}
}

func (t *tickets) now() int64 {
	if t.clock == 0 {
		return time.Now().UnixMicro() // no master has answered yet
	}
	return t.clock + time.Since(t.clockAt).Microseconds()
}

func (t *tickets) issue() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.issued = max(t.issued+1, t.now())
	return t.issued
}
