package quorum

import (
	"slices"
	"strconv"
	"time"
)

// Case names a step of a repair. Each that writes has a file, repair_*.go, that says why it is safe.
type Case uint8

const (
	// Whole means that every master that answered is a member or a spare.
	Whole Case = iota
	// Mark puts masters out of the group until they are repaired.
	Mark
	// Resurvey asks for another survey, to confirm marks that the last one did not show.
	Resurvey
	// Adopt finishes the admissions that another client began.
	Adopt
	// Shelve makes spares of the masters that the roster does not name.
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
	Seating  Seating
}

// Plan is the next step of a repair.
type Plan struct {
	Case Case
	// Wait is the time until there is something to do.
	Wait time.Duration
	// Stop is why the group is Stuck.
	Stop Stop

	// Marks are all that a plan of the case Mark does. They tell the masters of Past, and of the group's size.
	Marks []Marking
	Past  Past
	Seats int

	// These are done in order, each only if all before it succeeded.

	// Pins write to each target the seating that this plan means to give it, while it is still
	// no member. A rival's plan expects the seating from before, and so fails.
	Pins []Change
	// Announcements are written to the sources.
	Announcements []Change
	// Sources are the masters whose state is copied to the Targets. Of the
	// Archives only counters and job records are copied.
	Sources, Archives, Targets Set
	Admissions                 []Change

	// Floor is stored with each change, and lies under all of a master's counters.
	Floor int64
}

// Choose is the rule of membership: from what the masters show and the client
// remembers, it gives the next step. earlier is what they showed in a survey
// that ended before this one began, if there was one. With force, a group that
// would be Stuck is recovered on whatever answers. clock is the wall clock in
// Unix microseconds.
func Choose(earlier []Status, survey Survey, force bool, clock int64) Plan {
	p := planner{Survey: survey, earlier: earlier, force: force, clock: clock}
	for _, try := range []func() (Plan, bool){
		p.halt, p.mark, p.adopt, p.agree, p.seal, p.finish, p.shelve, p.look, p.rejoin, p.found, p.recover, p.declare, p.whole,
	} {
		if plan, applies := try(); applies {
			plan.Floor = max(plan.Floor, p.floor())
			return plan
		}
	}
	return stuck(p.stop())
}

type planner struct {
	Survey
	earlier []Status
	force   bool
	clock   int64
}

// look confirms the marks. A master with one nonce in two surveys was out of
// the group for all the time between, so a majority of such masters was out at
// one moment. A single survey, read master by master, cannot show that.
func (p planner) look() (Plan, bool) {
	for i := range p.Marked().Each() {
		if p.earlier == nil || p.earlier[i].Standing != Marked || p.earlier[i].Nonce != p.Statuses[i].Nonce {
			return Plan{Case: Resurvey}, true
		}
	}
	return Plan{}, false
}

func (p planner) whole() (Plan, bool) {
	return Plan{Case: Whole}, p.Answered()&^p.Voters&^p.Spares() == 0
}

// Forecast is what a repair that began now would do, once it had marked the masters.
func (s Survey) Forecast(clock int64) Plan {
	// A mark may show that other masters need one too.
	const rounds = 3
	plan := Choose(s.Statuses, s, false, clock)
	for round := 0; round < rounds && plan.Case == Mark; round++ {
		statuses := slices.Clone(s.Statuses)
		for _, mark := range plan.Marks {
			statuses[mark.Master] = plan.marked(mark, s, "forecast "+strconv.Itoa(mark.Master))
		}
		s = NewSurvey(statuses, s.memory)
		plan = Choose(s.Statuses, s, false, clock)
	}
	return plan
}

// admit makes each of masters a member, in the seat that roster has for it.
func (s Survey) admit(masters Set, roster Roster) (changes []Change) {
	for i := range masters.Each() {
		nonce := s.Statuses[i].Nonce
		changes = append(changes, Change{Master: i, Standing: Member, Seating: Seating{Nonce: nonce, Seat: roster.seatOf(nonce), Roster: roster}})
	}
	return changes
}

// unseat gives each of masters a standing without a seat, under roster.
func (s Survey) unseat(masters Set, standing Standing, roster Roster) (changes []Change) {
	for i := range masters.Each() {
		seating := Seating{Nonce: s.Statuses[i].Nonce, Seat: NoSeat, Roster: roster, Spare: standing == Spare}
		changes = append(changes, Change{Master: i, Standing: standing, Seating: seating})
	}
	return changes
}

// ripe returns those of the marked masters that have waited for wait, if there
// are at least need of them, or else how long that will take. There must be need marked masters.
//
// A mark's age is read from that master's wall clock. A step forward there shortens
// the wait, which is why P1 and P2 are promised only where there is none.
func (s Survey) ripe(marked Set, wait time.Duration, need int) (ripe Set, after time.Duration) {
	wait += Drift(wait)
	var left []time.Duration
	for i := range marked.Each() {
		own := wait - s.Statuses[i].MarkAge
		if s.Statuses[i].Contested {
			own = max(own, ContestedWait-s.Statuses[i].MarkAge)
		}
		left = append(left, own)
		if own <= 0 {
			ripe |= Only(i)
		}
	}
	if ripe.Len() >= need {
		return ripe, 0
	}
	slices.Sort(left)
	return 0, left[need-1]
}
