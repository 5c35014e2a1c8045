package redlock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
)

// Once runs fn for one slot of the job name, unless another call, in any
// process, has taken that slot. It reports whether fn ran. Pass the time that
// the run was scheduled for, such as time.Now().Truncate(time.Hour), so that all
// instances name the same instant; its time zone does not matter.
//
// fn runs under the lock name, as with Do, so runs of one job never overlap.
// Once waits for an earlier slot's run, and waits out a missing quorum, until
// ctx ends. It does not wait for another call's run of its own slot.
//
// The slot is recorded before fn starts. If fn fails, or its process dies, or
// ctx ends while the record is being written, the slot is not run again. A job
// remembers its latest 64 slots, and treats anything older as taken.
func (c *Client) Once(ctx context.Context, name string, slot time.Time, fn func(context.Context, fencing.Token) error, opts ...LockOption) (ran bool, err error) {
	o, err := resolve(name, opts)
	switch {
	case err != nil:
		return false, err
	case fn == nil:
		return false, errNoFunction
	case !time.Unix(0, slot.UnixNano()).Equal(slot):
		return false, fmt.Errorf("redlock: the slot %v is not between the years 1678 and 2262", slot)
	case !o.Exclusive():
		return false, errNotExclusive("Once")
	}
	lock, err := lockOf(c.group.TakeSlot(ctx, name, slot, o))
	if errors.Is(err, engine.ErrSlotTaken) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, lock.run(ctx, fn)
}
