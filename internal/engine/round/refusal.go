package round

import (
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// Refusal is the error of an attempt that a majority answered and did not grant.
type Refusal struct {
	Name      string
	Mode      script.Mode // of the attempt
	Config    quorum.Config
	Obstacles []script.AcquireReply
	Undecided bool // the masters that had not answered might have granted it
	Hasty     bool // it is undecided, and the silent masters might have answered within a longer grace
}

func (a *Attempt) refusal(verdict quorum.Verdict) *Refusal {
	a.mu.Lock()
	defer a.mu.Unlock()
	return &Refusal{
		Name: a.name, Mode: a.Op.Claim.Mode, Config: a.electorate.Config, Obstacles: slices.Clone(a.obstacles),
		Undecided: verdict == quorum.Doubtful || a.decision.Rounds() > 1,
		Hasty:     verdict == quorum.Doubtful && !a.group.Lanes.Stalled(a.electorate.All()&^a.answered, MaxGrace),
	}
}

func (r *Refusal) Unwrap() error { return ErrHeld }

func (r *Refusal) Error() string {
	value, copies := r.commonest()
	holder, ours := script.ParseHolder(value)
	switch {
	case copies > 0 && r.Mode.Limit() > 1:
		return fmt.Sprintf("%v: all %d slots of %q are taken", ErrHeld, r.Mode.Limit(), r.Name)
	case r.Mode == script.Reader && (value == script.Shared || copies == 0):
		return fmt.Sprintf("%v: a writer is waiting for %q, and readers who come after it wait too", ErrHeld, r.Name)
	case ours:
		return fmt.Sprintf("%v: %q is held by process %d on %q", ErrHeld, r.Name, holder.PID, holder.Host)
	case value == script.Shared:
		return fmt.Sprintf("%v: %q is held by readers", ErrHeld, r.Name)
	case value == script.Blocked:
		return fmt.Sprintf("%v: %q is blocked until the leases that a repair found run out", ErrHeld, r.Name)
	case copies == 0:
		return fmt.Sprintf("%v: others are ahead in line for %q", ErrHeld, r.Name)
	default:
		return fmt.Sprintf("%v: %q is held by a client of another library", ErrHeld, r.Name)
	}
}

// commonest returns the holder that most masters named.
func (r *Refusal) commonest() (holder string, copies int) {
	for _, candidate := range r.Obstacles {
		count := quorum.Where(r.Obstacles, func(other script.AcquireReply) bool { return other.Holder == candidate.Holder }).Len()
		if candidate.Holder != "" && count > copies {
			holder, copies = candidate.Holder, count
		}
	}
	return holder, copies
}

// Certain reports whether a majority named one holder.
func (r *Refusal) Certain() bool {
	_, copies := r.commonest()
	return copies >= r.Config.Majority()
}

// Ticket is a place behind all who wait.
func (r *Refusal) Ticket() (ticket int64) {
	for _, o := range r.Obstacles {
		ticket = max(ticket, o.Ticket)
	}
	return ticket
}

// Soonest is how long until the first obstacle ends by itself, at most limit.
func (r *Refusal) Soonest(limit time.Duration) time.Duration {
	for _, o := range r.Obstacles {
		if o.Left >= 0 {
			limit = min(limit, o.Left+time.Millisecond)
		}
	}
	return limit
}
