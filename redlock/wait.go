package redlock

import (
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/quorum"
)

const (
	// heartbeat is the longest that a waiter is silent. It keeps its place by
	// it, and makes up for a lost message.
	heartbeat = time.Second
	// pollInterval takes the heartbeat's place while pub/sub does not work.
	pollInterval = 50 * time.Millisecond
	// settle is how long a waiter that one master woke waits for a majority to do so.
	settle = 5 * time.Millisecond
	// maxQuorumPause is the longest pause between attempts while the quorum is missing.
	maxQuorumPause = 250 * time.Millisecond
)

// wait takes a lock, in line if need be. A free name costs one attempt and no queueing.
func (c *Client) wait(ctx context.Context, name string, o lockopt.Options) (*hold, error) {
	w := c.lines.joinExisting(name)
	if w == nil {
		h, err := c.attempt(ctx, name, o, nil, minGrace)
		if err == nil || !mayPass(err) || errors.Is(err, ctx.Err()) {
			return h, err
		}
		w = c.lines.join(name, err)
	}
	h, err := w.wait(ctx, o)
	c.lines.leave(w, h)
	return h, err
}

func (w *waiter) wait(ctx context.Context, o lockopt.Options) (*hold, error) {
	c := w.line.client
	var nap time.Duration
	select {
	case nap = <-w.turn:
	case <-ctx.Done():
	case <-c.closed:
	}
	for pause := minGrace; ; pause = min(2*pause, heartbeat) {
		if nap > 0 && w.sleep(ctx, nap) {
			pause = minGrace
		}
		switch {
		case ctx.Err() != nil:
			return nil, interrupted(ctx, w.line.why())
		case c.isClosed():
			return nil, ErrClosed
		}
		w.forgetHints()
		queued := w.line.hasQuorum()
		h, err := c.attempt(ctx, w.line.name, o, w, min(pause, maxGrace))
		if err == nil || !mayPass(err) {
			return h, err
		}
		// An attempt that was cut short says less than the one before it.
		if !errors.Is(err, ctx.Err()) {
			w.line.learn(err)
		}
		if nap = napAfter(err, pause); !queued && w.line.hasQuorum() {
			nap = 0 // until it is back in the masters' queues, no release wakes it
		}
	}
}

// napAfter is how long a waiter sleeps after a failed attempt, unless it is woken.
func napAfter(err error, pause time.Duration) time.Duration {
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case !ok:
		return min(8*pause, maxQuorumPause)
	case refused.undecided:
		return refused.soonest(pause)
	default:
		return refused.soonest(heartbeat)
	}
}

// sleep waits for nap to pass, and reports whether the masters cut it short.
func (w *waiter) sleep(ctx context.Context, nap time.Duration) (woken bool) {
	c := w.line.client
	if !c.lines.hearing() {
		nap = min(nap, pollInterval)
	}
	until := time.Now().Add(nap)
	timer := time.NewTimer(nap)
	defer timer.Stop()
	for {
		select {
		case <-w.hinted:
			// Trying before a majority is free would only split the vote.
			if quorum.Set(w.hints.Load()).Len() >= quorum.Size(c.n) {
				return true
			}
			if !woken {
				timer.Reset(min(settle, time.Until(until)))
			}
			woken = true
		case <-timer.C:
			return woken
		case <-ctx.Done():
			return false
		case <-c.closed:
			return false
		}
	}
}

// hint says that the lock may be free on a master.
func (w *waiter) hint(master int) {
	w.hints.Or(uint64(quorum.Only(master)))
	signal(w.hinted)
}

// forgetHints comes before an attempt, which sees all that they told of.
func (w *waiter) forgetHints() {
	select {
	case <-w.hinted:
	default:
	}
	w.hints.Store(0)
}
