package redlock

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/master"
)

// MaxNames is the most names that one call takes.
const MaxNames = 1024

// TryEach tries all names together, in one round trip, and returns a Lock for
// each that it got and nil for the others. It makes one attempt, so nil does
// not say why: the name may be held, or merely contested, or the quorum may be
// missing. If ctx ends first, or the quorum is missing under WithWait(0), it
// holds nothing and says why. To take several names or none, use package multilock.
func (c *Client) TryEach(ctx context.Context, names []string, opts ...LockOption) ([]*Lock, error) {
	o, err := lockopt.Resolve(opts)
	if err != nil {
		return nil, err
	}
	if len(names) > MaxNames {
		return nil, fmt.Errorf("redlock: too many names: there are %d, and the limit is %d", len(names), MaxNames)
	}
	for _, name := range names {
		if err := checkName(name); err != nil {
			return nil, err
		}
	}
	if err := c.enter(ctx); err != nil {
		return nil, err
	}
	defer c.leave()

	locks := make([]*Lock, len(names))
	attempts := make([]*attempt, len(names))
	requests := make([]*master.Request, 0, len(names))
	for i, name := range names {
		if locks[i] = c.reenter(ctx, name); locks[i] == nil {
			attempts[i] = c.newAttempt(name, o, nil)
			requests = append(requests, &attempts[i].request)
		}
	}
	c.masters.Send(requests...)
	var missed error
	for i, a := range attempts {
		if a == nil {
			continue
		}
		if h, err := a.finish(ctx, minGrace); err == nil {
			locks[i], _ = c.acquired(ctx, names[i], a.request.Start, h, nil)
		} else if missed == nil {
			missed = err
		}
	}
	if err := finalError(ctx, missed, o); err != nil {
		_ = ReleaseAll(ctx, locks...) // nothing was done under them
		return nil, err
	}
	return locks, nil
}

// finalError returns the error of a missed name, if another attempt would be in vain.
func finalError(ctx context.Context, missed error, o lockopt.Options) error {
	switch {
	case missed == nil || errors.Is(missed, ctx.Err()):
		return missed
	case ctx.Err() != nil:
		return interrupted(ctx, missed)
	case o.NoWait() && errors.Is(missed, ErrNoQuorum) && !errors.Is(missed, master.ErrOutsider):
		return missed
	default:
		return nil
	}
}

// ReleaseAll releases locks as Release does, in one round trip. It skips nil
// locks, and its error names each lock that failed.
func ReleaseAll(ctx context.Context, locks ...*Lock) error {
	var errs []error
	var releases []*poll
	requests := map[*Client][]*master.Request{}
	// Last first: whoever waits for an earlier name then finds the later ones free.
	for _, lock := range slices.Backward(locks) {
		if lock == nil {
			continue
		}
		release, err := lock.exit()
		if err != nil {
			errs = append(errs, fmt.Errorf("%q: %w", lock.Name(), err))
		}
		if release != nil {
			releases = append(releases, release)
			requests[release.client] = append(requests[release.client], &release.request)
		}
	}
	for c, batch := range requests {
		c.masters.Send(batch...)
	}
	ctx, cancel := releaseContext(ctx)
	defer cancel()
	for _, release := range releases {
		if err := release.awaitRelease(ctx); err != nil {
			errs = append(errs, fmt.Errorf("%q: %w", release.hold.name, err))
		}
	}
	return errors.Join(errs...)
}
