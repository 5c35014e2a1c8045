package redlock

import (
	"context"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/lockopt"
)

// Lock is a held lock. It is safe for concurrent use.
type Lock struct{ handle *lease.Handle }

func lockOf(handle *lease.Handle, err error) (*Lock, error) {
	if handle == nil {
		return nil, err
	}
	return &Lock{handle}, nil
}

// Name is the name that the lock was acquired by.
func (l *Lock) Name() string { return l.handle.Name() }

// Token is higher than the token of every earlier holder of the name. Pass it
// to the resource, and have a guard from package fencing check it there.
// The tokens of a limited lock are in order within each slot. A reader's is 0.
// A lock that Resume has taken over keeps its token.
func (l *Lock) Token() fencing.Token { return fencing.Token(l.handle.Token()) }

// Slot is which of a limited lock's slots this is, from 0. It is 0 for any other lock.
func (l *Lock) Slot() int { return l.handle.Slot() }

// SlotOf is the slot of the lock on name that ctx carries, such as the context
// that Do passes to its function. Tokens are in order only within a slot, so
// fence by name and slot. held is false if ctx carries no such lock, or if that
// has been lost or released: slot is then 0, and must not be used.
func SlotOf(ctx context.Context, name string) (slot int, held bool) {
	handle, held := ctx.Value(lockopt.Held{Name: name}).(*lease.Handle)
	if !held {
		return 0, false
	}
	return handle.Slot(), true
}

// Context ends when the lock is lost, with a cause that matches ErrLost, or
// when it is released. It has the values of the context given to Acquire, and
// outlives it. Acquiring the same name with it re-enters the lock, while that is held.
//
// Its Err and Done read the clock, so they are right even straight after a
// pause. Contexts derived from it end a moment later.
func (l *Lock) Context() context.Context { return l.handle.Context() }

// Validity is how much longer the lock is safe to rely on without another
// renewal. It is 0 once the lock is lost or released.
//
// It shows the lease, which ends sooner if no majority answers for a minute. It is
// measured by the monotonic and the wall clock, whichever has run further, so a
// suspension of the machine counts, and so does a forward step of its clock.
func (l *Lock) Validity() time.Duration {
	left, _ := l.handle.Check()
	return left
}

// Extend makes the lease last at least ttl from now, and never shortens it. If
// the error matches ErrLost the lock is gone for good; after any other error
// it is still held for what Validity says.
func (l *Lock) Extend(ctx context.Context, ttl time.Duration) error {
	if err := lockopt.CheckTTL(ttl); err != nil {
		return err
	}
	return l.handle.Extend(ctx, ttl)
}

// Release gives the lock up. The error matches ErrLost if it had been lost, in
// which case the work under it may have overlapped with another holder's.
//
// The release goes out even if ctx has ended, and the client goes on sending it
// to masters that did not answer. A second call does nothing and returns nil.
func (l *Lock) Release(ctx context.Context) error { return l.handle.Release(ctx) }
