package redlock

import (
	"context"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/jobs"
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
// The slot is recorded before fn starts. On a single master Once also waits until the connected
// replicas have that record, which takes up to a second, and takes it back if it gives up.
// If fn fails, or its process dies, or Once gives up with an error while the record is being written,
// the slot is not run again. A job remembers its latest 64 slots. Anything older counts as taken,
// with a warning in the log; but if some of those are ahead of the clock, the error is ErrSlotsAhead.
//
// It fails while an operator has paused the job, and for a slot that only this machine's clock takes for the present.
// The job keeps its recent runs, with the start of each error's text, which `redfence jobs`
// shows. URLs in that are cut to their scheme and host. A failure is also a warning in the log.
func (c *Client) Once(ctx context.Context, name string, slot time.Time, fn func(context.Context, fencing.Token) error, opts ...LockOption) (ran bool, err error) {
	return c.call(ctx, jobs.Call{Name: name, Due: slot, AtMostOnce: true}, fn, opts)
}

// Ensure is Once with the slot recorded after fn succeeds: if fn fails or its
// process dies, another caller runs it. Callers of a slot that is being run
// therefore wait for the outcome. A slot that is too old to be known is an error.
//
// A slot runs twice if fn succeeds and the record is not written: the process
// dies just then, the lock is lost first, or ctx ends while there is no quorum.
// So fn should be safe to repeat.
func (c *Client) Ensure(ctx context.Context, name string, slot time.Time, fn func(context.Context, fencing.Token) error, opts ...LockOption) (ran bool, err error) {
	return c.call(ctx, jobs.Call{Name: name, Due: slot}, fn, opts)
}

func (c *Client) call(ctx context.Context, call jobs.Call, fn func(context.Context, fencing.Token) error, opts []LockOption) (ran bool, err error) {
	if call.Lock, err = lockopt.Resolve(opts); err != nil {
		return false, err
	}
	if fn == nil {
		return false, errNoFunction
	}
	call.Func = func(ctx context.Context, token int64) error { return fn(ctx, fencing.Token(token)) }
	if ran, err = call.Do(ctx, c.engine()); ran {
		return true, err
	}
	return false, call.Unremarkable(err)
}
