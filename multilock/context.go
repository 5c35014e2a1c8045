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
	for _, member := range lock.members {
		c.stops = append(c.stops, context.AfterFunc(member.Context(), func() { c.cancel(lossOf(member)) }))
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
func lossOf(member *redlock.Lock) error {
	cause := context.Cause(member.Context())
	if errors.Is(cause, redlock.ErrLost) {
		return fmt.Errorf("%q: %w", member.Name(), cause)
	}
	return cause
}

// check reads the clock, as the context of each single lock does.
func (c *jointContext) check() {
	for _, member := range c.lock.members {
		if c.Context.Err() == nil && member.Validity() == 0 {
			c.cancel(lossOf(member))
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
		if member := c.lock.member(held.Name); member != nil {
			return member.Context().Value(key)
		}
	}
	return c.Context.Value(key)
}
