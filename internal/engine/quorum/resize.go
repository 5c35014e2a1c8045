package quorum

import "slices"

// A resize is one decree of Paxos among the members, whose value is the next
// roster. Accepting it seals a member, so once it is chosen the old epoch grants
// nothing more, and the sealed members have all that it ever granted.

// Propose plans the agreement that masters are to be the next members. If the
// members have accepted another proposal, it plans that one.
func (s Survey) Propose(masters Set, clock int64) Plan {
	proposal := Proposal{Roster: newRoster(s.Roster.Group, s.nextEpoch(clock), masters.Len(), s.occupants(masters)), Listed: s.Config.Listed}
	if accepted, _ := s.accepted(); accepted != nil {
		proposal = *accepted
	}
	return s.agree(proposal)
}

func (s Survey) agree(proposal Proposal) Plan {
	members := s.Voters | s.Sealed
	proposal.Ballot = 0
	for i := range members.Each() {
		proposal.Ballot = max(proposal.Ballot, s.Statuses[i].Seating.Promised+1)
	}
	// A promise that is written by compare-and-set also confirms what the survey read.
	plan := Plan{Case: Resize, Seats: s.Config.Seats}
	for i := range members.Each() {
		status := s.Statuses[i]
		seating := Seating{Nonce: status.Nonce, Seat: s.SeatOf(status.Presence), Roster: s.Roster, Promised: proposal.Ballot, Next: status.Seating.Next}
		plan.Announcements = append(plan.Announcements, Change{Master: i, Standing: status.Standing, Seating: seating})
		seating.Next = &proposal
		plan.Admissions = append(plan.Admissions, Change{Master: i, Standing: Sealed, Seating: seating})
	}
	return plan
}

// accepted returns the proposal with the highest ballot, and the members that have accepted it.
func (s Survey) accepted() (latest *Proposal, by Set) {
	for i := range s.Sealed.Each() {
		next := s.Statuses[i].Seating.Next
		if next != nil && (latest == nil || next.Ballot > latest.Ballot) {
			latest, by = next, 0
		}
		if next != nil && next.Ballot == latest.Ballot {
			by |= Only(i)
		}
	}
	return latest, by
}

func (p planner) resize() (Plan, bool) {
	proposal, by := p.accepted()
	if proposal == nil || !p.Config.IsMajority(p.Voters|p.Sealed) {
		return Plan{}, false
	}
	if !p.Config.IsMajority(by) || p.Voters != 0 {
		return p.agree(*proposal), true
	}
	next, config := proposal.Roster, Of(len(proposal.Roster.Seats))
	present := p.where(func(s Status) bool { return next.firstSeatOf(s.Nonce) != NoSeat })
	silent := p.Config.All() &^ p.Answered()
	switch {
	case config.IsMajority(present) && p.Config.Listed >= config.Seats:
	case !config.IsMajority(present|silent) && p.Config.Listed >= proposal.Listed:
		if p.where(Status.Outsider) == 0 {
			// Most new members were lost, and made spares again, before the seal.
			return p.begin(Plan{Case: Recover, Seats: p.Config.Seats}, p.Roster.Group, p.Sealed), true
		}
		// They may have granted locks before they lost their data.
		return p.restart(max(1, p.steady.Len())), true
	default:
		return Plan{Case: Stuck}, true
	}
	// A seat whose master gets no copy begins vacant, so that the master must rejoin.
	for seat, occupant := range next.Seats {
		if !slices.ContainsFunc(p.Statuses, func(s Status) bool { return s.Nonce == occupant.Nonce }) {
			next = next.with(seat, Occupant{Address: occupant.Address})
		}
	}
	return Plan{Case: Resize, Sources: p.Sealed, Targets: present, Admissions: p.admit(present, next), Seats: config.Seats}, true
}
