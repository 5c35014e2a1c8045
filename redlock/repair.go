package redlock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
)

const (
	// minRepairPause spaces the passes that callers demand.
	minRepairPause = 20 * time.Millisecond
	// repairPause spaces the passes in the background.
	repairPause = 250 * time.Millisecond
	// repairCloseLimit is how long Close lets a repair go on.
	repairCloseLimit = 2 * time.Second
)

// repairer brings masters that lost their data back into the group. It runs
// one pass of quorum.Repair at a time, and none while the group is whole.
type repairer struct {
	client   *Client
	noticed  chan struct{}
	demanded chan struct{}
	ctx      context.Context
	cancel   context.CancelFunc
	done     chan struct{}

	mu       sync.Mutex
	next     chan struct{} // closed when the next pass to start has ended
	progress quorum.Progress
	ripeAt   time.Time // when the marked masters have waited long enough
}

func newRepairer(c *Client) *repairer {
	r := &repairer{
		client: c, noticed: make(chan struct{}, 1), demanded: make(chan struct{}, 1),
		done: make(chan struct{}), next: make(chan struct{}),
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// notice says that a non-member has answered.
func (r *repairer) notice() { signal(r.noticed) }

// demand runs a pass for a caller that lacks a quorum, and reports whether it has one now.
func (r *repairer) demand(ctx context.Context) bool {
	r.mu.Lock()
	next := r.next
	r.mu.Unlock()
	signal(r.demanded)
	select {
	case <-next:
	case <-time.After(quorum.RoundLimit):
		return false
	case <-ctx.Done():
		return false
	case <-r.client.closed:
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return members(r.progress) >= quorum.Size(r.client.n)
}

func members(progress quorum.Progress) (count int) {
	for _, status := range progress.Statuses {
		if status.Member {
			count++
		}
	}
	return count
}

func (r *repairer) run() {
	defer close(r.done)
	var again <-chan time.Time // set while a repair is under way
	for {
		noticed := r.noticed
		if again != nil {
			noticed = nil
		}
		select {
		case <-noticed:
		case <-again:
		case <-r.demanded:
		case <-r.client.closed:
			// Clients that each live for a moment must get a master back between them.
			if (again != nil || len(r.noticed) > 0) && r.ripe() {
				r.pass()
			}
			return
		}
		progress := r.pass()
		again = nil
		if progress.Plan.Case != quorum.Whole && (progress.Plan.Case != quorum.Stuck || len(r.noticed) > 0) {
			again = time.After(pauseAfter(progress))
		}
		_ = r.client.sleep(r.ctx, minRepairPause, nil) // the loop sees a close
	}
}

func (r *repairer) ripe() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !time.Now().Before(r.ripeAt)
}

// pauseAfter is the time until the next pass. A long wait is looked at again
// meanwhile, since the case may change.
func pauseAfter(progress quorum.Progress) time.Duration {
	if progress.Plan.Wait > 0 {
		return min(progress.Plan.Wait, 4*repairPause)
	}
	return repairPause
}

func (r *repairer) pass() quorum.Progress {
	r.mu.Lock()
	ended := r.next
	r.next = make(chan struct{})
	r.mu.Unlock()
	defer close(ended)
	select {
	case <-r.noticed:
	default:
	}
	return r.repair(r.ctx, false)
}

func (r *repairer) repair(ctx context.Context, force bool) quorum.Progress {
	progress := quorum.Repair(ctx, r.client.masters, r.client.n, force)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress, r.ripeAt = progress, time.Now().Add(progress.Plan.Wait)
	return progress
}

func (r *repairer) stop() {
	limit := time.AfterFunc(repairCloseLimit, r.cancel)
	<-r.done
	limit.Stop()
	r.cancel()
}

// explain says what a non-member is waiting for.
func (r *repairer) explain() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch left := time.Until(r.ripeAt); {
	case r.progress.Plan.Case == quorum.Stuck:
		return fmt.Errorf("%w, but too few members answer to copy from: bring them back, or force a recovery", master.ErrOutsider)
	case r.progress.Err != nil:
		return fmt.Errorf("%w: %w", master.ErrOutsider, r.progress.Err)
	case left > 0:
		return fmt.Errorf("%w for another %v", master.ErrOutsider, (left + 99*time.Millisecond).Truncate(100*time.Millisecond))
	default:
		return master.ErrOutsider
	}
}

// Repair returns once every master is a member, and drives their repair
// meanwhile. Call it between the steps of a rolling restart. Locks do not need
// it: any client that meets a non-member repairs it in the background.
func (c *Client) Repair(ctx context.Context) error {
	return c.repairUntil(ctx, false, func(progress quorum.Progress) bool { return members(progress) == c.n })
}

// ForceRecover readmits masters that cannot be repaired because too few members
// are left to copy from, and returns once every master that answers is a member
// and they are a majority. It first waits for the longest lease known, at most
// a minute. A lock with a longer lease can get a second holder, a job can
// repeat a slot, and tokens rise only if this machine's clock is right.
func (c *Client) ForceRecover(ctx context.Context) error {
	return c.repairUntil(ctx, true, func(progress quorum.Progress) bool {
		return progress.Plan.Case == quorum.Whole && members(progress) >= quorum.Size(c.n)
	})
}

func (c *Client) repairUntil(ctx context.Context, force bool, done func(quorum.Progress) bool) error {
	var reason error
	for {
		if c.isClosed() {
			return ErrClosed
		}
		progress := c.repairer.repair(ctx, force)
		if err := c.twins(); err != nil || done(progress) {
			return err
		}
		if reason == nil || ctx.Err() == nil {
			reason = c.notMembers(progress.Statuses)
		}
		if err := c.sleep(ctx, pauseAfter(progress), reason); err != nil {
			return err
		}
	}
}

func (c *Client) notMembers(statuses []quorum.Status) error {
	out := c.quorumError(func(i int) error { return statusError(statuses[i]) })
	if c.n-len(out.Failures) < out.Needed {
		return out
	}
	var errs []error
	for _, failure := range out.Failures {
		errs = append(errs, fmt.Errorf("%s: %w", failure.Master, failure.Err))
	}
	return errors.Join(errs...)
}

func statusError(status quorum.Status) error {
	if status.Outsider() {
		return master.ErrOutsider
	}
	return status.Err
}
