package quorum

// seat gives a first roster to a group that only the first version has written to.
//
// Its members have lost nothing, so they need no copy and no wait. It takes as many
// of them as a rejoin would copy from, and the rest rejoin. In a longer list every member must answer,
// or a blank server could not be told from a spare.
func (p planner) seat() (Plan, bool) {
	// With the membership check off, no master shows a nonce.
	members := p.where(func(s Status) bool { return s.Standing == Member && s.Seats == p.Config.Seats && s.Nonce != "" })
	exact := p.Config.Listed == p.Config.Seats
	enough := members.Len() == p.Config.Seats || (exact && p.Config.Blocks(members))
	if p.Roster.exists() || !enough {
		return Plan{}, false
	}
	occupants := p.occupants(p.present, members)
	if !exact {
		occupants = p.occupantsOf(members)
	}
	epoch := p.nextEpoch(p.clock)
	return Plan{Case: Seat, Admissions: p.admit(members, newRoster("", epoch, occupants, Lineup{Since: epoch})), Seats: p.Config.Seats}, true
}

func (s Survey) occupantsOf(masters Set) (occupants []Occupant) {
	for i := range masters.Each() {
		occupants = append(occupants, s.occupant(i))
	}
	return occupants
}
