package redlock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/lockopt"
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
// Once gives up with an error while the record is being written, the slot is not
// run again. A job remembers its latest 64 slots, and treats anything older as
// taken; but if some of those are ahead of the clock, the error is ErrSlotsAhead.
//
// The job keeps a note of its last success and its last failure, with the start of
// the error's text, which `redfence jobs` shows. A failure is also a warning in the log.
func (c *Client) Once(ctx context.Context, name string, slot time.Time, fn func(context.Context, fencing.Token) error, opts ...LockOption) (ran bool, err error) {
	taken, err := c.takeSlot(ctx, name, slot, fn, opts, true)
	if taken.Handle == nil {
		return false, err
	}
	return true, (&Lock{taken.Handle}).run(ctx, func(work context.Context, token fencing.Token) error {
		return taken.Run(ctx, func() error {
			if err := fn(work, token); err != nil {
				return err
			}
			_, lost := taken.Check()
			return lost
		})
	})
}

// Ensure is Once with the slot recorded after fn succeeds: if fn fails or its
// process dies, another caller runs it. Callers of a slot that is being run
// therefore wait for the outcome.
//
// A slot runs twice if fn succeeds and the record is not written: the process
// dies just then, the lock is lost first, or ctx ends while there is no quorum.
// So fn should be safe to repeat.
func (c *Client) Ensure(ctx context.Context, name string, slot time.Time, fn func(context.Context, fencing.Token) error, opts ...LockOption) (ran bool, err error) {
	taken, err := c.takeSlot(ctx, name, slot, fn, opts, false)
	if taken.Handle == nil {
		return false, err
	}
	return true, (&Lock{taken.Handle}).run(ctx, func(work context.Context, token fencing.Token) error {
		return taken.Run(ctx, func() error {
			if err := fn(work, token); err != nil {
				return err
			}
			return taken.Record(ctx)
		})
	})
}

// takeSlot returns no lock and no error if another call has the slot.
func (c *Client) takeSlot(ctx context.Context, name string, slot time.Time, fn func(context.Context, fencing.Token) error, opts []LockOption, record bool) (taken engine.JobLock, err error) {
	o, err := lockopt.Resolve(opts)
	switch {
	case err != nil:
		return taken, err
	case fn == nil:
		return taken, errNoFunction
	case !time.Unix(0, slot.UnixNano()).Equal(slot):
		return taken, fmt.Errorf("redlock: the slot %v is not between the years 1678 and 2262", slot)
	case !o.Exclusive():
		return taken, errNotExclusive("a job")
	}
	taken, err = engine.In(c.engine(), name, func(g *engine.Group) (engine.JobLock, error) { return g.TakeSlot(ctx, name, slot, o, record) })
	if errors.Is(err, engine.ErrSlotTaken) {
		err = nil
	}
	return taken, err
}
