package inspect

import (
	"context"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

// hub has the observers of one group. It has no goroutine and no connection while there are none.
// The group has one question under way at most, which is for all the names that are due.
type hub struct {
	group *engine.Group

	mu       sync.Mutex
	subjects map[string]*subject // by name
	// next gathers the keys for the next question, and asking says that a goroutine will put it.
	next   *question
	asking bool
}

// question is one read of the masters.
type question struct {
	keys []string
	// done is closed once the rest may be read.
	done     chan struct{}
	asked    time.Time
	readings []engine.Reading
	err      error
}

// Observe calls see with the holder of name, now and whenever it may have
// changed, until ctx ends or the client is closed. While the masters cannot
// say, the last holder stands until its lease would have ended.
func Observe(ctx context.Context, c *engine.Client, name string, see func(script.Holder)) {
	// The error is dropped, since an observer has no way to receive one.
	_, _ = engine.In(c, name, func(g *engine.Group) (struct{}, error) {
		h := engine.Shared(g, func() *hub { return &hub{group: g, subjects: map[string]*subject{}} })
		return struct{}{}, h.observe(ctx, name, see)
	})
}

// observe calls see with the holder of name, once a question that began after
// this call has ended, and then whenever it may have changed. It returns when ctx
// ends, the group is closed, or the group turns out to be in the other layout.
//
// see runs on the caller's goroutine, so it holds up no other observer. That
// goroutine never waits for a master, so a lease ends on time while a question hangs.
func (h *hub) observe(ctx context.Context, name string, see func(script.Holder)) error {
	s, firstQuestion := h.join(name)
	defer h.leave(name)
	for {
		latest := s.latest.Load()
		if latest.err != nil {
			return latest.err
		}
		var leaseEnd <-chan time.Time
		switch left := time.Until(latest.until); {
		case latest.question < firstQuestion:
		case left > 0:
			leaseEnd = time.After(left)
			see(latest.holder)
		default:
			see(script.Holder{})
		}
		select {
		case <-latest.replaced:
		case <-leaseEnd:
		case <-ctx.Done():
			return ctx.Err()
		case <-h.group.Closed():
			return round.ErrClosed
		}
	}
}

// join also returns the number of the next question, which it asks for.
func (h *hub) join(name string) (s *subject, nextQuestion int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s = h.subjects[name]; s != nil {
		s.observers++
		nextQuestion = s.asked.Load() + 1
		round.Signal(s.stale)
		return s, nextQuestion
	}
	ctx, stop := context.WithCancel(context.Background())
	s = &subject{key: h.group.Layout().Key(name), observers: 1, stale: make(chan struct{}, 1)}
	s.latest.Store(&answer{replaced: make(chan struct{})})
	stopListening := h.group.Listen(h.group.Layout().LeaderChannel(name), s.stale)
	s.stop = func() {
		stop()
		stopListening()
	}
	h.subjects[name] = s
	go s.follow(ctx, h.look)
	return s, 1
}

func (h *hub) leave(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.subjects[name]
	if s.observers--; s.observers == 0 {
		s.stop()
		delete(h.subjects, name)
	}
}

// look adds key to the next question, and waits for its answer.
func (h *hub) look(ctx context.Context, key string) (sighting, error) {
	h.mu.Lock()
	if h.next == nil {
		h.next = &question{done: make(chan struct{})}
	}
	q, place := h.next, len(h.next.keys)
	q.keys = append(q.keys, key)
	if !h.asking {
		h.asking = true
		go h.ask()
	}
	h.mu.Unlock()
	select {
	case <-q.done:
	case <-ctx.Done():
		return sighting{}, ctx.Err()
	}
	if q.err != nil {
		return sighting{}, q.err
	}
	r := q.readings[place]
	// The time runs from the question, since an answer may have been long on its way.
	return sighting{Value: r.Value, Until: q.asked.Add(r.Left - quorum.Drift(r.Left)), Doubtful: r.Verdict == quorum.Doubtful}, nil
}

// ask puts one question after another until none is left.
func (h *hub) ask() {
	for {
		h.mu.Lock()
		q := h.next
		h.next, h.asking = nil, q != nil
		h.mu.Unlock()
		if q == nil {
			return
		}
		q.asked = time.Now()
		q.readings, q.err = h.group.Glance(context.Background(), q.keys)
		close(q.done)
	}
}
