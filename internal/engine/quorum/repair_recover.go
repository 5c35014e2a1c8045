package quorum

import "time"

// DefaultRecoveryWait caps how long a group that lost its majority waits for
// forgotten leases to run out, unless the client has a cap of its own.
const DefaultRecoveryWait = time.Minute

// SilenceLimit is how long a holder keeps its lock while no majority confirms its
// stay, whatever its lease. That is why a Recover need wait no longer (P1).
func SilenceLimit(recoveryWait time.Duration) time.Duration {
	return max(DefaultRecoveryWait, recoveryWait)
}

const (
	// ConnectionLifetime is how long after it was dialled a connection's replies count, while
	// its master lacks a replica. The address then says who is the primary, which the old one cannot know.
	ConnectionLifetime = 2 * time.Second
	// OldPrimaryLifetime is how long after a promotion the old primary's replies may still count. It takes a replica that has
	// fallen silent for missing within 4 s, and a client asks it about that within a heartbeat. That outlasts ConnectionLifetime.
	OldPrimaryLifetime = 5 * time.Second
)

// recover restarts a group whose majority has lost its data, with the same id, size and servers.
//
// It keeps P1 by waiting. From the moment that a majority of the servers that
// are surely the roster's is marked, the group can grant nothing, so after the longest
// lease every lock that it has forgotten is over. A holder that is still at work
// has put its key back on that majority meanwhile, and the copy keeps it.
// Tokens go on from the floor that begin in repair_found.go takes from the clock (P5).
//
// If a resize was under way, either roster may have been granting. The group is
// then recovered on the new servers, once a majority of those has waited too.
// The old ones are left out only if the resize is known to be chosen.
func (p planner) recover() (Plan, bool) {
	on, out := p.present, []placement{p.present}
	switch {
	case !p.Used() || p.showsOtherFormat() || p.listIsShort():
		return Plan{}, false
	case p.Next == nil:
	case !p.resizeIsLost():
		return Plan{}, false
	case p.Chosen:
		on, out = p.next, []placement{p.next}
	default:
		on, out = p.next, []placement{p.present, p.next}
	}
	plan := Plan{Case: Recover, Sources: (p.present.named | on.named) & p.Usable()}
	// A spare's locks are older than any that the voters had, but its job records may be all that is left.
	plan.Archives = p.Usable() &^ plan.Sources
	wait := p.recoveryPause()
	for _, stopped := range out {
		size, marked := stopped.roster.size(), p.Marked()&stopped.sure()
		if !size.IsMajority(marked) {
			return Plan{}, false
		}
		ripe, left := p.ripe(marked, wait, size.Majority())
		plan.Targets, plan.Wait = ripe, max(plan.Wait, left)
	}
	if plan.Wait > 0 {
		return Plan{Case: Recover, Wait: plan.Wait}, true
	}
	return p.begin(plan, on, p.Voters&on.named), true
}

// recoveryPause is how long the marked masters of a Recover wait. It never goes below
// VoteLifetime, so no forgotten vote can still be counted (P2).
func (s Survey) recoveryPause() time.Duration {
	pause := min(s.LongestLease(), SilenceLimit(s.memory.RecoveryWait))
	if s.where(func(status Status) bool { return status.Promoted })&s.goal().named != 0 {
		// The old primaries go on granting for a moment, and may be a majority that nobody tells otherwise.
		pause += OldPrimaryLifetime
	}
	if s.memory.RecoveryWait < DefaultRecoveryWait {
		// This gives P1 up for a holder that is not back in time.
		pause = min(pause, s.memory.RecoveryWait)
	}
	return max(VoteLifetime, pause)
}

func (s Survey) showsOtherFormat() bool {
	return s.where(func(status Status) bool { return status.Foreign }) != 0
}
