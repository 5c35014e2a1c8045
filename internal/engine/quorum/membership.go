package quorum

import (
	"cmp"
	"slices"
)

// Membership is the group, as far as some replies and a client's memory show.
type Membership struct {
	// Config is the size by which votes are counted.
	Config Config
	// Past has no roster if the group is new, or if nothing shows more of it than that it has existed.
	Past
	// Voters are the members whose votes count, and Sealed those that have stopped for a resize.
	Voters, Sealed Set
	// Caretakers are marked masters that wait for a Rejoin or a Recover. They grant no new
	// lock, but they do renew and restore old ones. If they are a majority, no rival can
	// win, so a renewal that a majority of them accepts keeps its lease valid.
	Caretakers Set
	// Strangers belong to another group.
	Strangers Set
	// Contenders are the groups that the list could be meant for. Tied says that those are several, so that
	// no master votes. Past is then the one with the latest epoch, on which only a forced recovery acts.
	Contenders []Past
	Tied       bool
	// Outgrown says that a live master shows the group to have more seats than the list has servers.
	Outgrown bool

	// unsealed are members that missed the seal of a resize that is chosen.
	unsealed Set
	// present places the servers in Roster, and next in the roster of Next.
	present, next placement
}

// Assess works out the group from what the masters show and the client
// remembers. No decision about membership rests on anything else: not on the
// order of the list, and not on how many servers agree.
func Assess(masters []Presence, memory *Memory) Membership {
	m := Membership{Config: Of(len(masters))}
	m.Contenders = contenders(masters, memory)
	if m.Tied = len(m.Contenders) > 1; len(m.Contenders) > 0 {
		m.Past = slices.MaxFunc(m.Contenders, func(a, b Past) int { return cmp.Compare(a.Roster.Epoch, b.Roster.Epoch) }).countAcceptances(masters)
	}
	roster := m.Roster
	if !roster.exists() {
		roster.Seats = make([]Occupant, sizeWithoutRoster(masters, memory))
	}
	m.Config.Seats, m.present = len(roster.Seats), place(roster, masters, memory)
	if m.Next != nil {
		m.next = place(m.Next.Roster, masters, memory)
	}
	for i, p := range masters {
		switch theirs := p.evidence().Roster; {
		case theirs.exists() && !theirs.sameGroup(roster) && !p.awaitedBy(roster):
			m.Strangers |= Only(i)
		case m.Tied || !p.admitted():
		case !roster.exists():
			// With the membership check off, every master shows as a member that has no stay.
			if p.Nonce == "" {
				m.Voters |= Only(i)
			}
		case !p.SeatingIsCurrent() || !p.Seating.occupies(roster):
			// Its seat has a later occupant, or its epoch is over. A vote counts
			// only in the epoch in which it was cast (G1), even if the next one
			// has a seat for the same master: the copy may have dropped its key.
		case p.Standing == Sealed:
			m.Sealed |= Only(i)
		case m.Chosen:
			m.unsealed |= Only(i)
		default:
			m.Voters |= Only(i)
		}
	}
	m.findCaretakers(masters)
	live := Where(masters, func(p Presence) bool { return p.Standing >= Member && p.Seats > len(masters) })
	m.Outgrown = m.Config.Seats > m.Config.Listed && live&^m.Strangers != 0
	return m
}

// sizeWithoutRoster is all that can be said of a group that has no roster.
func sizeWithoutRoster(masters []Presence, memory *Memory) (seats int) {
	for _, p := range masters {
		seats = max(seats, p.Seats)
	}
	switch {
	case seats > 0:
		return seats
	case memory.Seats > 0:
		return memory.Seats
	default:
		return len(masters)
	}
}

// findCaretakers finds the marked masters whose majority proves that the group
// grants nothing (P1). While a resize may or may not be chosen, none does.
func (m *Membership) findCaretakers(masters []Presence) {
	if m.Tied || (m.Next != nil && !m.Chosen) {
		return
	}
	goal := m.goal()
	waiting := Where(masters, func(p Presence) bool { return p.Standing == Marked && p.Seats > 0 && !p.awaitedBy(goal.roster) })
	caretakers := waiting & goal.sure() &^ m.Strangers
	if !m.Chosen {
		m.Caretakers = caretakers
	} else if size := goal.roster.size(); size.IsMajority(caretakers) {
		m.Caretakers, m.Config.Seats = caretakers, size.Seats
	}
}

// goal is the servers that the group is on, or is known to be moving to.
func (m Membership) goal() placement {
	if m.Chosen {
		return m.next
	}
	return m.present
}

// Named is the masters that the group has a seat for.
func (m Membership) Named() Set { return m.goal().named }

// SeatOf is the seat of a master that votes. It is NoSeat with the membership check off.
func (m Membership) SeatOf(master int) int {
	if !m.Roster.exists() {
		return NoSeat
	}
	return m.present.seats[master]
}

// Paused reports whether a resize keeps the group from renewing leases.
func (m Membership) Paused() bool {
	return m.Sealed != 0 && !m.Config.IsMajority(m.Voters) && !m.Config.IsMajority(m.Caretakers)
}
