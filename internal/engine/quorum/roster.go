package quorum

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"slices"
)

// Occupant is the master in a seat, for one stay in the group.
type Occupant struct {
	// Generation counts the seat's replacements in this epoch. An occupant of
	// generation 0 had all that it needs before any roster named it.
	Generation int64 `json:"gen,omitempty"`
	// Nonce is empty for a vacant seat.
	Nonce string `json:"nonce,omitempty"`
	// Address tells which blank server the seat is meant for. It is 0 if that is not known.
	Address uint32 `json:"addr,omitempty"`
}

// AddressHint stands for an address in a roster. The empty address gives 0.
// Clients may spell one address differently, so hints that differ prove nothing.
func AddressHint(address string) uint32 { return crc32.ChecksumIEEE([]byte(address)) }

func (o Occupant) compare(other Occupant) int {
	return cmp.Or(cmp.Compare(o.Generation, other.Generation), cmp.Compare(o.Nonce, other.Nonce))
}

// Roster says who sits in each seat of a group. It is never changed in place.
// The founding, each Recover and each resize begin a new epoch.
type Roster struct {
	Group string     `json:"group"`
	Epoch int64      `json:"epoch"`
	Seats []Occupant `json:"seats"`
	// Lineup is kept through a Recover.
	Lineup
}

// Lineup is what a roster knows of how the group came to be on these servers.
type Lineup struct {
	// Since is the epoch from which these servers have been the voters.
	Since int64 `json:"since,omitempty"`
	// Before is the number of seats until then.
	Before int `json:"before,omitempty"`
	// Retired has the address hints of the servers that resizes have left out, oldest first.
	Retired []uint32 `json:"retired,omitempty"`
}

// newRoster seats occupants in a new epoch of group. Founders that saw the same
// masters make up the same id.
func newRoster(group string, epoch int64, occupants []Occupant, lineup Lineup) Roster {
	// Vacant seats come last, so that a group's first members have its first seats.
	slices.SortStableFunc(occupants, func(a, b Occupant) int { return b.compare(a) })
	if group == "" {
		id := fnv.New64a()
		for _, occupant := range occupants {
			id.Write([]byte(occupant.Nonce))
		}
		group = fmt.Sprintf("%016x", id.Sum64())
	}
	return Roster{Group: group, Epoch: epoch, Seats: occupants, Lineup: lineup}
}

func (r Roster) exists() bool { return r.Group != "" }

// size does the arithmetic of the roster's majorities.
func (r Roster) size() Config { return Of(len(r.Seats)) }

// Beginning is how a group last began to grant without all of its past.
type Beginning string

// The beginnings, in words for people.
const (
	Founded   Beginning = "founded"
	Recovered Beginning = "recovered"
	// FoundedOrRecovered is all that is known after a resize.
	FoundedOrRecovered Beginning = "founded or recovered"
)

// Beginning tells a Recover, which keeps the lineup, from the founding, which makes it.
func (r Roster) Beginning() Beginning {
	switch {
	case r.Epoch > r.Since:
		return Recovered
	case r.exists() && r.Before == 0:
		return Founded
	default:
		return FoundedOrRecovered
	}
}

// sameGroup reports whether one of the two rosters follows from the other. Two with one id do not if the servers
// that a resize left have begun an epoch after it, as they do for a client that cannot know of the resize.
func (r Roster) sameGroup(other Roster) bool {
	earlier, later := r, other
	if other.Since < r.Since {
		earlier, later = other, r
	}
	return r.exists() && r.Group == other.Group && (r.Since == other.Since || r.Epoch == other.Epoch || earlier.Epoch < later.Since)
}

func (r Roster) sameEpoch(other Roster) bool {
	return r.Group == other.Group && r.Epoch == other.Epoch && len(r.Seats) == len(other.Seats)
}

// merge takes the later epoch, and within one the later occupant of each seat.
func (r Roster) merge(other Roster) Roster {
	if !r.sameEpoch(other) {
		if other.Epoch > r.Epoch {
			return other
		}
		return r
	}
	for seat, occupant := range other.Seats {
		if occupant.compare(r.Seats[seat]) > 0 {
			r = r.with(seat, occupant)
		}
	}
	return r
}

func (r Roster) with(seat int, occupant Occupant) Roster {
	r.Seats = slices.Clone(r.Seats)
	r.Seats[seat] = occupant
	return r
}

// seatOf returns the seat that nonce has now, or NoSeat.
func (r Roster) seatOf(nonce string) int {
	return slices.IndexFunc(r.Seats, func(o Occupant) bool { return o.Nonce == nonce && nonce != "" })
}

// beganWith reports whether nonce has had its seat since the epoch began.
func (r Roster) beganWith(nonce string) bool {
	seat := r.seatOf(nonce)
	return seat != NoSeat && r.Seats[seat].Generation == 0
}

// NoSeat is the seat of a master that has none.
const NoSeat = -1

// Seating is what a master stores of the group. It is changed only by
// compare-and-set, so whoever writes it has seen all that it said before.
type Seating struct {
	// Nonce is the stay that it was written in. A restart and a mark leave it as it is.
	Nonce  string `json:"nonce"`
	Seat   int    `json:"seat"`
	Roster Roster `json:"roster"`
	// Spare tells a spare, which has no seat, from a master that a repair has pinned.
	Spare bool `json:"spare,omitempty"`

	// Promised and Next are a Paxos register, in which the members agree on the next epoch.
	Promised int64     `json:"promised,omitempty"`
	Next     *Proposal `json:"next,omitempty"`
}

// occupies reports whether the seating is that of the present occupant of a seat of roster.
func (s Seating) occupies(roster Roster) bool {
	return s.Roster.sameEpoch(roster) && s.Seat != NoSeat && roster.seatOf(s.Nonce) == s.Seat
}

// Proposal is a next set of masters. A member that has accepted one is sealed.
type Proposal struct {
	Ballot int64  `json:"ballot"`
	Roster Roster `json:"roster"`
}
