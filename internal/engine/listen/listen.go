// Package listen keeps one subscription on each master of a group, for all who listen to its channels.
package listen

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
)

// Pauses before subscribing again: a lost connection may be back soon, a
// denied channel will not be.
const (
	resubscribePause = 100 * time.Millisecond
	deniedPause      = 10 * time.Second
)

// Listener hears of a channel. Its functions must not block.
type Listener struct {
	// Subscribed says that the subscription on a master has begun or ended. Messages
	// from before it began are lost. It may say the same twice.
	Subscribed func(master int, live bool)
	Heard      func(master int, message string)
}

// Subscriptions has no goroutine and no connection while nobody listens.
type Subscriptions struct {
	servers []*master.Server
	crew    *master.Crew
	stall   func(master int) time.Duration

	mu      sync.Mutex
	current *session
}

// session lasts from the first listener until the last has left. Subscriptions.mu guards its maps.
type session struct {
	end context.CancelFunc
	// listeners are by channel. The lists are read without the mutex, so they never change.
	listeners map[string][]*Listener
	// pending has, for each master, the channels in which its subscription may differ
	// from what is wanted, and changed has a signal of that.
	pending []map[string]struct{}
	changed []chan struct{}
}

// New sends nothing. stall is the time after which a call to a master counts as slow.
func New(servers []*master.Server, crew *master.Crew, stall func(master int) time.Duration) *Subscriptions {
	return &Subscriptions{servers: servers, crew: crew, stall: stall}
}

// Listen tells listener of channel until stop is called, and for a moment after. It does not wait for the masters.
func (s *Subscriptions) Listen(channel string, listener Listener) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		s.current = s.begin()
	}
	in, own := s.current, &listener
	in.listeners[channel] = append(slices.Clip(in.listeners[channel]), own)
	// A channel that is subscribed already is asked for again, so that the new listener is told that it is.
	in.note(channel)
	return sync.OnceFunc(func() { s.leave(in, channel, own) })
}

func (s *Subscriptions) leave(in *session, channel string, own *Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	in.listeners[channel] = slices.DeleteFunc(slices.Clone(in.listeners[channel]), func(l *Listener) bool { return l == own })
	if len(in.listeners[channel]) == 0 {
		delete(in.listeners, channel)
		in.note(channel)
	}
	if len(in.listeners) == 0 {
		in.end()
		s.current = nil
	}
}

// begin starts a session. The caller holds mu.
func (s *Subscriptions) begin() *session {
	ctx, end := context.WithCancel(s.crew.Context())
	in := &session{end: end, listeners: map[string][]*Listener{}}
	for index := range s.servers {
		in.pending, in.changed = append(in.pending, map[string]struct{}{}), append(in.changed, make(chan struct{}, 1))
		s.crew.Start(func() { subscriber{s, in, index}.keep(ctx) })
	}
	return in
}

// note has each master's subscription brought up to date for channel.
func (in *session) note(channel string) {
	for index := range in.pending {
		in.pending[index][channel] = struct{}{}
		select {
		case in.changed[index] <- struct{}{}:
		default:
		}
	}
}
