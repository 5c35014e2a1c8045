package master

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/quorum"
)

// A failing master is probed after a quarter of the time that it has been
// failing, within these bounds.
const (
	minProbePause = 5 * time.Millisecond
	maxProbePause = time.Second
)

// lane is the one ordered path to a master. What arrives while a call is in
// flight goes out together in the next. Only the lane's goroutine waits inside
// go-redis, where a context does not end a read.
type lane struct {
	group  *Group
	index  int
	client redis.UniversalClient
	wake   chan struct{}
	done   chan struct{}
	asides chan struct{} // bounds the calls that go around the lane

	mu      sync.Mutex
	backlog backlog
	calling time.Time // when the call in flight began
	closing bool

	// Only the lane's goroutine uses the rest.
	batch        batch
	known        [counterSlots]int64 // the master's counters are at least these
	failingSince time.Time
	nextProbe    time.Time
}

func newLane(group *Group, index int, client redis.UniversalClient) *lane {
	l := &lane{
		group: group, index: index, client: client,
		wake: make(chan struct{}, 1), done: make(chan struct{}), asides: make(chan struct{}, maxAsides),
	}
	l.backlog.master = index
	return l
}

// push queues requests, and answers those that will not be sent.
func (l *lane) push(requests []*Request) {
	type answered struct {
		request *Request
		reply   Reply
	}
	unsent := make([]answered, 0, 1)
	l.mu.Lock()
	idle := l.backlog.empty()
	for _, r := range requests {
		if r.Op == Release && r.Token != 0 {
			l.backlog.raise(r.Claim.slot, r.Token)
		}
		switch {
		case l.closing:
			unsent = append(unsent, answered{r, failure(errClosed)})
		case r.needless(l.index):
			unsent = append(unsent, answered{r, Reply{Answer: quorum.Unsent}})
		case !l.backlog.push(r):
			unsent = append(unsent, answered{r, failure(errBacklog)})
		}
	}
	l.mu.Unlock()
	if idle {
		l.signal()
	}
	for _, a := range unsent {
		a.request.deliver(l.index, a.reply)
	}
}

func (l *lane) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *lane) run(ctx context.Context) {
	defer close(l.done)
	for l.awaitWork(ctx) {
		if l.failingSince.IsZero() || l.probe(ctx) {
			l.sendBatch(ctx)
		}
	}
}

// awaitWork reports false when the lane is closed and has nothing left to send.
func (l *lane) awaitWork(ctx context.Context) bool {
	for ctx.Err() == nil {
		l.mu.Lock()
		empty, closing := l.backlog.empty(), l.closing
		l.calling = time.Time{}
		l.mu.Unlock()
		if !empty || closing {
			return !empty
		}
		<-l.wake
	}
	return false
}

func (l *lane) sendBatch(ctx context.Context) {
	defer l.batch.reset()
	now := time.Now()
	l.mu.Lock()
	l.backlog.fill(&l.batch, &l.known, now)
	l.calling = now
	l.mu.Unlock()
	if l.batch.len()+len(l.batch.raises) == 0 {
		return
	}
	results, err := l.call(ctx)
	if err != nil {
		l.retryBatch(err)
		return
	}
	l.failingSince = time.Time{}
	run, _ := results[0].(string)
	l.group.health.heard(l.index, run, l.standing(results[1:]))
	for e := range l.batch.entries {
		results = results[1:]
		e.deliver(l.index, l.learn(e, decode(e.Op, results[0])))
	}
}

// standing is what a batch's results show of the master's membership.
func (l *lane) standing(results []any) standing {
	for e := range l.batch.entries {
		if code, ok := results[0].(int64); ok && code == codeOutsider {
			return outsider
		}
		if !e.Op.endsClaim() {
			return member
		}
		results = results[1:]
	}
	return unchanged
}

// learn notes what a reply shows, and returns what it means to the sender.
func (l *lane) learn(e entry, reply Reply) Reply {
	switch {
	case e.Op == Acquire && reply.Answer == quorum.Held:
		l.known[e.Claim.slot] = reply.Number
	case e.Op == Acquire && reply.Answer == quorum.Missing && !e.resent:
		e.Claim.denied.Or(uint64(quorum.Only(l.index)))
	case e.Op == Release && reply.Answer == quorum.Missing && e.resent:
		return Reply{Answer: quorum.Held} // the call that failed may have deleted it
	}
	return reply
}

func (l *lane) call(ctx context.Context) ([]any, error) {
	results, err := batchScript.run(ctx, l.client, l.batch.encode(&l.group.layout, l.group.checkedSize))
	if err == nil && len(results) != 1+l.batch.len() {
		err = fmt.Errorf("%d results for %d requests", len(results)-1, l.batch.len())
	}
	if err != nil {
		now := time.Now()
		if l.failingSince.IsZero() {
			l.failingSince = now // and probe at once: it may be just a stale connection
		} else {
			l.nextProbe = now.Add(min(max(now.Sub(l.failingSince)/4, minProbePause), maxProbePause))
		}
		if ctx.Err() == nil {
			l.group.health.failed(l.index, err)
		}
	}
	return results, err
}

// retryBatch gives the requests of a failed call one more try. The end of a
// claim is tried until it is obsolete, so that no key is stranded.
func (l *lane) retryBatch(err error) {
	var again []entry
	for e := range l.batch.entries {
		// A second extension would find the key that the first one set, and hide a loss.
		final := e.resent || e.Op == Extend
		if final {
			e.deliver(l.index, failure(err))
		}
		if !final || e.Op.endsClaim() {
			again = append(again, entry{Request: e.Request, resent: true})
		}
	}
	l.mu.Lock()
	l.backlog.putBack(again)
	l.mu.Unlock()
}

// probe tries a failing master with an empty batch, so that no claim is sent
// to a dead one. If that fails, so does everything that waits.
func (l *lane) probe(ctx context.Context) bool {
	select {
	case <-time.After(time.Until(l.nextProbe)):
	case <-l.group.closing:
	}
	l.mu.Lock()
	l.calling = time.Now()
	l.mu.Unlock()
	_, err := l.call(ctx)
	if err == nil {
		return true
	}
	var failed []entry
	now := time.Now()
	l.mu.Lock()
	l.backlog.keep(func(e entry) bool {
		if e.obsolete(l.index, now) {
			return false
		}
		failed = append(failed, e)
		return e.Op.endsClaim() && !l.closing
	})
	l.backlog.forgetRaises()
	l.mu.Unlock()
	for _, e := range failed {
		e.deliver(l.index, failure(err))
	}
	return false
}

// close lets the lane send what it has and then stop.
func (l *lane) close() {
	l.mu.Lock()
	l.closing = true
	l.mu.Unlock()
	l.signal()
}

// callAge is how long the call in flight has taken so far.
func (l *lane) callAge() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calling.IsZero() {
		return 0
	}
	return time.Since(l.calling)
}
