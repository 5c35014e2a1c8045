package multilock

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/waiting"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/redlock"
)

// firstWindow is how many names are tried together after a wait. It doubles
// while they are free, so contention on every name costs linear work.
const firstWindow = 8

// Acquire takes all names, of which there may be up to redlock.MaxNames. It
// waits for each in turn and keeps the earlier ones meanwhile; if one of those
// is lost, it starts again. On an error it holds nothing. The options apply to
// every name, except that redlock.WithWait limits the whole wait.
func Acquire(ctx context.Context, c *redlock.Client, names []string, opts ...redlock.LockOption) (*Lock, error) {
	o, err := lockopt.Resolve(opts)
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, errors.New("multilock: the list of names is empty")
	case len(names) > redlock.MaxNames:
		return nil, fmt.Errorf("multilock: too many names: there are %d, and the limit is %d", len(names), redlock.MaxNames)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if o.Wait <= 0 {
		return acquire(ctx, ctx, c, names, o, opts)
	}
	return waiting.WithinLimit(ctx, o, (*engine.Client)(c).FoundingSince, func(limited context.Context, o lockopt.Options) (*Lock, error) {
		return acquire(ctx, limited, c, names, o, append(slices.Clip(opts), redlock.WithWait(o.Wait)))
	})
}

// acquire waits for names, which are in order, until limited ends. o is what opts come to.
func acquire(ctx, limited context.Context, c *redlock.Client, names []string, o lockopt.Options, opts []redlock.LockOption) (*Lock, error) {
	for {
		climb := climb{client: c, names: names, opts: opts}
		err := climb.run(limited)
		if err == nil {
			return &Lock{names: names, parts: climb.held, parent: ctx}, nil
		}
		_ = redlock.ReleaseAll(limited, climb.held...) // nothing was done under them
		if !errors.Is(err, redlock.ErrLost) || o.NoWait() || limited.Err() != nil {
			return nil, err
		}
	}
}

// TryAcquire is Acquire without the wait: if any name is held, it fails with
// redlock.ErrHeld and holds nothing.
func TryAcquire(ctx context.Context, c *redlock.Client, names []string, opts ...redlock.LockOption) (*Lock, error) {
	return Acquire(ctx, c, names, append(slices.Clip(opts), redlock.WithWait(0))...)
}

// Do acquires names as Acquire does, runs fn, and releases them, also when fn
// panics. fn's context ends when ctx does or any name is lost. If one was lost,
// the error matches redlock.ErrLost as well as whatever fn returned.
func Do(ctx context.Context, c *redlock.Client, names []string, fn func(context.Context, *Lock) error, opts ...redlock.LockOption) (err error) {
	if fn == nil {
		return errors.New("multilock: the function is nil")
	}
	lock, err := Acquire(ctx, c, names, opts...)
	if err != nil {
		return err
	}
	work := newJointContext(ctx, lock)
	defer func() {
		work.end()
		if lost := lock.Release(ctx); errors.Is(lost, redlock.ErrLost) {
			err = errors.Join(err, lost)
		}
	}()
	return fn(work, lock)
}

// climb takes sorted names from the first to the last. It never waits for a
// name while it holds a later one, which is what rules out deadlock.
type climb struct {
	client *redlock.Client
	names  []string
	opts   []redlock.LockOption
	held   []*redlock.Lock // of names[:len(held)]
}

func (c *climb) run(ctx context.Context) error {
	for window := len(c.names); len(c.held) < len(c.names); {
		all, err := c.tryNext(ctx, window)
		if err != nil {
			return err
		}
		window *= 2
		if !all {
			if err := c.waitForNext(ctx); err != nil {
				return err
			}
			window = firstWindow
		}
	}
	for _, part := range c.held {
		if part.Validity() == 0 {
			return lossOf(part)
		}
	}
	return nil
}

// tryNext tries the next names together, keeps those before the first that it
// missed, and reports whether it got them all.
func (c *climb) tryNext(ctx context.Context, window int) (all bool, err error) {
	rest := c.names[len(c.held):]
	locks, err := c.client.TryEach(ctx, rest[:min(window, len(rest))], c.opts...)
	if err != nil {
		return false, err
	}
	missed := slices.Index(locks, nil)
	if missed < 0 {
		c.held = append(c.held, locks...)
		return true, nil
	}
	c.held = append(c.held, locks[:missed]...)
	_ = redlock.ReleaseAll(ctx, locks[missed:]...) // nothing was done under them
	return false, nil
}

// waitForNext waits for the next name, but not once an earlier one is lost.
func (c *climb) waitForNext(ctx context.Context) error {
	holding := newJointContext(ctx, &Lock{names: c.names[:len(c.held)], parts: c.held})
	defer holding.end()
	next, err := c.client.Acquire(holding, c.names[len(c.held)], c.opts...)
	if err == nil {
		c.held = append(c.held, next)
	}
	return err
}
