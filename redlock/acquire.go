package redlock

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/quorum"
)

const (
	// splitLimit is how long TryAcquire retries split votes.
	splitLimit = 2 * time.Second
	// maxSplitPause is the longest of the random pauses that set the rivals apart.
	maxSplitPause = 50 * time.Millisecond
)

// Acquire takes the lock name. It waits in line behind those who asked first,
// and waits out a missing quorum, until ctx ends. The error then matches both
// ctx.Err() and the reason for the wait, ErrHeld or ErrNoQuorum.
//
// If ctx derives from the Context of this client's lock of the same name,
// Acquire re-enters that lock. It stays held until each Lock is released.
func (c *Client) Acquire(ctx context.Context, name string, opts ...LockOption) (*Lock, error) {
	o, err := resolve(name, opts)
	if err != nil {
		return nil, err
	}
	return c.acquire(ctx, name, o)
}

// TryAcquire is Acquire without the wait: it fails with ErrHeld or ErrNoQuorum.
// Of several clients that try a free name at once, one gets it.
func (c *Client) TryAcquire(ctx context.Context, name string, opts ...LockOption) (*Lock, error) {
	o, err := resolve(name, opts)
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
	return fn(l.contextUnder(ctx), l.Token())
}

func resolve(name string, opts []LockOption) (lockopt.Options, error) {
	if err := checkName(name); err != nil {
		return lockopt.Options{}, err
	}
	return lockopt.Resolve(opts)
}

func (c *Client) acquire(ctx context.Context, name string, o lockopt.Options) (*Lock, error) {
	if lock := c.reenter(ctx, name); lock != nil {
		return lock, nil
	}
	start := c.observedTime()
	h, err := c.win(ctx, name, o)
	return c.acquired(ctx, name, start, h, err)
}

// acquired reports the outcome of an acquire, and returns the first Lock of its hold.
func (c *Client) acquired(ctx context.Context, name string, start time.Time, h *hold, err error) (*Lock, error) {
	if err != nil {
		c.observe(ctx, Event{Kind: EventAcquire, Name: name, Start: start, Err: err})
		return nil, err
	}
	h.carry(ctx)
	c.observe(ctx, Event{Kind: EventAcquire, Name: name, Start: start, Token: h.token, Rounds: h.rounds})
	return &h.first, nil
}

func (c *Client) win(ctx context.Context, name string, o lockopt.Options) (*hold, error) {
	if err := c.enter(ctx); err != nil {
		return nil, err
	}
	defer c.leave()
	if o.NoWait() {
		return c.try(ctx, name, o)
	}
	if o.LimitWait {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Wait)
		defer cancel()
	}
	return c.wait(ctx, name, o)
}

// try repeats attempts until one wins or it is clear that the name is held.
func (c *Client) try(ctx context.Context, name string, o lockopt.Options) (*hold, error) {
	var seen sightings
	var giveUp time.Time
	for pause, grace := minGrace, minGrace; ; pause = min(2*pause, maxGrace) {
		h, err := c.attempt(ctx, name, o, nil, grace)
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			return h, err
		}
		if _, copies := refused.commonest(); copies >= quorum.Size(c.n) {
			return nil, err
		}
		now := time.Now()
		if seen == nil {
			seen, giveUp = sightings{}, now.Add(splitLimit)
		}
		if seen.allLasting(refused, now) || now.After(giveUp) {
			return nil, err
		}
		// Rivals that each keep half the keys while they wait for a hung master
		// would take turns at that for ever.
		if grace = min(2*grace, maxGrace); !refused.hasty {
			grace = minGrace
		}
		if err := c.sleep(ctx, rand.N(min(pause, maxSplitPause)), err); err != nil {
			return nil, err
		}
	}
}
