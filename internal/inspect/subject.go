package inspect

import (
	"context"
	"errors"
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
	key       string
	observers int // hub.mu guards it
	stop      context.CancelFunc
	// stale asks for another question.
	stale chan struct{}
	// asked counts the questions that have begun.
	asked  atomic.Int64
	latest atomic.Pointer[answer]
}

// answer is what is known after a question. It does not change once it is stored.
type answer struct {
	question int64
	holder   script.Holder
	// The holder's lease ends between until and atMost.
	until, atMost time.Time
	// highestTerm is that of the latest leader that any answer has had.
	highestTerm int64
	// err ends the observers.
	err error
	// replaced is closed once there is a later answer.
	replaced chan struct{}
}

// sighting is what the masters say of a key.
type sighting struct {
	// Value is empty if the key is free. Otherwise the masters keep it at least until Until.
	Value string
	Until time.Time
	// Doubtful says that only a minority shows Value, which silent masters may or may not have.
	Doubtful bool
}

// lookFunc asks who holds key.
type lookFunc func(ctx context.Context, key string) (sighting, error)

// follow asks one question after another until ctx ends.
func (s *subject) follow(ctx context.Context, look lookFunc) {
	for {
		last := s.latest.Load()
		next := *last
		next.question, next.err, next.replaced = s.asked.Add(1), nil, make(chan struct{})
		began := time.Now()
		seen, err := look(ctx, s.key)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, master.ErrLayout):
			next.err = err
		case err == nil:
			next.learn(seen, began)
		}
		s.latest.Store(&next)
		close(last.replaced)
		select {
		case <-s.stale:
		case <-time.After(next.pause()):
		case <-ctx.Done():
			return
		}
	}
}

// learn takes in what a question has shown.
//
// A key can linger on a minority after its leader has gone, and a candidate that
// loses has one there for a moment. So a doubtful sighting counts only if it shows
// a later leader than any before, or the present one while its lease lasts.
func (a *answer) learn(seen sighting, asked time.Time) {
	holder, _ := script.ParseHolder(seen.Value)
	same, atMost := holder == a.holder, latestEnd(asked, seen.Until)
	isLater, isPresent := holder.Term() > a.highestTerm, same && time.Until(a.until) > 0
	switch {
	case seen.Doubtful && !isLater && !isPresent:
	case !same:
		a.holder, a.until, a.atMost, a.highestTerm = holder, seen.Until, atMost, max(a.highestTerm, holder.Term())
	case a.isOutdatedBy(seen.Until):
		a.until = seen.Until
		if atMost.After(a.atMost) {
			a.atMost = atMost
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
