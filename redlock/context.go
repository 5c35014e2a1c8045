package redlock

import (
	"context"

	"github.com/redfence/redfence/internal/lockopt"
)

// Context ends when the lock is lost, with a cause that matches ErrLost, or
// when it is released. It has the values of the context given to Acquire, and
// outlives it. Acquiring the same name with it re-enters the lock.
//
// Its Err and Done read the clock, so they are right even straight after a
// pause. Contexts derived from it end a moment later.
func (l *Lock) Context() context.Context {
	l.hold.mu.Lock()
	defer l.hold.mu.Unlock()
	if l.ctx == nil {
		l.ctx = &lockContext{lock: l}
		l.ctx.Context, l.ctx.cancel = context.WithCancelCause(context.WithoutCancel(l.parent))
		if l.cause != nil {
			l.ctx.cancel(l.cause)
		}
	}
	return l.ctx
}

// contextUnder makes the context of a Lock that has none yet, and has it end with parent too.
func (l *Lock) contextUnder(parent context.Context) context.Context {
	inner, cancel := context.WithCancelCause(quietParent{parent, parent.Done()})
	ctx := &lockContext{Context: inner, lock: l, cancel: cancel}
	l.hold.mu.Lock()
	defer l.hold.mu.Unlock()
	l.ctx = ctx
	if l.cause != nil {
		cancel(l.cause)
	}
	return ctx
}

// cancel ends the lock's context, unless it has ended. The caller holds hold.mu.
func (l *Lock) cancel(cause error) {
	if l.cause != nil {
		return
	}
	l.cause = cause
	if l.ctx != nil {
		l.ctx.cancel(cause)
	}
}

// quietParent keeps a cancel, which runs under hold.mu, from calling the
// parent's Done. The parent may be a lockContext, whose Done takes that mutex.
type quietParent struct {
	context.Context
	done <-chan struct{}
}

func (p quietParent) Done() <-chan struct{} { return p.done }

type lockContext struct {
	context.Context
	lock   *Lock
	cancel context.CancelCauseFunc
}

func (c *lockContext) Err() error {
	c.lock.Validity() // ends the context if the lease is over
	return c.Context.Err()
}

func (c *lockContext) Done() <-chan struct{} {
	c.lock.Validity()
	return c.Context.Done()
}

func (c *lockContext) Value(key any) any {
	if held, ok := key.(lockopt.Held); ok && held.Name == c.lock.hold.name && held.ClientID == c.lock.hold.client.id {
		return c.lock
	}
	return c.Context.Value(key)
}
