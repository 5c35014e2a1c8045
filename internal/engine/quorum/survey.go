package quorum

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Status is what one master says in a survey.
type Status struct {
	Presence
	// Err says that it did not answer, or cannot be used. The rest is then zero,
	// but for Refused if Err is its answer, and Foreign if its state has another format.
	Err              error
	Refused, Foreign bool

	// Stored and StoredTold are the texts of Seating and Told, for compare-and-set.
	Stored, StoredTold string
	// MarkAge is how long a marked master has waited.
	MarkAge time.Duration
	// Contested says that it was marked because a master outside this list took its seat.
	Contested bool
	// Promoted says that it has been a replica, so that an old primary may still be serving.
	Promoted bool
	// OtherLayout says that it has the same prefix in the other key layout.
	OtherLayout bool
	// Floor, with the Lead added, lies under all its counters.
	Floor int64
	// Peak is the highest token that the client that marked it had seen.
	Peak int64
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
	s := Survey{Statuses: statuses, memory: memory}
	memory.Outdated = 0 // every status is fresh
	s.Membership = Assess(presencesOf(statuses), &memory)
	if s.Sealed == 0 && s.Config.Blocks(s.Voters) {
		// Every majority has one of these voters in it, so no resize is chosen.
		s.Next = nil
	}
	return s
}

func presencesOf(statuses []Status) []Presence {
	presences := make([]Presence, len(statuses))
	for i, status := range statuses {
		presences[i] = status.Presence
	}
	return presences
}

func (s Survey) where(match func(Status) bool) Set { return Where(s.Statuses, match) }

// NamesOf lists masters for people.
func (s Survey) NamesOf(masters Set) string {
	var names []string
	for i := range masters.Each() {
		names = append(names, s.memory.Names[i])
	}
	return strings.Join(names, ", ")
}

// Showing is the masters that show group.
func (s Survey) Showing(group Past) Set {
	return s.where(func(status Status) bool { return status.shows(group) })
}

// With is the masters that have this standing.
func (s Survey) With(standing Standing) Set {
	return s.where(func(status Status) bool { return status.Standing == standing })
}

// Answered is the masters that gave a status.
func (s Survey) Answered() Set { return s.Config.All() &^ s.With(Unheard) }

// Usable is the masters that gave a status, and belong to no other group.
func (s Survey) Usable() Set { return s.Answered() &^ s.Strangers }

// Spares is the group's masters that have no seat.
func (s Survey) Spares() Set { return s.With(Spare) &^ s.Strangers }

// Marked is the masters that wait to be admitted to this group.
func (s Survey) Marked() Set { return s.With(Marked) &^ s.Strangers }

func (s Survey) awaitedBy(roster Roster) Set {
	return s.where(func(status Status) bool { return status.awaitedBy(roster) })
}

func (s Survey) showsPast() bool {
	return s.where(func(status Status) bool { return status.Seats > 0 }) != 0
}

// Used reports whether anything shows that the group has existed.
func (s Survey) Used() bool { return s.memory.Existing || s.memory.Seats > 0 || s.showsPast() }

// HasMajorityAmong reports whether the list is long enough for the group, and masters has most of the servers that it names.
func (s Survey) HasMajorityAmong(masters Set) bool { return s.goal().hasMajorityAmong(masters) }

// InOtherLayout reports whether the masters have this prefix only in the other key layout.
func (s Survey) InOtherLayout() bool {
	return !s.showsPast() && slices.ContainsFunc(s.Statuses, func(status Status) bool { return status.OtherLayout })
}

// LongestLease is the longest lease that may be live.
func (s Survey) LongestLease() time.Duration {
	longest := s.memory.MaxTTL
	for _, status := range s.Statuses {
		longest = max(longest, status.MaxTTL)
	}
	if longest == 0 && s.memory.Existing && s.Voters == 0 {
		// Every trace of the group is gone, so its leases may have had any length.
		return max(DefaultRecoveryWait, s.memory.RecoveryWait)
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

// Lead is the most by which anything shows the tokens to have been raised. Every admission stores it, so
// that tokens go on above those that were given since the raise, though the counters are lost (P5).
func (s Survey) Lead() int64 {
	lead := s.memory.Lead
	for _, status := range s.Statuses {
		lead = max(lead, status.Lead)
	}
	return lead
}

// floor is the highest that lies under any master's counters.
func (s Survey) floor() (floor int64) {
	for i := range s.Usable().Each() {
		floor = max(floor, s.Statuses[i].Floor)
	}
	return floor
}

func (s Survey) occupant(master int) Occupant {
	return Occupant{Nonce: s.Statuses[master].Nonce, Address: s.memory.Addresses[master]}
}

func (s Survey) occupantsOf(masters Set) (occupants []Occupant) {
	for i := range masters.Each() {
		occupants = append(occupants, s.occupant(i))
	}
	return occupants
}

// occupants gives members the seats that they have in p. Every other seat is
// vacant, and keeps the address of the server that it is meant for.
func (s Survey) occupants(p placement, members Set) []Occupant {
	occupants := make([]Occupant, len(p.roster.Seats))
	for seat, former := range p.roster.Seats {
		occupants[seat].Address = former.Address
	}
	for i := range p.named.Each() {
		if seat := p.seats[i]; members.Has(i) {
			occupants[seat] = s.occupant(i)
		} else if p.sure().Has(i) {
			occupants[seat].Address = cmp.Or(s.memory.Addresses[i], occupants[seat].Address)
		}
	}
	return occupants
}

// lineupAfter is the lineup of an epoch in which the group leaves the servers
// of the placements, but for those that stay. The spares that it passes over are
// retired too, since some client may still have a list that ends with them.
func (s Survey) lineupAfter(epoch int64, stay Set, left ...placement) Lineup {
	latest := left[len(left)-1].roster
	retired := slices.Clone(latest.Retired)
	for _, p := range left {
		for seat, occupant := range p.roster.Seats {
			if master := slices.Index(p.seats, seat); master < 0 || !stay.Has(master) {
				retired = append(retired, occupant.Address)
			}
		}
	}
	for i := range (s.Config.All() &^ stay).Each() {
		retired = append(retired, s.memory.Addresses[i])
	}
	kept := []uint32{0}
	for i := range stay.Each() {
		kept = append(kept, s.memory.Addresses[i])
	}
	var distinct []uint32
	for _, address := range slices.Backward(retired) {
		if !slices.Contains(kept, address) && !slices.Contains(distinct, address) {
			distinct = slices.Insert(distinct, 0, address)
		}
	}
	// Every reply carries the roster, so it remembers only the latest.
	const maxRetired = 16
	return Lineup{Since: epoch, Before: len(latest.Seats), Retired: distinct[max(0, len(distinct)-maxRetired):]}
}

// nextEpoch is above every epoch that the survey shows. It is also at least the clock, which
// puts it above the epochs that it does not show, if the clocks are right.
func (s Survey) nextEpoch(clock int64) int64 {
	epoch := max(clock, s.Roster.Epoch+1)
	if s.Next != nil {
		epoch = max(epoch, s.Next.Roster.Epoch+1)
	}
	for _, status := range s.Statuses {
		if next := status.Seating.Next; next != nil {
			epoch = max(epoch, next.Roster.Epoch+1)
		}
		epoch = max(epoch, status.Seating.Roster.Epoch+1)
	}
	return epoch
}
