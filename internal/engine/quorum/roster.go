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
	Generation int64  `json:"gen,omitempty"`
	Nonce      string `json:"nonce,omitempty"` // empty for a vacant seat
	Address    uint32 `json:"addr,omitempty"`  // a hint for its successor, never a proof
}

// AddressHint stands for an address in a roster.
func AddressHint(address string) uint32 { return crc32.ChecksumIEEE([]byte(address)) }

func (o Occupant) compare(other Occupant) int {
	return cmp.Or(cmp.Compare(o.Generation, other.Generation), cmp.Compare(o.Nonce, other.Nonce))
}

// Roster says who sits in each seat of a group. It is never changed in place.
type Roster struct {
	Group string     `json:"group"`
	Epoch int64      `json:"epoch"`
	Seats []Occupant `json:"seats"`
}

// newRoster seats occupants in a new epoch of group. Founders that saw the same
// masters make up the same id.
func newRoster(group string, epoch int64, seats int, occupants []Occupant) Roster {
	slices.SortFunc(occupants, Occupant.compare)
	if group == "" {
		id := fnv.New64a()
		for _, occupant := range occupants {
			id.Write([]byte(occupant.Nonce))
		}
		group = fmt.Sprintf("%016x", id.Sum64())
	}
	return Roster{Group: group, Epoch: epoch, Seats: append(occupants, make([]Occupant, seats-len(occupants))...)}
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

// firstSeatOf returns the seat that the epoch began with nonce in, or NoSeat.
func (r Roster) firstSeatOf(nonce string) int {
	return slices.IndexFunc(r.Seats, func(o Occupant) bool { return o.Generation == 0 && o.Nonce == nonce && nonce != "" })
}

// NoSeat is the seat of a master that has none.
const NoSeat = -1

// Seating is what a master stores of the group. It is changed only by
// compare-and-set, so whoever writes it has seen all that it said before.
type Seating struct {
	// Nonce ties it to one stay: an earlier release marks a master without clearing it.
	Nonce  string `json:"nonce"`
	Seat   int    `json:"seat"`
	Roster Roster `json:"roster"`

	// A Paxos register, in which the members agree on the next epoch.
	Promised int64     `json:"promised,omitempty"`
	Next     *Proposal `json:"next,omitempty"`
}

// Proposal is a next set of masters. A member that has accepted one is sealed.
type Proposal struct {
	Ballot int64  `json:"ballot"`
	Roster Roster `json:"roster"`
	Listed int    `json:"listed"` // the length of a list that has the old masters and the new
}
