package redlockcron

import (
	"maps"
	"slices"
	"time"
)

// The pause before a due time is tried again doubles from the first to the last.
const (
	firstPause = time.Second
	lastPause  = 5 * time.Minute
)

// retries has the due times that this instance has tried, by Unix nanoseconds.
type retries map[int64]retry

type retry struct {
	pause   time.Duration
	readyAt time.Time
}

func (r retries) tried(due, now time.Time) {
	pause := min(max(firstPause, 2*r[due.UnixNano()].pause), lastPause)
	r[due.UnixNano()] = retry{pause: pause, readyAt: now.Add(pause)}
}

// choose returns the time to run next, and when. The oldest that has not been tried
// goes first, so that those that keep failing hold up no later one. It forgets the times that are no longer owed.
func (r retries) choose(owed []time.Time, next time.Time) (due, readyAt time.Time) {
	maps.DeleteFunc(r, func(nanos int64, _ retry) bool { return !slices.ContainsFunc(owed, time.Unix(0, nanos).Equal) })
	due, readyAt = next, next
	for _, candidate := range owed {
		again, tried := r[candidate.UnixNano()]
		if !tried {
			return candidate, candidate
		}
		if again.readyAt.Before(readyAt) {
			due, readyAt = candidate, again.readyAt
		}
	}
	return due, readyAt
}
