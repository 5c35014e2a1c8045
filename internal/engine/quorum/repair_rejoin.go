package quorum

import "time"

// ContestedWait slows down clients whose lists differ, which would otherwise
// take a seat from each other's master every few seconds.
const ContestedWait = 15 * time.Second

// rejoin gives a master that has lost its data its seat back, while the group goes on granting.
//
// It keeps P1 and P2 in three parts. The master waits until no vote that it has
// forgotten can be counted any more. Then the new occupant is
// announced to enough members to meet every majority, so that any later round
// learns that the former occupant's vote is revoked (G1). Only then are those
// members copied from. Between them they have every lock that a majority granted
// before, and counters that reach every token that was won.
func (p planner) rejoin() (Plan, bool) {
	// A master is named if placement.go has recognised it as the server of one of the roster's seats.
	waiting := p.Marked() & p.present.named
	if waiting == 0 || !p.Roster.exists() || p.Next != nil || !p.Config.Blocks(p.Voters) {
		return Plan{}, false
	}
	plan := Plan{Case: Rejoin, Sources: p.Voters}
	plan.Targets, plan.Wait = p.ripe(waiting, VoteLifetime, 1)
	if plan.Targets == 0 {
		return plan, true
	}
	roster := p.Roster
	for i := range plan.Targets.Each() {
		seat, successor := p.present.seats[i], p.occupant(i)
		// The roster has it already if another client has pinned it.
		if former := roster.Seats[seat]; former.Nonce != successor.Nonce || former.Generation == 0 {
			successor.Generation = former.Generation + 1
			roster = roster.with(seat, successor)
		}
	}
	var promised int64
	for i := range p.Voters.Each() {
		seating := p.Statuses[i].Seating
		seating.Roster, promised = roster, max(promised, seating.Promised)
		plan.Announcements = append(plan.Announcements, Change{Master: i, Standing: Member, Seating: seating})
	}
	for i := range plan.Targets.Each() {
		seating := Seating{Nonce: p.Statuses[i].Nonce, Seat: p.present.seats[i], Roster: roster, Promised: promised}
		plan.Pins = append(plan.Pins, Change{Master: i, Standing: Marked, Seating: seating})
		plan.Admissions = append(plan.Admissions, Change{Master: i, Standing: Member, Seating: seating})
	}
	return plan, true
}
