package quorum

// A resize is one decree of Paxos among the members, whose value is the next
// roster. Accepting it seals a member. So once it is chosen the old epoch grants
// nothing more, and any set of sealed members that meets every majority has all
// that it ever granted. That keeps P1 and P2 across the copy (G2).

// Propose plans the agreement that masters are to be the next members. If the
// members have accepted another proposal, it plans that one.
func (s Survey) Propose(masters Set, clock int64) Plan {
	epoch := s.nextEpoch(clock)
	roster := newRoster(s.Roster.Group, epoch, s.occupantsOf(masters), s.lineupAfter(epoch, masters, s.present))
	return s.ballot(Proposal{Roster: roster})
}

// ballot plans both phases of Paxos: the promises are its announcements, and the acceptances its admissions.
func (s Survey) ballot(proposal Proposal) Plan {
	members := s.Voters | s.Sealed
	var highestAccepted, ballot int64
	for i := range members.Each() {
		seating := s.Statuses[i].Seating
		if next := seating.Next; next != nil && next.Ballot > highestAccepted {
			proposal, highestAccepted = *next, next.Ballot
		}
		ballot = max(ballot, seating.Promised+1)
	}
	proposal.Ballot = ballot
	// A promise that is written by compare-and-set also confirms what the survey read.
	plan := Plan{Case: Resize}
	for i := range members.Each() {
		seating := s.Statuses[i].Seating
		seating.Roster, seating.Promised = s.Roster, ballot
		plan.Announcements = append(plan.Announcements, Change{Master: i, Standing: s.Statuses[i].Standing, Seating: seating})
		seating.Next = &proposal
		plan.Admissions = append(plan.Admissions, Change{Master: i, Standing: Sealed, Seating: seating})
	}
	return plan
}

// agree carries on an agreement that some member has accepted, if its new masters are there to take over.
func (p planner) agree() (Plan, bool) {
	if p.Sealed == 0 || p.Chosen || !p.Config.IsMajority(p.Voters|p.Sealed) || !p.answers(p.next) {
		return Plan{}, false
	}
	return p.ballot(*p.Next), true
}

// seal seals the members that missed a resize which is chosen, if the copy needs them.
// It decides nothing, since no other resize can be chosen any more.
func (p planner) seal() (Plan, bool) {
	size := p.Roster.size()
	if !p.Chosen || size.Blocks(p.Sealed) || !size.Blocks(p.Sealed|p.unsealed) {
		return Plan{}, false
	}
	plan := Plan{Case: Resize}
	for i := range p.unsealed.Each() {
		seating := p.Statuses[i].Seating
		seating.Next = p.Next
		plan.Admissions = append(plan.Admissions, Change{Master: i, Standing: Sealed, Seating: seating})
	}
	return plan, true
}

// finish copies from the sealed members to the new ones, and admits those. It needs no
// wait, since the sealed members have forgotten no vote, and the new ones have cast none in this epoch.
func (p planner) finish() (Plan, bool) {
	if !p.Chosen {
		return Plan{}, false
	}
	next := p.Next.Roster
	present := p.awaitedBy(next)
	if !p.Roster.size().Blocks(p.Sealed) || !next.size().IsMajority(present) || p.listIsShort() {
		return Plan{}, false
	}
	// A seat whose master gets no copy begins vacant, so that the master must rejoin.
	for seat, occupant := range next.Seats {
		if p.where(func(s Status) bool { return s.Nonce == occupant.Nonce })&present == 0 {
			next = next.with(seat, Occupant{Address: occupant.Address})
		}
	}
	plan := Plan{Case: Resize, Sources: p.Sealed, Targets: present, Admissions: p.admit(present, next)}
	// These change nothing but the floor, which a newcomer needs whichever client admits it.
	for i := range (present & p.Spares()).Each() {
		plan.Pins = append(plan.Pins, Change{Master: i, Standing: Spare, Seating: p.Statuses[i].Seating})
	}
	return plan, true
}

// answers reports whether a majority of the servers that a roster names can be used.
func (p planner) answers(on placement) bool {
	return on.hasMajorityAmong(p.Usable())
}

// resizeCanBeDropped reports whether a resize that cannot be finished is also
// not chosen, because members that meet every majority have not accepted it. The
// sealed ones then rejoin, and that rejoin's announcement changes the members' seatings,
// so an acceptance that is still on its way fails its compare-and-set.
func (p planner) resizeCanBeDropped() bool {
	return p.Config.Blocks(p.Voters) && !p.Next.Roster.size().IsMajority(p.awaitedBy(p.Next.Roster))
}

// resizeIsLost reports whether a resize can never be finished by a copy, since
// too many of its old or new masters have lost their data, and its new masters
// are there to be recovered.
func (p planner) resizeIsLost() bool {
	next := p.Next.Roster
	oldLost := p.Roster.size().IsMajority(p.Marked() & p.present.named)
	newLost := next.size().Blocks(p.next.named & p.Usable() &^ p.awaitedBy(next) &^ p.With(Unmarked))
	return (oldLost || (p.Chosen && newLost)) && p.answers(p.next)
}
