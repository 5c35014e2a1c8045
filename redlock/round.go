package redlock

import (
	"context"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
)

// round is one question to all masters. The lanes record the answers under mu
// as they come, and the caller is woken only when the verdict changes.
type round struct {
	mu       sync.Mutex
	verdict  quorum.Verdict
	answered quorum.Set
	complete bool      // every master has answered, so a grace would be in vain
	doubted  time.Time // when the verdict became Doubtful
	causes   []error
	bell     *bell
	moot     <-chan struct{} // closed when the answer no longer matters
}

// bell wakes a caller. Bells are pooled: a channel and a timer for each round
// would be most of what an acquire allocates.
type bell struct {
	ring  chan struct{}
	timer *time.Timer
}

func newBell() any {
	return &bell{ring: make(chan struct{}, 1), timer: time.NewTimer(time.Hour)}
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// note records that a master answered, or why it did not. The caller holds mu.
func (r *round) note(c *Client, index int, err error) {
	if err == nil {
		r.answered |= quorum.Only(index)
		return
	}
	if r.causes == nil {
		r.causes = make([]error, c.n)
	}
	r.causes[index] = err
}

// decide moves to verdict, unless the round is over. The caller holds mu.
func (r *round) decide(verdict quorum.Verdict, complete bool) {
	if r.verdict.Final() || verdict == r.verdict && complete == r.complete {
		return
	}
	if verdict == quorum.Doubtful && r.verdict != quorum.Doubtful {
		r.doubted = time.Now()
	}
	r.verdict, r.complete = verdict, complete
	if r.bell != nil {
		signal(r.bell.ring)
	}
}

// await returns the verdict once it is final, or Doubtful after the grace. It
// returns the verdict so far at limit, when ctx ends, or when it is moot or c is closed.
func (r *round) await(ctx context.Context, c *Client, limit time.Time, grace time.Duration) quorum.Verdict {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.verdict.Final() {
		return r.verdict
	}
	b := c.bells.Get().(*bell)
	r.bell = b
	for waiting := true; waiting && !r.verdict.Final() && !r.complete; {
		until := limit
		if r.verdict == quorum.Doubtful {
			until = earlier(limit, r.doubted.Add(grace))
		}
		left := time.Until(until)
		if left <= 0 {
			break
		}
		r.mu.Unlock()
		b.timer.Reset(left)
		select {
		case <-b.ring:
		case <-b.timer.C:
		case <-ctx.Done():
			waiting = false
		case <-r.moot:
			waiting = false
		case <-c.closed:
			waiting = false
		}
		r.mu.Lock()
	}
	r.bell = nil
	b.timer.Stop()
	c.bells.Put(b)
	return r.verdict
}

// noQuorum names the masters that failed, and those that have not answered.
func (r *round) noQuorum(c *Client) *QuorumError {
	r.mu.Lock()
	defer r.mu.Unlock()
	return c.quorumError(func(i int) error {
		switch {
		case r.causes != nil && r.causes[i] != nil:
			return r.causes[i]
		case r.answered.Has(i):
			return nil
		case c.masters.Cause(i) != nil || r.verdict == quorum.NoQuorum:
			// A round that failed fast did not wait for the rest; they are not to blame.
			return c.masters.Cause(i)
		default:
			return master.ErrSilent
		}
	})
}

// failure is the error of a round that a majority did not answer.
func (r *round) failure(ctx context.Context, c *Client) error {
	switch {
	case c.isClosed():
		return ErrClosed
	case ctx.Err() != nil:
		return interrupted(ctx, r.noQuorum(c))
	default:
		return r.noQuorum(c)
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
