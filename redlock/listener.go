package redlock

import (
	"context"
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

// linger keeps the subscriptions through the gaps between one wait and the next.
const linger = 500 * time.Millisecond

// listener passes the masters' messages on to the waiters. A client has one
// while anyone waits. Its fields are guarded by lines.mu.
type listener struct {
	lines *lines
	stop  context.CancelFunc
	idle  *time.Timer
	live  quorum.Set
}

// listen starts the listener if there is none. The caller holds mu.
func (ls *lines) listen() {
	if ls.listener != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	ls.listener = &listener{lines: ls, stop: stop}
	ls.client.masters.Listen(ctx, ls.listener)
}

// stopListeningSoon is called when a line ends. The caller holds mu.
func (ls *lines) stopListeningSoon() {
	switch {
	case len(ls.byName) > 0:
	case ls.listener.idle == nil:
		ls.listener.idle = time.AfterFunc(linger, ls.stopListening)
	default:
		ls.listener.idle.Reset(linger)
	}
}

// stopListening ends the subscriptions, unless someone waits.
func (ls *lines) stopListening() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.listener == nil || len(ls.byName) > 0 {
		return
	}
	ls.listener.idle.Stop()
	ls.listener.stop()
	ls.listener = nil
}

// hearing reports whether a release by any majority would wake a waiter.
func (ls *lines) hearing() bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.listener.live.Len() >= quorum.Blocking(ls.client.n)
}

// Subscribed wakes every waiter, since a message may have been missed.
func (l *listener) Subscribed(master int, live bool) {
	l.lines.mu.Lock()
	defer l.lines.mu.Unlock()
	if l.live.Has(master) == live {
		return
	}
	l.live ^= quorum.Only(master)
	for _, w := range l.lines.firsts {
		w.hint(master)
	}
}

// Woken wakes the waiter that a master names.
func (l *listener) Woken(master int, id string) {
	l.lines.mu.Lock()
	defer l.lines.mu.Unlock()
	if w := l.lines.firsts[id]; w != nil {
		w.hint(master)
	}
}
