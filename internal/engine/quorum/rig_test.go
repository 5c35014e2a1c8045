package quorum

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	long  = 2 * time.Minute
	clock = 1000
)

var silent = Status{Err: assert.AnError}

// rosterOf seats nonces in order, each at the address of the same place in the list.
func rosterOf(nonces ...string) Roster {
	roster := Roster{Group: "g", Epoch: 1, Lineup: Lineup{Since: 1}}
	for i, nonce := range nonces {
		roster.Seats = append(roster.Seats, Occupant{Nonce: nonce, Address: AddressHint(strconv.Itoa(i))})
	}
	return roster
}

var abc = rosterOf("a", "b", "c")

func member(roster Roster, nonce string) Status {
	seat := slices.IndexFunc(roster.Seats, func(o Occupant) bool { return o.Nonce == nonce })
	return Status{Presence: Presence{Standing: Member, Nonce: nonce, Seats: len(roster.Seats), Seating: Seating{Nonce: nonce, Seat: seat, Roster: roster}}}
}

func as(standing Standing, s Status) Status {
	s.Standing = standing
	return s
}

func spare(roster Roster, nonce string) Status {
	s := as(Spare, member(roster, nonce))
	s.Seating.Spare = true
	return s
}

// restarted is a master that has come back with the data of s.
func restarted(s Status) Status {
	s.Standing, s.Nonce = Unmarked, ""
	return s
}

// inEpoch is roster in a later epoch, which a resize began.
func inEpoch(epoch int64, roster Roster) Roster {
	roster.Epoch, roster.Since = epoch, epoch
	return roster
}

// at moves the occupants of roster to the addresses of these places in the list.
func at(roster Roster, places ...int) Roster {
	for seat, place := range places {
		roster = roster.with(seat, Occupant{Nonce: roster.Seats[seat].Nonce, Address: AddressHint(strconv.Itoa(place))})
	}
	return roster
}

func sealed(roster Roster, nonce string, ballot int64, next Roster) Status {
	s := as(Sealed, member(roster, nonce))
	s.Seating.Promised, s.Seating.Next = ballot, &Proposal{Ballot: ballot, Roster: next}
	return s
}

func unseated(nonce string, seats int) Status {
	return Status{Presence: Presence{Standing: Member, Nonce: nonce, Seats: seats}}
}

func marked(nonce string, age time.Duration) Status {
	return Status{Presence: Presence{Standing: Marked, Nonce: nonce}, MarkAge: age}
}

func withPast(s Status, seats int, ttl time.Duration) Status {
	s.Seats, s.MaxTTL = seats, ttl
	return s
}

func memoryOf(n int, seen ...Status) Memory {
	var addresses []string
	for i := range n {
		addresses = append(addresses, strconv.Itoa(i))
	}
	memory := NewMemory(addresses, false)
	for i, s := range seen {
		memory.Observe(i, s.Presence)
	}
	return memory
}

func surveyOf(statuses ...Status) Survey { return NewSurvey(statuses, memoryOf(len(statuses))) }

func admitted(plan Plan) (set Set) {
	for _, change := range plan.Admissions {
		set |= Only(change.Master)
	}
	return set
}

// next is the step after the marks, on masters that have waited as long as statuses say, and else for long.
func next(memory Memory, force bool, statuses ...Status) Plan {
	statuses = slices.Clone(statuses)
	for round := range 5 {
		survey := NewSurvey(statuses, memory)
		plan := Choose(statuses, survey, force, clock)
		if plan.Case != Mark {
			return plan
		}
		statuses = slices.Clone(statuses)
		for _, mark := range plan.Marks {
			fresh := statuses[mark.Master].Standing != Marked || mark.Demote
			statuses[mark.Master] = plan.marked(mark, survey, fmt.Sprint("mark ", round, mark.Master))
			if fresh {
				statuses[mark.Master].MarkAge = long
			}
		}
	}
	panic("the marks never end")
}

func choose(statuses ...Status) Plan { return next(memoryOf(len(statuses)), false, statuses...) }
