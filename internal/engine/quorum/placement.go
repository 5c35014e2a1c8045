package quorum

import "slices"

// placement says which of the listed servers a roster names. A member says so
// itself, but a server that has lost its data has to be recognised.
//
// This keeps G1 through a Recover: only a majority of the servers that are surely the roster's
// may recover a group or keep its leases alive, and such a majority meets every other.
type placement struct {
	roster Roster
	// seats has the seat of each listed server, or NoSeat.
	seats []int
	// named is the servers that have a seat, and surplus those that are known to
	// have none. Of any other the evidence is too little.
	named, surplus Set
	// standIns are those of the named whose seat may be another server's, which may be alive. They may
	// rejoin, since that tells the live members, and revokes the other server's votes. They may do no more.
	standIns Set
}

// place recognises servers by the best evidence that there is of each.
func place(roster Roster, masters []Presence, memory *Memory) placement {
	p := placement{roster: roster, seats: slices.Repeat([]int{NoSeat}, len(masters))}
	listed, free := All(len(masters)), All(len(roster.Seats))
	assign := func(seatOf func(master int) int) {
		for i := range (listed &^ p.named &^ p.surplus).Each() {
			if seat := seatOf(i); seat != NoSeat && free.Has(seat) {
				p.seats[i], p.named, free = seat, p.named|Only(i), free&^Only(seat)
			}
		}
	}
	assign(func(i int) int { return roster.seatOf(masters[i].Nonce) })
	assign(func(i int) int { return masters[i].Seating.seatIn(roster) })
	assign(func(i int) int { return memory.LastSeating[i].seatIn(roster) })
	assign(func(i int) int { return roster.seatAt(memory.Addresses[i]) })
	assign(func(i int) int {
		if free == 0 || !masters[i].Told.names(roster) {
			return NoSeat
		}
		return free.First()
	})
	for i := range listed.Each() {
		retired := slices.Contains(roster.Retired, memory.Addresses[i])
		if p.named.Has(i) {
			if masters[i].mayBeStandIn(roster, p.seats[i], memory.Addresses[i], memory.LastSeating[i]) {
				p.standIns |= Only(i)
			}
		} else if free == 0 || retired || masters[i].Seating.leftOutOf(roster) || memory.LastSeating[i].leftOutOf(roster) {
			p.surplus |= Only(i)
		}
	}
	// If the list has just one unknown server for each free seat, they stand in for those. Without a roster there is no other.
	if unknown := listed &^ p.named &^ p.surplus; unknown.Len() == free.Len() {
		assign(func(int) int { return free.First() })
		if roster.exists() {
			p.standIns |= unknown
		}
	}
	return p
}

// mayBeStandIn reports whether a server that has been recognised as that of seat may yet not be its latest.
func (p Presence) mayBeStandIn(roster Roster, seat int, address uint32, remembered Seating) bool {
	replacedSince := func(s Seating) bool {
		now := roster.Seats[seat].Address
		return s.Roster.sameEpoch(roster) && s.Seat == seat && now != s.Roster.Seats[seat].Address && now != address
	}
	// A rejoin writes its roster to the server first, and may have been cut short before any member heard of it.
	onlyPinned := p.Standing == Marked && p.SeatingIsCurrent() && p.Seating.Seat != NoSeat && !p.Told.Named
	return p.Told.Replaced || onlyPinned || (roster.seatOf(p.Nonce) != seat && (replacedSince(p.Seating) || replacedSince(remembered)))
}

// sure is the named servers of which there is no doubt.
func (p placement) sure() Set { return p.named &^ p.standIns }

func (p placement) hasMajorityAmong(masters Set) bool {
	return len(p.roster.Seats) <= len(p.seats) && p.roster.size().IsMajority(p.named&masters)
}

// seatAt returns the seat that is meant for the server at address, or NoSeat.
func (r Roster) seatAt(address uint32) int {
	return slices.IndexFunc(r.Seats, func(o Occupant) bool { return o.Address == address && address != 0 })
}

// seatIn returns the seat of roster that the writer of this seating had, or NoSeat.
func (s Seating) seatIn(roster Roster) int {
	if s.Roster.sameEpoch(roster) && s.Seat >= 0 && s.Seat < len(roster.Seats) {
		return s.Seat
	}
	return roster.seatOf(s.Nonce)
}

// leftOutOf reports whether the seating shows that its server is not one of
// roster's: it became a spare after they were chosen, or was sealed for them.
func (s Seating) leftOutOf(roster Roster) bool {
	leavesOut := func(r Roster) bool {
		return r.exists() && r.Group == roster.Group && r.Epoch >= roster.Since && r.seatOf(s.Nonce) == NoSeat
	}
	return (s.Spare && leavesOut(s.Roster)) || (s.Next != nil && s.Next.Roster.Epoch <= roster.Epoch && leavesOut(s.Next.Roster))
}
