// Package observe follows the holders of names, for any number of observers.
//
// The observers of a group share one subscription on each master, and their
// questions go out in the lanes' batches, behind renewals and releases. A name has
// one question under way at most, however many observe it.
package observe

import (
	"context"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

// Hub has the observers of one group. It has no goroutine and no connection while there are none.
type Hub struct {
	ctx    context.Context // ends when the group is closed
	rounds *round.Asker

	mu sync.Mutex
	// subjects is keyed by the channel on which a name's changes are announced.
	subjects    map[string]*subject
	channels    *master.Channels
	unsubscribe context.CancelFunc
	// survey is the one that is under way, if any, and founded says that no more are needed.
	survey  *survey
	founded bool
}

// NewHub returns the hub of a group that is closed when ctx ends.
func NewHub(ctx context.Context, rounds *round.Asker) *Hub {
	return &Hub{ctx: ctx, rounds: rounds, subjects: map[string]*subject{}}
}

// Observe calls see with the holder of name, once a question that began after
// this call has ended, and then whenever it may have changed. It returns when ctx
// ends, the group is closed, or the group turns out to be in the other layout.
//
// see runs on the caller's goroutine, so it holds up no other observer. That
// goroutine never waits for a master, so a lease ends on time while a question hangs.
func (h *Hub) Observe(ctx context.Context, name string, see func(script.Holder)) error {
	s, firstQuestion := h.join(name)
	defer h.leave(s)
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
		case <-h.ctx.Done():
			return round.ErrClosed
		}
	}
}

// join also returns the number of the next question, which it asks for.
func (h *Hub) join(name string) (s *subject, nextQuestion int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	layout := h.rounds.Masters.Layout()
	channel := layout.LeaderChannel(name)
	s = h.subjects[channel]
	if s != nil {
		s.observers++
		nextQuestion = s.asked.Load() + 1
		round.Signal(s.stale)
		return s, nextQuestion
	}
	if len(h.subjects) == 0 {
		var listening context.Context
		listening, h.unsubscribe = context.WithCancel(h.ctx)
		h.channels = h.rounds.Masters.ListenToMany(listening, channel, h.hear)
	} else {
		h.channels.Add(channel)
	}
	ctx, stop := context.WithCancel(h.ctx)
	s = &subject{key: layout.Key(name), channel: channel, observers: 1, stop: stop, stale: make(chan struct{}, 1)}
	s.latest.Store(&answer{replaced: make(chan struct{})})
	h.subjects[channel] = s
	go s.follow(ctx, h.look)
	return s, 1
}

func (h *Hub) leave(s *subject) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.observers--
	if s.observers > 0 {
		return
	}
	s.stop()
	h.channels.Remove(s.channel)
	delete(h.subjects, s.channel)
	if len(h.subjects) == 0 {
		h.unsubscribe()
	}
}

func (h *Hub) hear(channel string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.subjects[channel]; s != nil {
		round.Signal(s.stale)
	}
}

// look finds no holder on masters that have no group.
func (h *Hub) look(ctx context.Context, key string) (seen round.Sighting, err error) {
	if founded, err := h.isFounded(ctx); !founded {
		return seen, err
	}
	err = round.Repeat(func() (err error) {
		seen, err = h.rounds.Look(ctx, key)
		return err
	})
	return seen, err
}
