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
	// Run changes when the server restarts. It is empty if the server cannot show that.
	Run string
	// Nonce names the master's stay in the group, from its mark on.
	Nonce string
	// Seats is the size of the group that it was ever in, or 0 if it shows no past.
	Seats int
	// MaxTTL is the longest lease that it knows of.
	MaxTTL time.Duration
	// Lead is how far it knows the tokens to have been raised.
	Lead int64
	// LacksReplica says that fewer replicas follow it than did within the last hour. One may have been promoted.
	LacksReplica bool
	// Seating may be left from an earlier stay.
	Seating Seating
	// Told is what the client that marked it knew of the group.
	Told Telling
}

// SeatingIsCurrent reports whether the seating belongs to this stay.
func (p Presence) SeatingIsCurrent() bool { return p.Nonce != "" && p.Seating.Nonce == p.Nonce }

// SameServer reports whether two replies come from one server.
func (p Presence) SameServer(other Presence) bool {
	return (p.Run != "" && p.Run == other.Run) || (p.Nonce != "" && p.Nonce == other.Nonce)
}

// admitted reports whether the master has been a member since it last lost data.
func (p Presence) admitted() bool { return p.Standing == Member || p.Standing == Sealed }

// hasSeat reports whether it was admitted to a seat.
func (p Presence) hasSeat() bool {
	return p.admitted() && p.SeatingIsCurrent() && p.Seating.Seat != NoSeat
}

// awaitedBy reports whether roster's epoch began with the master, which has yet to be admitted to it.
// A master that a later epoch has pinned is no longer awaited, or the two epochs could both begin.
func (p Presence) awaitedBy(roster Roster) bool {
	arrived := p.hasSeat() && p.Seating.Roster.sameEpoch(roster)
	overtaken := p.SeatingIsCurrent() && p.Seating.Roster.Epoch > roster.Epoch
	return roster.beganWith(p.Nonce) && !arrived && !overtaken
}

// evidence is what the master knows of a group, whether or not it has restarted since.
func (p Presence) evidence() Past {
	// A seating with no seat is a spare's, or else the pin of a repair. A pin is
	// only a plan, which may have been abandoned.
	if p.Seating.Seat == NoSeat && !p.Seating.Spare {
		return p.Told.Past
	}
	return p.Told.merge(Past{Roster: p.Seating.Roster, Next: p.Seating.Next})
}

// Telling is what a client writes to a master that it marks.
type Telling struct {
	Past
	// Named says that the client was sure of the master as one of the group's servers.
	Named bool `json:"named,omitempty"`
	// Replaced says that the master has been found alive while another server had its seat.
	Replaced bool `json:"replaced,omitempty"`
}

// names reports whether the client knew the master for one of roster's servers.
func (t Telling) names(roster Roster) bool {
	told := t.Roster
	if t.Chosen {
		told = t.Next.Roster
	}
	return t.Named && told.Group == roster.Group && told.Since == roster.Since
}

// Past is what is known of one group. A client gathers it from every master,
// remembers it, and writes it to each master that it marks.
type Past struct {
	// Roster is the latest that has been in force.
	Roster Roster `json:"roster"`
	// Next is a resize that some member of Roster has accepted.
	Next *Proposal `json:"next,omitempty"`
	// Chosen says that a majority accepted Next under one ballot, so that Roster grants nothing more.
	Chosen bool `json:"chosen,omitempty"`
}

// merge returns the later of what the two know.
func (p Past) merge(other Past) Past {
	if !p.Roster.sameEpoch(other.Roster) {
		if other.Roster.Epoch > p.Roster.Epoch {
			return other
		}
		return p
	}
	p.Roster = p.Roster.merge(other.Roster)
	if other.Next != nil && !p.Chosen && (other.Chosen || p.Next == nil || other.Next.Ballot > p.Next.Ballot) {
		p.Next, p.Chosen = other.Next, other.Chosen
	}
	return p
}

// covers reports whether p says as much as other about which servers are the group.
func (p Past) covers(other Past) bool {
	return p.Roster.sameEpoch(other.Roster) && (p.Next != nil || other.Next == nil) && (p.Chosen || !other.Chosen)
}

// countAcceptances sets Chosen if masters show that a majority accepted one ballot.
// A master that has restarted since counts too: what is chosen stays chosen.
func (p Past) countAcceptances(masters []Presence) Past {
	seatsByBallot := map[int64]Set{}
	for _, master := range masters {
		if next := master.Seating.Next; next != nil && master.Seating.occupies(p.Roster) {
			seatsByBallot[next.Ballot] |= Only(master.Seating.Seat)
			if p.Roster.size().IsMajority(seatsByBallot[next.Ballot]) {
				p.Next, p.Chosen = next, true
			}
		}
	}
	return p
}
