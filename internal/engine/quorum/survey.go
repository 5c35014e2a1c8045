package quorum

import (
	"slices"
	"strconv"
	"time"
)

// Status is what one master says in a survey.
type Status struct {
	Presence
	Err     error // it did not answer, or cannot be used; the rest is then zero
	Refused bool  // Err is its answer, so it may have a past that it does not show
	Foreign bool  // Err says that it has the state of a larger group or a newer release

	Stored    string        // the text of its seating, for compare-and-set
	MarkAge   time.Duration // of a marked master
	Contested bool          // it was marked because a master outside this list took its seat
	Cohort    []string      // the nonces that were founded or recovered together with it
	Floor     int64         // under all its counters
	Peak      int64         // the highest token that the client that marked it had seen
}

// Outsider reports whether the master answered and is new or has lost its data.
func (s Status) Outsider() bool { return s.Standing == Unmarked || s.Standing == Marked }

// Survey is the status of every master, read by a client with a memory.
type Survey struct {
	Membership
	Statuses []Status
	memory   Memory
}

// NewSurvey assesses statuses.
func NewSurvey(statuses []Status, memory Memory) Survey {
	presences := make([]Presence, len(statuses))
	for i, status := range statuses {
		presences[i] = status.Presence
	}
	s := Survey{Membership: Assess(presences, memory.Membership.Roster, memory.Established), Statuses: statuses, memory: memory}
	if len(s.Roster.Seats) == 0 {
		if seats := slices.MaxFunc(presences, func(a, b Presence) int { return a.Seats - b.Seats }).Seats; seats > 0 {
			s.Config.Seats = seats
		}
	}
	return s
}

func (s Survey) where(match func(Status) bool) Set { return Where(s.Statuses, match) }

// With is the masters that have a standing.
func (s Survey) With(standing Standing) Set {
	return s.where(func(status Status) bool { return status.Standing == standing })
}

// Answered is the masters that gave a status.
func (s Survey) Answered() Set { return s.Config.All() &^ s.With(Unheard) }

// Spares is the group's masters that have no seat.
func (s Survey) Spares() Set { return s.With(Spare) &^ s.Strangers }

// Used reports whether anything shows that the group has existed. The client's
// memory does, unless every master was flushed.
func (s Survey) Used() bool {
	remembered := s.memory.Existing || s.memory.Seats > 0
	for i, status := range s.Statuses {
		if status.Seats > 0 || remembered && !s.memory.flushed(i, status) {
			return true
		}
	}
	return false
}

// LongestLease is the longest lease that may be live.
func (s Survey) LongestLease() time.Duration {
	longest := s.memory.MaxTTL
	for _, status := range s.Statuses {
		longest = max(longest, status.MaxTTL)
	}
	if longest == 0 && s.memory.Existing && s.Voters == 0 {
		return MaxRecoverWait // every trace is gone
	}
	return longest
}

// Peak is the highest token that anyone is known to have seen.
func (s Survey) Peak() int64 {
	peak := s.memory.Peak
	for _, status := range s.Statuses {
		peak = max(peak, status.Peak)
	}
	return peak
}

// Forecast is what a repair that began now would do.
func (s Survey) Forecast(clock int64) Plan {
	statuses := slices.Clone(s.Statuses)
	for _, mark := range s.Marks(false) {
		if status := &statuses[mark.Master]; status.Standing != Marked {
			status.Standing, status.Nonce, status.MarkAge, status.Contested = Marked, "forecast "+strconv.Itoa(mark.Master), 0, mark.Contested
		}
	}
	marked := NewSurvey(statuses, s.memory)
	return Choose(marked, marked, false, clock)
}

// flushGrace is how long a flush of every master may take. Until then a flushed
// master is not told of the past, which would turn the Found into a Recover.
const flushGrace = time.Second

// Mark is a request to put a master out of the group until it is repaired.
type Mark struct {
	Master    int
	Demote    bool // it has a nonce, and needs a new one
	Contested bool
	Remember  bool // tell it of the group's past, for clients that have no memory
}

// Marks returns the marks that the survey calls for.
func (s Survey) Marks(force bool) (marks []Mark) {
	used := s.Used()
	for i, status := range s.Statuses {
		remember := used && (!s.memory.flushed(i, status) || status.Standing == Marked && status.MarkAge >= flushGrace)
		switch {
		case status.Standing == Unmarked:
			marks = append(marks, Mark{Master: i, Remember: remember})
		case status.Standing == Marked:
			// A mark from the future means that the master's clock was set back.
			if status.MarkAge < 0 || remember && (status.Seats == 0 || status.MaxTTL < s.memory.MaxTTL) {
				marks = append(marks, Mark{Master: i, Remember: remember})
			}
		case s.needsNewStay(i, force):
			marks = append(marks, Mark{Master: i, Demote: true, Contested: s.contested(i), Remember: true})
		}
	}
	return marks
}

// needsNewStay reports whether a master that has no seat must rejoin to get one.
func (s Survey) needsNewStay(master int, force bool) bool {
	status := s.Statuses[master]
	idle := s.Spares() | s.Replaced&s.With(Sealed)
	switch {
	case s.Roster.firstSeatOf(status.Nonce) != NoSeat || s.Sealed != 0:
		return false
	case s.Strangers.Has(master):
		return force || s.Config.Blocks(s.Voters) && s.wasOurs(status.Seating.Roster)
	case idle.Has(master):
		// With too few members, this may be a list from before a resize.
		short := s.Config.Listed-idle.Len() < s.Config.Seats
		return (force || s.Config.Blocks(s.Voters)) && (short || s.formerSeat(master, s.freeSeats()) != NoSeat)
	default:
		return s.Replaced.Has(master)
	}
}

// wasOurs tells what is left of an earlier group on these addresses from a
// mistyped address that leads to another group's master.
func (s Survey) wasOurs(roster Roster) bool {
	listed := Where(roster.Seats, func(o Occupant) bool { return slices.Contains(s.memory.Addresses, o.Address) })
	return len(roster.Seats) == s.Config.Seats && s.Config.IsMajority(listed)
}

// contested reports whether a live master lost its seat to one that this client does not reach.
func (s Survey) contested(master int) bool {
	seating := s.Statuses[master].Seating
	return s.Replaced.Has(master) && seating.Roster.sameEpoch(s.Roster) && seating.Seat >= 0 && s.freeSeats().Has(seating.Seat)
}

// freeSeats is the set of the seats whose occupants have not answered.
func (s Survey) freeSeats() Set {
	free := All(len(s.Roster.Seats))
	for i := range (s.Voters | s.Sealed).Each() {
		if seat := s.SeatOf(s.Statuses[i].Presence); seat != NoSeat {
			free &^= Only(seat)
		}
	}
	return free
}

// formerSeat returns the seat among free that master most likely had, or NoSeat.
func (s Survey) formerSeat(master int, free Set) int {
	status := s.Statuses[master]
	for _, nonce := range []string{status.Nonce, s.memory.AsMember[master].Nonce, status.Seating.Nonce} {
		if seats := free & Where(s.Roster.Seats, func(o Occupant) bool { return o.Nonce == nonce && nonce != "" }); seats != 0 {
			return seats.First()
		}
	}
	if seats := free & Where(s.Roster.Seats, func(o Occupant) bool { return o.Address == s.memory.Addresses[master] }); seats != 0 {
		return seats.First()
	}
	return NoSeat
}

func (s Survey) occupants(masters Set) (occupants []Occupant) {
	for i := range masters.Each() {
		occupants = append(occupants, Occupant{Nonce: s.Statuses[i].Nonce, Address: s.memory.Addresses[i]})
	}
	return occupants
}

// nextEpoch is above every epoch in sight, and by the clock above the rest.
func (s Survey) nextEpoch(clock int64) int64 {
	epoch := max(clock, s.Roster.Epoch+1)
	for _, status := range s.Statuses {
		if next := status.Seating.Next; next != nil {
			epoch = max(epoch, next.Roster.Epoch+1)
		}
		epoch = max(epoch, status.Seating.Roster.Epoch+1)
	}
	return epoch
}
