package quorum

import "time"

// Standing is what a master takes itself to be.
type Standing uint8

const (
	// Unheard is a master that has not answered.
	Unheard Standing = iota
	// Unmarked is blank, or has restarted since its state was written.
	Unmarked
	// Marked waits to be admitted.
	Marked
	// Member has been admitted.
	Member
	// Sealed is a member that has stopped voting for a resize.
	Sealed
	// Spare is known to the group, and has no seat.
	Spare
)

// Presence is what a master shows of itself in every reply.
type Presence struct {
	Standing Standing
	Run      string        // changes when the server restarts; empty if it cannot show that
	Nonce    string        // names its stay in the group, from the mark on
	Seats    int           // of the group that it was ever in; 0 if it shows no past
	MaxTTL   time.Duration // the longest lease that it knows of
	Seating  Seating       // may be left from an earlier stay
}

// Seated reports whether the seating belongs to this stay.
func (p Presence) Seated() bool { return p.Nonce != "" && p.Seating.Nonce == p.Nonce }

// witness reports whether its roster is in force. That of a marked master is only a plan.
func (p Presence) witness() bool { return p.Standing >= Member && p.Seated() }

// Membership is who may vote, as far as some replies show.
type Membership struct {
	Config Config
	Roster Roster // has no seats while no member has one
	Voters Set
	Sealed Set

	Unseated  Set // admitted by an earlier release; they vote if the list has their group's length
	Replaced  Set // take themselves for members, but another has their seat or their epoch is over
	Strangers Set // belong to another group
}

// Assess works out the membership. A client passes the roster that it knew, so
// that what one reply has shown counts against all later ones. It stays with an
// established group until another shows a majority.
func Assess(masters []Presence, known Roster, established bool) Membership {
	roster, tied := leadingRoster(masters, known, established)
	m := Membership{Config: Of(len(masters)), Roster: roster}
	if len(roster.Seats) > 0 {
		m.Config.Seats = len(roster.Seats)
	}
	for i, p := range masters {
		switch {
		case p.witness() && (p.Seating.Roster.Group != roster.Group || tied && m.Config.Listed > m.Config.Seats):
			m.Strangers |= Only(i)
		case p.Standing != Member && p.Standing != Sealed:
		case !p.Seated():
			m.Unseated |= Only(i)
			if p.Standing == Member && p.Seats == m.Config.Listed && p.Seats == m.Config.Seats {
				m.Voters |= Only(i)
			}
		case m.SeatOf(p) == NoSeat:
			m.Replaced |= Only(i)
		case p.Standing == Sealed:
			m.Sealed |= Only(i)
		default:
			m.Voters |= Only(i)
		}
	}
	return m
}

// SeatOf is the seat that the roster gives a master, or NoSeat.
func (m Membership) SeatOf(p Presence) int {
	if !p.witness() || !p.Seating.Roster.sameEpoch(m.Roster) {
		return m.Roster.firstSeatOf(p.Nonce)
	}
	if seat := p.Seating.Seat; seat >= 0 && seat < len(m.Roster.Seats) && m.Roster.Seats[seat].Nonce == p.Nonce {
		return seat
	}
	return NoSeat
}

// leadingRoster merges the rosters of the group that most masters belong to,
// and reports whether another group has as many.
func leadingRoster(masters []Presence, known Roster, established bool) (leader Roster, tied bool) {
	following := func(roster Roster) Set {
		return Where(masters, func(p Presence) bool { return p.witness() && p.Seating.Roster.Group == roster.Group })
	}
	leader = known
	for _, p := range masters {
		rival := p.Seating.Roster
		if !p.witness() || rival.Group == leader.Group || established && !Of(len(rival.Seats)).IsMajority(following(rival)) {
			continue
		}
		if lead := following(rival).Len() - following(leader).Len(); lead >= 0 {
			if tied = lead == 0; !tied {
				leader = rival
			}
		}
	}
	for i := range following(leader).Each() {
		leader = leader.merge(masters[i].Seating.Roster)
	}
	return leader, tied && !established
}
