package quorum

// Marking is what a plan does to one master that it marks.
type Marking struct {
	Master int
	// Demote ends the stay of a master that has one, if it is still as the survey showed it.
	Demote    bool
	Contested bool
	// Forget erases what it knows of another group.
	Forget bool
	// Tell writes the plan's Past to it, for clients that have no memory.
	Tell bool
	// Named and Replaced are told too.
	Named, Replaced bool
}

// Telling is what the marking writes to its master, if it tells.
func (plan Plan) Telling(mark Marking) Telling {
	return Telling{Past: plan.Past, Named: mark.Named, Replaced: mark.Replaced}
}

// mark begins a new stay on each master that needs one.
//
// A mark is always safe: it takes a vote away, and deletes no lock, counter or
// record. It also hands on the client's evidence (G3), so that a group is not
// forgotten when the pin of a repair takes the place of an old seating.
func (p planner) mark() (Plan, bool) {
	plan := Plan{Case: Mark, Past: p.Past, Seats: len(p.goal().roster.Seats)}
	used, demoted := p.Used(), p.needNewStay()
	for i := range p.Answered().Each() {
		s := p.Statuses[i]
		sure := p.Roster.exists() && p.goal().sure().Has(i)
		marking := Marking{Master: i, Tell: used, Named: sure, Replaced: s.Told.Replaced}
		untold := s.Seats == 0 || s.MaxTTL < p.memory.MaxTTL || s.Lead < p.memory.Lead ||
			(p.Roster.exists() && !s.Told.covers(p.Past)) || (sure && !s.Told.Named)
		switch {
		case p.Strangers.Has(i):
			if p.force || p.isLeftOver(i) {
				plan.Marks = append(plan.Marks, Marking{Master: i, Demote: true, Forget: true, Tell: true})
			}
		case demoted.Has(i):
			// A live master whose seat has a later occupant has a rival that this list does not reach.
			contested := !p.Tied && s.Standing == Member && s.hasSeat() && s.Seating.Roster.sameEpoch(p.Roster) && p.Next == nil
			marking.Demote, marking.Contested = true, contested
			// The same holds if a Recover has given its seat to another, where it would have left that vacant for a server that it missed.
			seat := p.present.seats[i]
			marking.Replaced = contested || (!p.Tied && s.Standing == Member && p.Next == nil && p.Roster.Seats[seat].Nonce != "")
			plan.Marks = append(plan.Marks, marking)
		// A mark's age is negative if the master's clock was set back, and its wait then begins again.
		case s.Standing == Unmarked, s.Standing == Marked && ((used && untold) || s.MarkAge < 0):
			plan.Marks = append(plan.Marks, marking)
		}
	}
	return plan, len(plan.Marks) > 0
}

// needNewStay returns the masters that have lost no data, and yet must be marked to get a seat.
func (p planner) needNewStay() Set {
	inStay := p.Usable() &^ p.where(Status.Outsider)
	switch {
	case p.Tied:
		// Only a forced recovery comes here. It stops both groups, so that its Recover waits for the leases of both.
		return inStay
	case !p.Roster.exists() || p.listIsShort():
		return 0
	case p.Next == nil:
		return inStay & p.present.named &^ p.Voters &^ p.awaitedBy(p.Roster)
	case p.resizeIsLost():
		return p.next.named & (inStay | p.awaitedBy(p.Next.Roster))
	case p.resizeCanBeDropped():
		return p.Sealed
	default:
		return 0
	}
}

// isLeftOver reports whether a stranger's group can never have a majority again, since most
// of the servers that it names by address now vote in ours. Any other is not ours to take.
func (s Survey) isLeftOver(master int) bool {
	theirs := s.Statuses[master].evidence().Roster
	taken := s.Voters & Where(s.memory.Addresses, func(address uint32) bool { return theirs.seatAt(address) != NoSeat })
	return theirs.size().Blocks(taken)
}

// marked is the status that a master of survey has after a marking, which gives it nonce if it needs one.
func (plan Plan) marked(mark Marking, survey Survey, nonce string) Status {
	s := survey.Statuses[mark.Master]
	if s.Standing != Marked || mark.Demote {
		s.Standing, s.Nonce, s.MarkAge, s.Contested = Marked, nonce, 0, mark.Contested
	}
	s.MarkAge = max(s.MarkAge, 0)
	if mark.Forget {
		s.Seating = Seating{}
	}
	if mark.Tell {
		s.Told, s.Seats, s.MaxTTL, s.Lead = plan.Telling(mark), plan.Seats, survey.LongestLease(), survey.Lead()
	}
	return s
}
