package redlock

import (
	"context"
	"errors"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/lockopt"
)

// Acquire takes the lock name. It waits in line behind those who asked first,
// and waits out a missing quorum, until ctx ends. The error then matches both
// ctx.Err() and the reason for the wait, ErrHeld or ErrNoQuorum.
//
// If ctx derives from the Context of this client's lock of the same name,
// Acquire re-enters that lock. It stays held until each Lock is released.
func (c *Client) Acquire(ctx context.Context, name string, opts ...LockOption) (*Lock, error) {
	o, err := lockopt.Resolve(opts)
	if err != nil {
		return nil, err
	}
	return c.acquire(ctx, name, o)
}

// TryAcquire is Acquire without the wait: it fails with ErrHeld or ErrNoQuorum.
// Of several clients that try a free name at once, one gets it. The first lock on
// new masters still takes about 3 s, in which holders of an earlier group can show themselves.
func (c *Client) TryAcquire(ctx context.Context, name string, opts ...LockOption) (*Lock, error) {
	o, err := lockopt.Resolve(opts)
	if err != nil {
		return nil, err
	}
	o.Wait, o.LimitWait = 0, true
	return c.acquire(ctx, name, o)
}

// Do acquires name as Acquire does, runs fn, and releases the lock, also when
// fn panics. fn's context ends when ctx does or the lock is lost. If the lock
// was lost, the error matches ErrLost as well as whatever fn returned.
//
// A release that reaches no quorum is not reported: the work was done under
// the lock, and the client goes on trying to release it.
func (c *Client) Do(ctx context.Context, name string, fn func(context.Context, fencing.Token) error, opts ...LockOption) error {
	if fn == nil {
		return errNoFunction
	}
	lock, err := c.Acquire(ctx, name, opts...)
	if err != nil {
		return err
	}
	return lock.run(ctx, fn)
}

var errNoFunction = errors.New("redlock: the function is nil")

func (l *Lock) run(ctx context.Context, fn func(context.Context, fencing.Token) error) (err error) {
	defer func() {
		if lost := l.Release(ctx); errors.Is(lost, ErrLost) && !errors.Is(err, lost) {
			err = errors.Join(err, lost)
		}
	}()
	return fn(l.handle.ContextUnder(ctx), l.Token())
}

func (c *Client) acquire(ctx context.Context, name string, o lockopt.Options) (*Lock, error) {
	return engine.In(c.engine(), name, func(g *engine.Group) (*Lock, error) { return lockOf(g.Acquire(ctx, name, o)) })
}
