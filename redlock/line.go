package redlock

import (
	"container/list"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/master"
)

// lines holds a client's waiters, in one line for each name. Only the first of
// a line talks to the masters, where it queues with those of other clients.
type lines struct {
	client *Client
	count  atomic.Int32 // of lines, so that an acquire with no one waiting takes no mutex

	mu       sync.Mutex
	byName   map[string]*line
	firsts   map[string]*waiter // by id
	listener *listener
}

type line struct {
	client  *Client
	name    string
	waiters list.List // guarded by lines.mu

	mu     sync.Mutex
	reason error // why the last attempt failed
	// Tickets are the masters' time in microseconds. The line runs a clock that
	// it sets by their replies, so that its own machine's time does not matter.
	clock   int64
	clockAt time.Time
	issued  int64
}

type waiter struct {
	line    *line
	element *list.Element
	place   master.Claim
	ticket  int64 // its rank, the same on every master

	turn   chan time.Duration // when it is first: how long it may nap before it tries
	hints  atomic.Uint64      // a quorum.Set
	hinted chan struct{}
}

// joinExisting returns nil unless someone in this client already waits for name.
func (ls *lines) joinExisting(name string) *waiter {
	if ls.count.Load() == 0 {
		return nil
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.byName[name]; l != nil {
		return ls.append(l)
	}
	return nil
}

// join puts a caller whose attempt failed for reason at the end of the line.
func (ls *lines) join(name string, reason error) *waiter {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byName[name]
	if l == nil {
		if ls.byName == nil {
			ls.byName, ls.firsts = map[string]*line{}, map[string]*waiter{}
		}
		l = &line{client: ls.client, name: name}
		ls.byName[name] = l
		ls.count.Add(1)
		ls.listen()
	}
	l.learn(reason)
	w := ls.append(l)
	if l.waiters.Len() == 1 {
		ls.promote(w, 0)
	}
	return w
}

func (ls *lines) append(l *line) *waiter {
	c := ls.client
	w := &waiter{line: l, ticket: l.issue(), turn: make(chan time.Duration, 1), hinted: make(chan struct{}, 1)}
	w.place.Init(c.layout, l.name, c.newID(c.id), time.Now())
	w.element = l.waiters.PushBack(w)
	return w
}

func (ls *lines) promote(w *waiter, nap time.Duration) {
	ls.firsts[w.place.Value] = w
	w.turn <- nap
}

// leave takes w out of its line, with the hold that it won or nil.
func (ls *lines) leave(w *waiter, won *hold) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := w.line
	wasFirst := l.waiters.Front() == w.element
	l.waiters.Remove(w.element)
	if !wasFirst {
		return
	}
	delete(ls.firsts, w.place.Value)
	leave := &master.Request{Op: master.Leave, Claim: &w.place, Start: time.Now()}
	if l.waiters.Len() == 0 {
		ls.client.masters.Send(leave)
		delete(ls.byName, l.name)
		ls.count.Add(-1)
		ls.stopListeningSoon()
		return
	}
	next, nap := l.waiters.Front().Value.(*waiter), time.Duration(0)
	if won != nil {
		nap = min(won.ttl, heartbeat) // the lock is taken, so there is no need to ask
		l.learn(&refusal{name: l.name, obstacles: []obstacle{{holder: won.claim.Value}}})
	}
	// The next one queues before the winner can release, or later waiters of
	// other clients would pass it.
	ls.client.masters.Send(next.joinRequest(), leave)
	ls.promote(next, nap)
}

func (w *waiter) joinRequest() *master.Request {
	return &master.Request{Op: master.Join, Claim: &w.place, Start: time.Now(), Token: w.ticket, Sink: w.line}
}

// Deliver sets the line's clock by the reply to a Join.
func (l *line) Deliver(_ int, _ *master.Request, reply master.Reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance(reply.Number)
}

func (l *line) learn(reason error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reason = reason
	if refused, ok := errors.AsType[*refusal](reason); ok {
		l.advance(refused.ticket)
	}
}

func (l *line) why() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reason
}

// hasQuorum is false while attempts fail for want of a quorum. The first waiter
// then lets its place lapse, or it would block others on the masters it reaches.
func (l *line) hasQuorum() bool { return !errors.Is(l.why(), ErrNoQuorum) }

func (l *line) advance(ticket int64) {
	if ticket > 0 && (l.clock == 0 || ticket > l.now()) {
		l.clock, l.clockAt = ticket, time.Now()
	}
}

func (l *line) now() int64 {
	if l.clock == 0 {
		return time.Now().UnixMicro() // no master has answered yet
	}
	return l.clock + time.Since(l.clockAt).Microseconds()
}

func (l *line) issue() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.issued = max(l.issued+1, l.now())
	return l.issued
}
