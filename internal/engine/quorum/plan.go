package quorum

import (
	"slices"
	"time"
)

const (
	// MaxRecoverWait caps how long a group that lost its majority waits for
	// forgotten leases to run out.
	MaxRecoverWait = time.Minute
	// ContestedWait slows down clients whose lists differ, which would otherwise
	// take a seat from each other's master every few seconds.
	ContestedWait = 15 * time.Second
)

// Case names a way to repair.
type Case uint8

const (
	// Whole means that every master that answered is a member or a spare.
	Whole Case = iota
	// Adopt finishes the admissions that another client began.
	Adopt
	// Seat gives seats to members that an earlier release admitted.
	Seat
	// Shelve makes spares of the masters that are beyond the seats.
	Shelve
	// Rejoin copies from the members to masters that lost their data.
	Rejoin
	// Found starts a new group.
	Found
	// Recover restarts a group whose majority lost its data.
	Recover
	// Resize finishes a change of the set of masters.
	Resize
	// Stuck means that no repair is safe until more masters answer, or an operator acts.
	Stuck
)

// Change is a compare-and-set of one master's place in the group.
type Change struct {
	Master   int
	Standing Standing
	Seating  Seating // zero for a member without a seat
}

// Plan is the next step of a repair. Its parts are done in the order of its
// fields, each only if all before it succeeded.
type Plan struct {
	Case Case
	Wait time.Duration // until there is something to do

	Pins          []Change // on the marked masters
	Announcements []Change // on the sources
	Sources       Set      // are copied to
	Targets       Set
	Dismissals    []Change // of those that a new epoch has no seat for
	Admissions    []Change

	Seats  int
	Floor  int64
	Cohort []string
}

// Choose plans a repair from two surveys, the second begun after the first
// ended. A master with one nonce in both was out of the group for all the time
// between, so a majority of such masters was out at one moment: a single
// survey, read master by master, cannot show that. With force, a group that
// would be Stuck is recovered from whatever answers. clock is the wall clock in
// Unix microseconds.
func Choose(first, second Survey, force bool, clock int64) Plan {
	p := planner{Survey: second, first: first, force: force, clock: clock}
	for i := range (first.With(Marked) & second.With(Marked)).Each() {
		if first.Statuses[i].Nonce == second.Statuses[i].Nonce {
			p.steady |= Only(i)
		}
	}
	for _, try := range []func() (Plan, bool){p.adopt, p.resize, p.seat, p.shelve, p.whole, p.rejoin, p.found, p.recover} {
		if plan, applies := try(); applies {
			for i := range (second.Answered() &^ second.Strangers).Each() {
				plan.Floor = max(plan.Floor, second.Statuses[i].Floor)
			}
			return plan
		}
	}
	return Plan{Case: Stuck}
}

type planner struct {
	Survey
	first  Survey
	steady Set // marked, with the same nonce in both surveys
	force  bool
	clock  int64
}

// admit seats masters where roster's epoch began with them.
func (s Survey) admit(masters Set, roster Roster) (changes []Change) {
	for i := range masters.Each() {
		change, nonce := Change{Master: i, Standing: Member}, s.Statuses[i].Nonce
		if seat := roster.firstSeatOf(nonce); seat != NoSeat {
			change.Seating = Seating{Nonce: nonce, Seat: seat, Roster: roster}
		}
		changes = append(changes, change)
	}
	return changes
}

// adopt admits those that a member names as having begun the epoch with it.
// Whoever wrote that list had finished copying to them.
func (p planner) adopt() (Plan, bool) {
	behind := p.where(func(s Status) bool {
		return s.awaitedBy(p.Roster) && (!s.witness() || !s.Seating.Roster.sameEpoch(p.Roster))
	})
	if behind != 0 {
		return Plan{Case: Adopt, Admissions: p.admit(behind, p.Roster), Seats: p.Config.Seats}, true
	}
	// The group may be one that this client has yet to see a majority of.
	for i := range (p.With(Member) &^ p.Replaced).Each() {
		member := p.Statuses[i]
		named := p.With(Marked) & p.where(func(s Status) bool { return slices.Contains(member.Cohort, s.Nonce) })
		if member.Seated() {
			named &= p.where(func(s Status) bool { return s.awaitedBy(member.Seating.Roster) })
		} else {
			member.Seating = Seating{}
		}
		if named != 0 && (!p.Strangers.Has(i) || !p.Config.Blocks(p.Voters)) {
			return Plan{Case: Adopt, Admissions: p.admit(named, member.Seating.Roster), Seats: member.Seats}, true
		}
	}
	return Plan{}, false
}

// awaitedBy reports whether roster's epoch began with the master, and no later one has pinned it.
func (s Status) awaitedBy(roster Roster) bool {
	overtaken := s.Standing == Marked && s.Seated() && s.Seating.Roster.Epoch > roster.Epoch
	return roster.firstSeatOf(s.Nonce) != NoSeat && !overtaken
}

// seat begins an epoch with the members as they are, once they all answer.
func (p planner) seat() (Plan, bool) {
	members := p.Voters | p.Unseated
	// With the membership check off, no master shows a nonce.
	fit := members&^p.where(func(s Status) bool { return s.Seats == p.Config.Seats && s.Standing == Member && s.Nonce != "" }) == 0
	if p.Unseated == 0 || members.Len() != p.Config.Seats || !fit || p.Answered() != p.Config.All() {
		return Plan{}, false
	}
	roster := newRoster(p.Roster.Group, p.nextEpoch(p.clock), p.Config.Seats, p.occupants(members))
	return Plan{Case: Seat, Admissions: p.admit(members, roster), Seats: p.Config.Seats}, true
}

func (p planner) shelve() (Plan, bool) {
	surplus := p.With(Marked) | p.Replaced
	if surplus == 0 || len(p.Roster.Seats) == 0 || p.freeSeats() != 0 {
		// Those that a resize removed need not wait for every seat to be filled.
		surplus = 0
		for i := range (p.Replaced & p.With(Sealed)).Each() {
			if !p.needsNewStay(i, false) {
				surplus |= Only(i)
			}
		}
	}
	return Plan{Case: Shelve, Admissions: p.place(surplus, Spare, p.Roster)}, surplus != 0
}

// place gives masters a standing without a vote, under roster.
func (s Survey) place(masters Set, standing Standing, roster Roster) (changes []Change) {
	for i := range masters.Each() {
		changes = append(changes, Change{Master: i, Standing: standing, Seating: Seating{Nonce: s.Statuses[i].Nonce, Seat: NoSeat, Roster: roster}})
	}
	return changes
}

func (p planner) whole() (Plan, bool) {
	return Plan{Case: Whole}, p.Answered()&^p.Voters&^p.Spares() == 0
}

func (p planner) rejoin() (Plan, bool) {
	if !p.Config.Blocks(p.Voters) {
		return Plan{}, false
	}
	// Without seats to go by, a spare could be taken for a member.
	if p.where(Status.Outsider) == 0 || p.Unseated != 0 && p.Config.Listed > p.Config.Seats && p.Answered() != p.Config.All() {
		return Plan{Case: Stuck}, true
	}
	plan := Plan{Case: Rejoin, Sources: p.Voters, Seats: p.Config.Seats}
	// After this wait, every round that counted the forgotten vote has ended.
	plan.Targets, plan.Wait = p.ripe(RoundLimit, 1)
	if plan.Targets == 0 || p.Unseated != 0 {
		for plan.Targets != 0 && (plan.Targets|p.Voters|p.Unseated).Len() > plan.Seats {
			plan.Targets &^= Only(plan.Targets.First())
		}
		plan.Admissions = p.admit(plan.Targets, Roster{})
		return plan, true
	}
	roster, seats := p.reseat(plan.Targets)
	if len(seats) == 0 {
		return Plan{Case: Stuck}, true
	}
	plan.Targets = 0
	var promised int64
	for i := range p.Voters.Each() {
		status := p.Statuses[i]
		promised = max(promised, status.Seating.Promised)
		seating := Seating{Nonce: status.Nonce, Seat: p.SeatOf(status.Presence), Roster: roster, Promised: status.Seating.Promised}
		plan.Announcements = append(plan.Announcements, Change{Master: i, Standing: Member, Seating: seating})
	}
	for _, taken := range seats {
		seating := Seating{Nonce: p.Statuses[taken.master].Nonce, Seat: taken.seat, Roster: roster, Promised: promised}
		plan.Targets |= Only(taken.master)
		plan.Pins = append(plan.Pins, Change{Master: taken.master, Standing: Marked, Seating: seating})
		plan.Admissions = append(plan.Admissions, Change{Master: taken.master, Standing: Member, Seating: seating})
	}
	return plan, true
}

type placement struct{ master, seat int }

// reseat gives targets the seats of occupants that did not answer. A wrong guess
// is safe, but costs a healthy master its vote until it has rejoined.
func (p planner) reseat(targets Set) (roster Roster, placed []placement) {
	roster, free := p.Roster, p.freeSeats()
	pinned := func(master int, free Set) int {
		s := p.Statuses[master]
		if s.Seated() && s.Seating.Roster.sameEpoch(roster) && s.Seating.Seat >= 0 && free.Has(s.Seating.Seat) {
			return s.Seating.Seat
		}
		return NoSeat
	}
	other := func(_ int, free Set) int {
		// In a list with spares, a blank master beside a silent one may be a spare.
		if free == 0 || p.Config.Listed-p.Spares().Len() > p.Config.Seats && p.Answered() != p.Config.All() {
			return NoSeat
		}
		if vacant := free & Where(roster.Seats, func(o Occupant) bool { return o.Nonce == "" }); vacant != 0 {
			return vacant.First()
		}
		return free.First()
	}
	// Those that are still waiting keep their likely seats too.
	waiting := p.With(Marked)
	for _, choose := range []func(int, Set) int{pinned, p.formerSeat, other} {
		for i := range waiting.Each() {
			seat := choose(i, free)
			if seat == NoSeat {
				continue
			}
			waiting, free = waiting&^Only(i), free&^Only(seat)
			if !targets.Has(i) {
				continue
			}
			if old, nonce := roster.Seats[seat], p.Statuses[i].Nonce; old.Nonce != nonce {
				roster = roster.with(seat, Occupant{Generation: old.Generation + 1, Nonce: nonce, Address: p.memory.Addresses[i]})
			}
			placed = append(placed, placement{i, seat})
		}
	}
	return roster, placed
}

func (p planner) found() (Plan, bool) {
	// A survivor that misses one survey must not turn a Recover into a Found.
	if p.Used() || p.first.Used() {
		return Plan{}, false
	}
	config := Of(p.Config.Listed)
	refused := func(s Status) bool { return s.Refused }
	if !config.IsMajority(p.steady) || p.where(refused)|p.first.where(refused) != 0 && !p.force {
		return Plan{Case: Stuck}, true
	}
	return p.begin(Plan{Case: Found, Targets: p.steady, Seats: config.Seats}, "", 0), true
}

func (p planner) recover() (Plan, bool) {
	survivors := p.Voters | p.Sealed
	// Any master that is not known to be a spare may be one that has lost its data.
	unknownSpares := p.Config.Listed - p.Config.Seats - p.Spares().Len()
	need := p.Config.Majority() + unknownSpares
	switch {
	case unknownSpares < 0 || p.where(func(s Status) bool { return s.Foreign }) != 0:
		return Plan{}, false
	case p.steady.Len() >= need:
	case p.force && p.steady != 0 && p.Config.IsMajority(survivors|p.steady):
		need = p.steady.Len()
	default:
		return Plan{}, false
	}
	return p.restart(need), true
}

// restart begins an epoch with the survivors and the marked masters, once need
// of those have waited out every lease.
func (p planner) restart(need int) Plan {
	survivors := p.Voters | p.Sealed
	plan := Plan{Case: Recover, Sources: (survivors | p.steady | p.Spares() | p.Replaced), Seats: p.Config.Seats}
	wait := min(max(RoundLimit, p.LongestLease(), p.first.LongestLease()), MaxRecoverWait)
	ripe, left := p.ripe(wait, need)
	if ripe == 0 {
		plan.Wait = left
		return plan
	}
	var former Set
	for i := range ripe.Each() {
		if p.formerSeat(i, p.freeSeats()) != NoSeat {
			former |= Only(i)
		}
	}
	for _, i := range slices.Concat(slices.Collect(former.Each()), slices.Collect((ripe &^ former).Each())) {
		if (survivors | plan.Targets).Len() < plan.Seats {
			plan.Targets |= Only(i)
		}
	}
	return p.begin(plan, p.Roster.Group, survivors)
}

// begin admits the plan's targets and the survivors to a new epoch. A rival may
// choose other targets, so every master that was counted is written to first:
// the later of the two then stops the earlier.
func (p planner) begin(plan Plan, group string, survivors Set) Plan {
	members := plan.Targets | survivors
	roster := newRoster(group, p.nextEpoch(p.clock), plan.Seats, p.occupants(members))
	plan.Pins, plan.Admissions = p.place(p.steady, Marked, roster), p.admit(members, roster)
	if members.Len() == plan.Seats {
		plan.Dismissals = p.place(p.steady&^members, Spare, roster)
	}
	// The counters may be gone for good; the clock is ahead of them.
	plan.Floor = max(p.clock, p.Peak())
	for i := range plan.Targets.Each() {
		plan.Cohort = append(plan.Cohort, p.Statuses[i].Nonce)
	}
	return plan
}

// ripe returns the steady masters that have been marked for wait, if there are
// at least need of them, or else how long that will take.
func (p planner) ripe(wait time.Duration, need int) (ripe Set, after time.Duration) {
	wait += Drift(wait)
	var left []time.Duration
	for i := range p.steady.Each() {
		own := wait - p.Statuses[i].MarkAge
		if p.Statuses[i].Contested {
			own = max(own, ContestedWait-p.Statuses[i].MarkAge)
		}
		if left = append(left, own); own <= 0 {
			ripe |= Only(i)
		}
	}
	switch {
	case ripe.Len() >= need:
		return ripe, 0
	case len(left) >= need:
		slices.Sort(left)
		return 0, left[need-1]
	default:
		return 0, wait
	}
}
