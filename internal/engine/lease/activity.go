package lease

import (
	"context"
	"crypto/rand"
	"sync/atomic"

	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/lockopt"
)

// Activity counts a client's leases, and its calls that may win one. It spans the
// client's groups, since work under a lock in one may take a lock in another.
type Activity struct {
	// anyLock is the context key that each of the client's live locks answers to.
	anyLock lockopt.Held
	count   atomic.Int64
	idle    chan struct{}
}

// NewActivity returns the count of a new client.
func NewActivity() *Activity {
	return &Activity{anyLock: lockopt.Held{ClientID: rand.Text()}, idle: make(chan struct{}, 1)}
}

// Begin counts one more, until End.
func (a *Activity) Begin() { a.count.Add(1) }

// End follows Begin.
func (a *Activity) End() {
	if a.count.Add(-1) == 0 {
		round.Signal(a.idle)
	}
}

// Carried reports whether ctx carries a live lock of the client.
func (a *Activity) Carried(ctx context.Context) bool { return ctx.Value(a.anyLock) != nil }

// AwaitIdle reports whether the count has come to zero before ctx ended.
func (a *Activity) AwaitIdle(ctx context.Context) bool {
	for a.count.Load() > 0 {
		select {
		case <-a.idle:
		case <-ctx.Done():
			return false
		}
	}
	// The signal is passed on, since another call may be waiting too.
	round.Signal(a.idle)
	return true
}
