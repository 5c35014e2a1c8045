package quorum

import "slices"

// placement says which of the listed servers a roster names. A member says so
// itself, but a server that has lost its data has to be recognised.
//
// This keeps G1 through a Recover: only a majority of the named servers may
// recover a group, and any two such majorities share a server. It also keeps
// G2, since a server that is not named never gets a seat.
type placement struct {
	roster Roster
	// seats has the seat of each listed server, or NoSeat.
	seats []int
	// named is the servers that have a seat, and surplus those that are known to
	// have none. Of any other the evidence is too little.
	named, surplus Set
	// doubtful is those of the named that may be servers which a resize removed.
	// They may rejoin, which is safe for any server, but do not count for a Recover.
	doubtful Set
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
	assign(func(i int) int {
		address := memory.Addresses[i]
		return slices.IndexFunc(roster.Seats, func(o Occupant) bool { return o.Address == address && address != 0 })
	})
	assign(func(i int) int {
		if free == 0 || !masters[i].Told.names(roster) {
			return NoSeat
		}
		return free.First()
	})
	for i := range (listed &^ p.named).Each() {
		retired := slices.Contains(roster.Retired, memory.Addresses[i])
		if free == 0 || retired || masters[i].Seating.leftOutOf(roster) || memory.LastSeating[i].leftOutOf(roster) {
			p.surplus |= Only(i)
		}
	}
	// If the list has just one unknown server for each free seat, they stand for those.
	if unknown := listed &^ p.named &^ p.surplus; unknown.Len() == free.Len() {
		assign(func(int) int { return free.First() })
		// But this may be a list from before a resize, spelled otherwise than the retired addresses were.
		if roster.Moved {
			p.doubtful = unknown
		}
	}
	return p
}

// sure is the named servers of which there is no doubt. Only those count for a Recover.
func (p placement) sure() Set { return p.named &^ p.doubtful }

func (p placement) hasMajorityAmong(masters Set) bool {
	return len(p.roster.Seats) <= len(p.seats) && p.roster.size().IsMajority(p.named&masters)
}

// knowsAny reports whether the roster spells an address as the client does.
func (r Roster) knowsAny(addresses []uint32) bool {
	return slices.ContainsFunc(r.Seats, func(o Occupant) bool { return o.Address != 0 && slices.Contains(addresses, o.Address) })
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
