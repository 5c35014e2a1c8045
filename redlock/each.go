package redlock

import (
	"context"
	"fmt"

	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/lockopt"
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
	handles, err := c.engine().TryEach(ctx, names, o)
	locks := make([]*Lock, len(names))
	for i, handle := range handles {
		locks[i], _ = lockOf(handle, nil)
	}
	if err != nil {
		_ = ReleaseAll(ctx, locks...) // nothing was done under them
		return nil, err
	}
	return locks, nil
}

// ReleaseAll releases locks as Release does, in one round trip. It skips nil
// locks, and its error names each lock that failed.
func ReleaseAll(ctx context.Context, locks ...*Lock) error {
	handles := make([]*lease.Handle, 0, len(locks))
	for _, lock := range locks {
		if lock != nil {
			handles = append(handles, lock.handle)
		}
	}
	return lease.ReleaseAll(ctx, handles)
}
