package waiting

import (
	"context"
	"errors"

	"github.com/redfence/redfence/internal/engine/round"
)

// A client's readers of one name share a place, which has the ticket of the first of them. A writer
// that came later therefore stays behind until that reader has entered or left. The others ask nothing
// until one has entered. Each then asks under its own ticket, so none passes a writer that came before it.

// calledPerEntry is how many readers each one that enters calls after it. Thousands enter within
// four round trips, and no more than this many for each entry ask in vain because a writer is next.
const calledPerEntry = 16

// callReaders follows the entry of one of p's readers, who has left the list. The caller holds Queue.mu.
func (p *place) callReaders(wasFirst bool) {
	// The reader that is first now asks anyway.
	if front := p.waiters.Front(); p.nextToCall == nil && wasFirst && front != nil {
		p.nextToCall = front.Next()
	}
	for called := 0; called < calledPerEntry && p.nextToCall != nil; called++ {
		round.Signal(p.nextToCall.Value.(*waiter).called)
		p.nextToCall = p.nextToCall.Next()
	}
}

// follow is the attempt of a reader that has been called. It leaves the place as it is.
func (w *waiter) follow(ctx context.Context) (round.Grant, error) {
	q := w.queue
	q.mu.Lock()
	want := w.want
	want.ticket = w.ticket
	q.mu.Unlock()
	grant, err := q.attempt(ctx, &want, nil, round.MinGrace)
	if errors.Is(err, round.ErrHeld) {
		q.mu.Lock()
		defer q.mu.Unlock()
		w.place.nextToCall = nil // whoever is in this reader's way is in the way of the later ones too
	}
	return grant, err
}
