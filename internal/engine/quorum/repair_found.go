package quorum

import "time"

// FoundingWait is how long blank masters wait before they become a new group. A live
// holder notices within a heartbeat that they are blank, and tells them that they have a past.
const FoundingWait = 3 * time.Second

// found starts a new group on a majority of blank masters.
//
// It grants after a short wait, which is safe only where no group has been. It keeps G3 by asking that
// no master shows a past, the client remembers none, and no master refuses to say. A new server and one
// that has lost everything look alike, so it keeps P1 by that wait, in which any client that remembers the group
// turns the founding into a Recover. A group whose every trace is erased or silent passes for none,
// unless the user has said with WithExistingGroup that there is one.
func (p planner) found() (Plan, bool) {
	refused := p.where(func(s Status) bool { return s.Refused })
	if p.Used() || !p.Config.IsMajority(p.Marked()) || (refused != 0 && !p.force) {
		return Plan{}, false
	}
	// The masters that have waited speak for the rest, since a holder has to reach one of every majority.
	if _, left := p.ripe(p.Marked(), p.memory.FoundingWait, p.Config.Majority()); left > 0 && p.memory.FoundingWait > 0 {
		return Plan{Case: Found, Wait: left}, true
	}
	return p.begin(Plan{Case: Found, Targets: p.Marked()}, p.present, 0), true
}

// begin admits the plan's targets and the survivors to a new epoch, in the seats of on.
//
// A rival may choose other targets, so every master that was counted is pinned
// first. Any two majorities share one, on which the later pin stops the earlier plan.
func (p planner) begin(plan Plan, on placement, survivors Set) Plan {
	members, epoch, lineup := plan.Targets|survivors, p.nextEpoch(p.clock), on.roster.Lineup
	if !on.roster.exists() {
		lineup.Since = epoch
	}
	roster := newRoster(on.roster.Group, epoch, p.occupants(on, members), lineup)
	plan.Pins, plan.Admissions = p.unseat(p.Marked(), Marked, roster), p.admit(members, roster)
	// The counters may be gone for good, so all begin again at this client's clock, in
	// microseconds. That keeps P5: they began at an earlier clock, and no counter rises a
	// million times a second. A clock that is behind can repeat tokens above the peak.
	plan.Floor = max(p.clock, p.Peak()-p.Lead())
	return plan
}
