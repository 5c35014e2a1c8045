package multilock

import (
	"context"
	"errors"
	"fmt"

	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/redlock"
)

// jointContext ends with its parent, or with any of the locks that make up a Lock.
type jointContext struct {
	context.Context
	lock   *Lock
	cancel context.CancelCauseFunc
	stops  []func() bool
}

func newJointContext(parent context.Context, lock *Lock) *jointContext {
	c := &jointContext{lock: lock}
	c.Context, c.cancel = context.WithCancelCause(parent)
	for _, part := range lock.parts {
		c.stops = append(c.stops, context.AfterFunc(part.Context(), func() { c.cancel(lossOf(part)) }))
	}
	return c
}

func (c *jointContext) end() {
	c.cancel(nil)
	for _, stop := range c.stops {
		stop()
	}
}

// lossOf is why a lock that has no validity left has ended.
func lossOf(part *redlock.Lock) error {
	cause := context.Cause(part.Context())
	if errors.Is(cause, redlock.ErrLost) {
		return fmt.Errorf("%q: %w", part.Name(), cause)
	}
	return cause
}

// check reads the clock, as the context of each single lock does.
func (c *jointContext) check() {
	for _, part := range c.lock.parts {
		if c.Context.Err() == nil && part.Validity() == 0 {
			c.cancel(lossOf(part))
		}
	}
}

func (c *jointContext) Err() error {
	c.check()
	return c.Context.Err()
}

func (c *jointContext) Done() <-chan struct{} {
	c.check()
	return c.Context.Done()
}

func (c *jointContext) Value(key any) any {
	if held, ok := key.(lockopt.Held); ok {
		if held.Name == "" && len(c.lock.names) > 0 {
			held.Name = c.lock.names[0] // any lock will do
		}
		if part := c.lock.part(held.Name); part != nil {
			return part.Context().Value(key)
		}
	}
	return c.Context.Value(key)
}
