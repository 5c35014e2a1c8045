package quorum

// declare is ForceRecover. It names the servers that answer as the group, in a
// roster of a higher epoch, and marks them. An ordinary Recover does the rest,
// and any client can finish that.
//
// This is the one step that is not safe by itself. If the servers that it leaves
// out are a majority and still serve some client, there are two groups. The
// operator vouches that they do not.
func (p planner) declare() (Plan, bool) {
	if !p.force || !p.Used() || p.showsOtherFormat() || p.Config.IsMajority(p.Voters) {
		return Plan{}, false
	}
	epoch := p.nextEpoch(p.clock)
	servers, occupants, lineup := p.lastResort(epoch)
	if !Of(len(occupants)).IsMajority(servers) {
		return Plan{}, false
	}
	// They have had no copy, so they must not pass for occupants that only await their admission.
	for i := range occupants {
		occupants[i].Generation = 1
	}
	plan := Plan{Case: Mark, Past: Past{Roster: newRoster(p.Roster.Group, epoch, occupants, lineup)}, Seats: len(occupants)}
	for i := range servers.Each() {
		plan.Marks = append(plan.Marks, Marking{Master: i, Demote: p.Statuses[i].Standing != Marked, Tell: true, Named: true})
	}
	return plan, true
}

// lastResort picks the servers for a forced recovery. It stays as near to the
// latest roster as the servers that answer allow.
func (p planner) lastResort(epoch int64) (servers Set, occupants []Occupant, lineup Lineup) {
	known := []placement{p.present}
	if p.Next != nil {
		known = append(known, p.next)
	}
	if latest := known[len(known)-1]; p.answers(latest) {
		servers = latest.named & p.Usable()
		return servers, p.occupants(latest, servers), latest.roster.Lineup
	}
	if p.answers(p.present) {
		// The new masters of a resize are gone, so the roster that it sealed is opened again.
		servers = p.present.named & p.Usable()
		return servers, p.occupants(p.present, servers), p.lineupAfter(epoch, p.present.named, known...)
	}
	// Spares take the seats of the servers that are gone.
	seats := min(len(p.goal().roster.Seats), p.Config.Listed)
	chosen := p.Config.All() &^ p.Strangers
	for _, dispensable := range []Set{^p.Usable() &^ p.goal().named, ^p.Usable(), ^p.goal().named} {
		for i := range (chosen & dispensable).Each() {
			if chosen.Len() > seats {
				chosen &^= Only(i)
			}
		}
	}
	return chosen & p.Usable(), p.occupantsOf(chosen), p.lineupAfter(epoch, chosen, known...)
}

// mayShrink reports whether a forced recovery may make a short list the whole
// group. One that is merely mistyped must not take a live group apart, so the
// list must have no member of it, or be as long as it was before its last resize.
func (p planner) mayShrink() bool {
	return p.With(Member)&^p.Strangers == 0 || p.goal().roster.Before == p.Config.Listed
}
