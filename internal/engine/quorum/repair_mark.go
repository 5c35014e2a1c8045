package quorum

import (
	"slices"
	"time"
)

// flushGrace is how long a flush of every master may take. Until then a flushed
// master is not told of the past, which would turn the Found into a Recover.
const flushGrace = time.Second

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
	// Named tells it that it is surely one of that group's servers.
	Named bool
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
		tell := used && (!p.memory.flushed(i, s) || (s.Standing == Marked && s.MarkAge >= flushGrace))
		sure := p.Roster.exists() && p.goal().sure().Has(i)
		untold := s.Seats == 0 || s.MaxTTL < p.memory.MaxTTL || (p.Roster.exists() && !s.Told.covers(p.Past)) || (sure && !s.Told.Named)
		switch {
		case p.Strangers.Has(i):
			if p.force || (p.Config.Blocks(p.Voters) && p.wasOurs(i)) || p.bothHaveStopped(i) {
				plan.Marks = append(plan.Marks, Marking{Master: i, Demote: true, Forget: true, Tell: true})
			}
		case demoted.Has(i):
			// A live master whose seat has a later occupant has a rival that this list does not reach.
			contested := s.Standing == Member && s.hasSeat() && s.Seating.Roster.sameEpoch(p.Roster) && p.Next == nil
			plan.Marks = append(plan.Marks, Marking{Master: i, Demote: true, Contested: contested, Tell: true, Named: sure})
		case s.Standing == Unmarked, s.Standing == Marked && tell && untold:
			plan.Marks = append(plan.Marks, Marking{Master: i, Tell: tell, Named: sure})
		case s.Standing == Marked && s.MarkAge < 0:
			// The master's clock was set back, and its wait begins again.
			plan.Marks = append(plan.Marks, Marking{Master: i, Tell: tell, Named: sure})
		}
	}
	return plan, len(plan.Marks) > 0
}

// needNewStay returns the masters that have lost no data, and yet must be marked to get a seat.
func (p planner) needNewStay() Set {
	inStay := p.Usable() &^ p.where(Status.Outsider)
	switch {
	case !p.Roster.exists() || p.Tied || p.listIsShort():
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

// wasOurs tells what is left of an earlier group on these addresses from a
// mistyped address that leads to another group's master.
// Where the addresses do not say, it takes a server with no vote whose group is older.
func (s Survey) wasOurs(master int) bool {
	status := s.Statuses[master]
	roster := status.evidence().Roster
	leftOver := status.Outsider() && roster.Epoch < s.Roster.Epoch && s.present.named.Has(master) && !s.Roster.knowsAny(s.memory.Addresses)
	return len(roster.Seats) == s.Config.Seats && (s.Config.IsMajority(s.listedSeats(roster)) || leftOver)
}

// listedSeats is the seats of roster whose addresses are in the client's list.
func (s Survey) listedSeats(roster Roster) Set {
	return Where(roster.Seats, func(o Occupant) bool { return o.Address != 0 && slices.Contains(s.memory.Addresses, o.Address) })
}

// bothHaveStopped reports whether a stranger's group and ours were on the same
// servers one after the other, and every server has since lost its vote. Neither
// group grants, and the Recover that follows waits for the longest lease of both.
func (s Survey) bothHaveStopped(master int) bool {
	theirs := s.Statuses[master].evidence()
	sameServers := func(past Past) bool {
		return past.Next == nil && len(past.Roster.Seats) == s.Config.Listed && s.listedSeats(past.Roster) == s.Config.All()
	}
	return s.Answered()&s.where(Status.Outsider) == s.Config.All() && sameServers(theirs) && sameServers(s.Past)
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
		s.Told, s.Seats, s.MaxTTL = Telling{Past: plan.Past, Named: mark.Named}, plan.Seats, survey.LongestLease()
	}
	return s
}
