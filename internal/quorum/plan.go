package quorum

import (
	"slices"
	"time"
)

// MaxRecoverWait caps how long a group that lost its majority waits for
// forgotten leases to run out.
const MaxRecoverWait = time.Minute

// Status is what one master says of its membership.
type Status struct {
	Err     error         // the master did not answer, or cannot be used
	Member  bool          // it may vote
	Past    bool          // it is a member, or shows that it once was
	Nonce   string        // of its mark, or of the mark it was admitted by; empty if it needs one
	MarkAge time.Duration // of a non-member's mark
	Cohort  []string      // the nonces that were founded or recovered together with it
	Floor   int64         // under all its counters
	MaxTTL  time.Duration // the longest lease that it knows of
}

// Outsider reports whether the master answered and may not vote.
func (s Status) Outsider() bool { return s.Err == nil && !s.Member }

// Case names a way to repair.
type Case uint8

const (
	// Whole means that every master that answered is a member.
	Whole Case = iota
	// Adopt finishes a Found or Recover that another client began.
	Adopt
	// Rejoin copies from the members to masters that lost their data.
	Rejoin
	// Found starts a new group.
	Found
	// Recover restarts a group whose majority lost its data.
	Recover
	// Stuck means that too few masters answer for any repair to be safe.
	Stuck
)

// Plan is the next step of a repair.
type Plan struct {
	Case    Case
	Targets Set           // to admit now
	Sources Set           // to copy from
	Wait    time.Duration // until there are targets, when there are none
}

// Choose plans a repair from two surveys, the second begun after the first
// ended. A master with one nonce in both was out of the group for all the time
// between, so a majority of such masters was out at one moment: a single
// survey, read master by master, cannot show that. With force, a group that
// would be Stuck is recovered from whatever answers.
func Choose(first, second []Status, force bool) Plan {
	n := len(second)
	var members, outsiders, steady Set
	// A survivor that misses one survey must not turn a Recover into a Found, or shorten its wait.
	seen := slices.Concat(first, second)
	past := slices.ContainsFunc(seen, func(s Status) bool { return s.Past })
	for i, s := range second {
		switch {
		case s.Outsider():
			outsiders |= Only(i)
			if s.Nonce != "" && first[i].Outsider() && first[i].Nonce == s.Nonce {
				steady |= Only(i)
			}
		case s.Err == nil:
			members |= Only(i)
		}
	}
	switch adopted := listed(second, members, outsiders); {
	case outsiders == 0:
		return Plan{Case: Whole}
	case adopted != 0:
		return Plan{Case: Adopt, Targets: adopted}
	case members.Len() >= Blocking(n):
		// After this wait, every round that counted the forgotten vote has ended.
		return ripen(Plan{Case: Rejoin, Sources: members}, second, steady, RoundLimit, 1)
	case steady.Len() >= Size(n) && !past:
		return Plan{Case: Found, Targets: steady}
	case steady.Len() >= Size(n):
		return ripen(Plan{Case: Recover, Sources: members | steady}, second, steady, recoverWait(seen), Size(n))
	case force && steady != 0 && (members|steady).Len() >= Size(n):
		return ripen(Plan{Case: Recover, Sources: members | steady}, second, steady, recoverWait(seen), steady.Len())
	default:
		return Plan{Case: Stuck}
	}
}

// listed returns the outsiders whose nonce is in the cohort of a member.
func listed(statuses []Status, members, outsiders Set) (found Set) {
	for outsider := range outsiders.Each() {
		for member := range members.Each() {
			if slices.Contains(statuses[member].Cohort, statuses[outsider].Nonce) {
				found |= Only(outsider)
			}
		}
	}
	return found
}

// ripen targets the marked masters that have waited long enough, provided that
// there are at least need of them.
func ripen(plan Plan, statuses []Status, marked Set, wait time.Duration, need int) Plan {
	wait += Drift(wait)
	var ripe Set
	var left []time.Duration
	for i := range marked.Each() {
		left = append(left, wait-statuses[i].MarkAge)
		if statuses[i].MarkAge >= wait {
			ripe |= Only(i)
		}
	}
	switch {
	case ripe.Len() >= need:
		plan.Targets = ripe
	case len(left) >= need:
		slices.Sort(left)
		plan.Wait = left[need-1]
	default:
		plan.Wait = wait
	}
	return plan
}

func recoverWait(statuses []Status) time.Duration {
	wait := RoundLimit
	for _, s := range statuses {
		wait = max(wait, s.MaxTTL)
	}
	return min(wait, MaxRecoverWait)
}
