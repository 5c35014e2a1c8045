package redlock

import (
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
)

// obstacle is why one master refused a key.
type obstacle struct {
	holder string        // empty when the key is free but a waiter is first
	left   time.Duration // negative when it has no end
}

// refusal is the error of an attempt that a majority answered and did not grant.
type refusal struct {
	name      string
	obstacles []obstacle
	ticket    int64 // a place behind all who wait
	undecided bool  // the masters that had not answered might have granted it
	hasty     bool  // and a longer grace might have let them
}

func (a *attempt) refusal(verdict quorum.Verdict) *refusal {
	c := a.hold.client
	a.mu.Lock()
	defer a.mu.Unlock()
	return &refusal{
		name: a.hold.name, obstacles: slices.Clone(a.obstacles), ticket: a.ticket,
		undecided: verdict == quorum.Doubtful || a.election.Rounds() > 1,
		hasty:     verdict == quorum.Doubtful && !c.masters.Stalled(quorum.All(c.n)&^a.answered, maxGrace),
	}
}

func (r *refusal) Unwrap() error { return ErrHeld }

func (r *refusal) Error() string {
	value, copies := r.commonest()
	holder, ours := master.ParseHolder(value)
	switch {
	case ours:
		return fmt.Sprintf("%v: %q is held by process %d on %q", ErrHeld, r.name, holder.PID, holder.Host)
	case value == quorum.Blocked:
		return fmt.Sprintf("%v: %q is blocked until the leases that a repair found run out", ErrHeld, r.name)
	case copies == 0:
		return fmt.Sprintf("%v: others are ahead in line for %q", ErrHeld, r.name)
	default:
		return fmt.Sprintf("%v: %q is held by a client of another library", ErrHeld, r.name)
	}
}

// commonest returns the holder that most masters named.
func (r *refusal) commonest() (holder string, copies int) {
	for _, candidate := range r.obstacles {
		count := 0
		for _, other := range r.obstacles {
			if other.holder == candidate.holder {
				count++
			}
		}
		if candidate.holder != "" && count > copies {
			holder, copies = candidate.holder, count
		}
	}
	return holder, copies
}

// soonest is how long until the first obstacle ends by itself, at most limit.
func (r *refusal) soonest(limit time.Duration) time.Duration {
	for _, o := range r.obstacles {
		if o.left >= 0 {
			limit = min(limit, o.left+time.Millisecond)
		}
	}
	return limit
}

// sightings tells a split vote from a holder that only a minority shows. The
// ids of a split are released at once and never return; a holder's stay.
type sightings map[string]time.Time

// How long an obstacle must stay to count. A rival's undecided attempt keeps
// its keys for up to maxGrace; a waiter that gives up leaves at once.
const (
	lastingHolder = 3 * maxGrace
	lastingWaiter = 50 * time.Millisecond
)

// allLasting notes the obstacles of r, and reports whether each has lasted.
func (s sightings) allLasting(r *refusal, now time.Time) bool {
	all := len(r.obstacles) > 0
	for _, o := range r.obstacles {
		if _, seen := s[o.holder]; !seen {
			s[o.holder] = now
		}
		lasting := lastingHolder
		if o.holder == "" {
			lasting = lastingWaiter
		}
		all = all && now.Sub(s[o.holder]) >= lasting
	}
	return all
}
