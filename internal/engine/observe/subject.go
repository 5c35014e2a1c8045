package observe

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/script"
)

const (
	// lookInterval is how often a name is asked for, to find a change that was
	// not announced or whose announcement was lost.
	lookInterval = time.Second
	// leastPause spaces the questions as a lease runs out.
	leastPause = 10 * time.Millisecond
)

// subject is a name that is observed.
type subject struct {
	key, channel string
	observers    int // Hub.mu guards it
	stop         context.CancelFunc
	// stale asks for another question.
	stale chan struct{}
	// asked counts the questions that have begun.
	asked  atomic.Int64
	latest atomic.Pointer[answer]
}

// answer is what is known after a question. It does not change.
type answer struct {
	question int64
	holder   script.Holder
	// The holder's lease ends between until and atMost.
	until, atMost time.Time
	// err ends the observers.
	err error
	// replaced is closed once there is a later answer.
	replaced chan struct{}
}

// lookFunc returns the value of key, and a time until which the masters keep it.
type lookFunc func(ctx context.Context, key string) (holder string, until time.Time, err error)

// follow asks one question after another until ctx ends.
func (s *subject) follow(ctx context.Context, look lookFunc) {
	for {
		last := s.latest.Load()
		next := &answer{question: s.asked.Add(1), holder: last.holder, until: last.until, atMost: last.atMost, replaced: make(chan struct{})}
		began := time.Now()
		value, until, err := look(ctx, s.key)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, master.ErrLayout):
			next.err = err
		case err == nil:
			next.holder, _ = script.ParseHolder(value)
			if atMost := latestEnd(began, until); next.holder != last.holder {
				next.until, next.atMost = until, atMost
			} else if last.isOutdatedBy(until) {
				next.until, next.atMost = until, slices.MaxFunc([]time.Time{atMost, last.atMost}, time.Time.Compare)
			}
		}
		s.latest.Store(next)
		close(last.replaced)
		select {
		case <-s.stale:
		case <-time.After(next.pause()):
		case <-ctx.Done():
			return
		}
	}
}

// latestEnd is when a lease ends at the latest, if a question that has just been answered says until.
// The question took time, until allows for drift, and the masters did not all get the last renewal
// at once. An eighth of what is left covers the last two, and is well below the third that a renewal adds.
func latestEnd(asked, until time.Time) time.Time {
	return until.Add(time.Since(asked) + leastPause + until.Sub(asked)/8)
}

// isOutdatedBy reports whether a later answer's end of the same holder's lease replaces this one's.
// A question that was slow to reach the masters understates the lease, so an earlier end never does.
// Once the lease has been shown to end, only a renewal does, or a crashed leader would flicker back.
func (a *answer) isOutdatedBy(until time.Time) bool {
	return until.After(a.atMost) || (until.After(a.until) && time.Until(a.until) > leastPause)
}

// pause is the time until the next question. It leaves half of the lease for the
// answer, so that a leader that renews is shown without a gap.
func (a *answer) pause() time.Duration {
	left := time.Until(a.until)
	if a.holder.Term() == 0 || left < -lookInterval {
		return lookInterval
	}
	// Just after the end, the leader may prove to have renewed at the last moment.
	return min(max(left.Abs()/2, leastPause), lookInterval)
}
