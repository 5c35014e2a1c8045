package lease

import (
	"context"

	"github.com/redfence/redfence/internal/lockopt"
)

// Context ends with the handle, and has the values of the context that acquired it.
func (h *Handle) Context() context.Context {
	h.lease.mu.Lock()
	defer h.lease.mu.Unlock()
	if h.ctx == nil {
		h.ctx = &lockContext{handle: h}
		h.ctx.Context, h.ctx.cancel = context.WithCancelCause(context.WithoutCancel(h.parent))
		if h.cause != nil {
			h.ctx.cancel(h.cause)
		}
	}
	return h.ctx
}

// ContextUnder makes the context of a handle that has none yet, and has it end with parent too.
func (h *Handle) ContextUnder(parent context.Context) context.Context {
	inner, cancel := context.WithCancelCause(quietParent{parent, parent.Done()})
	ctx := &lockContext{Context: inner, handle: h, cancel: cancel}
	h.lease.mu.Lock()
	defer h.lease.mu.Unlock()
	h.ctx = ctx
	if h.cause != nil {
		cancel(h.cause)
	}
	return ctx
}

// cancel ends the handle's context, unless it has ended. The caller holds lease.mu.
func (h *Handle) cancel(cause error) {
	if h.cause != nil {
		return
	}
	h.cause = cause
	if h.ctx != nil {
		h.ctx.cancel(cause)
	}
}

// quietParent keeps a cancel, which runs under lease.mu, from calling the
// parent's Done. The parent may be a lockContext, whose Done takes that mutex.
type quietParent struct {
	context.Context
	done <-chan struct{}
}

func (p quietParent) Done() <-chan struct{} { return p.done }

type lockContext struct {
	context.Context
	handle *Handle
	cancel context.CancelCauseFunc
}

// live reads the clock, and ends the context if the lease is over.
func (c *lockContext) live() bool {
	_, err := c.handle.Check()
	return err == nil
}

func (c *lockContext) Err() error {
	c.live()
	return c.Context.Err()
}

func (c *lockContext) Done() <-chan struct{} {
	c.live()
	return c.Context.Done()
}

func (c *lockContext) Value(key any) any {
	l := c.handle.lease
	if held, ok := key.(lockopt.Held); ok && l.answersTo(held) && c.live() {
		return c.handle
	}
	return c.Context.Value(key)
}

func (l *lease) answersTo(key lockopt.Held) bool {
	return key == lockopt.Held{ClientID: l.keeper.id, Name: l.name} || key == lockopt.Held{Name: l.name} || key == l.keeper.activity.anyLock
}
