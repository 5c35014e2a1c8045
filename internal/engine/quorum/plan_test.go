package quorum

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	long  = 2 * time.Minute
	clock = 1000
)

var silent = Status{Err: assert.AnError}

// rosterOf seats nonces in order, each at the address of the same place in the list.
func rosterOf(nonces ...string) Roster {
	roster := Roster{Group: "g", Epoch: 1}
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

func spare(roster Roster, nonce string) Status { return as(Spare, member(roster, nonce)) }

func sealed(roster Roster, nonce string, ballot int64, next Roster, listed int) Status {
	s := as(Sealed, member(roster, nonce))
	s.Seating.Promised, s.Seating.Next = ballot, &Proposal{Ballot: ballot, Roster: next, Listed: listed}
	return s
}

func unseated(nonce string, seats int, cohort ...string) Status {
	return Status{Presence: Presence{Standing: Member, Nonce: nonce, Seats: seats}, Cohort: cohort}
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

func TestChoose(t *testing.T) {
	a, b, c := member(abc, "a"), member(abc, "b"), member(abc, "c")
	contested := marked("x", 10*time.Second)
	contested.Contested = true
	next := rosterOf("a", "x", "y")
	next.Epoch = 2
	alone := rosterOf("a")
	pinned := marked("b", 0)
	pinned.Seating = Seating{Nonce: "b", Seat: NoSeat, Roster: Roster{Group: "h", Epoch: 2}}
	for name, want := range map[string]struct {
		statuses []Status
		force    bool
		is       Case
		admitted Set
	}{
		"whole":                                     {[]Status{a, b, c}, false, Whole, 0},
		"whole but for a silent one":                {[]Status{a, b, silent}, false, Whole, 0},
		"a rejoin waits":                            {[]Status{a, b, marked("x", RoundLimit)}, false, Rejoin, 0},
		"a rejoin":                                  {[]Status{a, b, marked("x", 2*RoundLimit)}, false, Rejoin, setOf(2)},
		"a contested seat waits longer":             {[]Status{a, b, contested}, false, Rejoin, 0},
		"one member is too few to copy from":        {[]Status{a, silent, marked("x", long)}, false, Stuck, 0},
		"unless it is forced":                       {[]Status{a, silent, marked("x", long)}, true, Recover, setOf(0, 2)},
		"a new group":                               {[]Status{marked("x", 0), marked("y", 0), silent}, false, Found, setOf(0, 1)},
		"a minority founds nothing":                 {[]Status{marked("x", long), silent, silent}, true, Stuck, 0},
		"nor a majority beside a refusal":           {[]Status{marked("x", long), marked("y", long), {Err: assert.AnError, Refused: true}}, false, Stuck, 0},
		"no recovery beside a larger group":         {[]Status{withPast(marked("x", long), 3, 0), marked("y", long), {Err: assert.AnError, Refused: true, Foreign: true}}, false, Stuck, 0},
		"a recovery waits for the longest lease":    {[]Status{withPast(a, 3, 30*time.Second), marked("x", 30*time.Second), marked("y", long)}, false, Recover, 0},
		"but no longer than its cap":                {[]Status{withPast(a, 3, time.Hour), marked("x", long), marked("y", long)}, false, Recover, setOf(0, 1, 2)},
		"a founding is finished":                    {[]Status{a, marked("b", 0), marked("x", 0)}, false, Adopt, setOf(1)},
		"so is that of an earlier release":          {[]Status{unseated("a", 3, "a", "b"), marked("b", 0), silent}, false, Adopt, setOf(1)},
		"members of an earlier release get seats":   {[]Status{a, unseated("x", 3), c}, false, Seat, setOf(0, 1, 2)},
		"only when all answer":                      {[]Status{unseated("a", 3), unseated("b", 3), silent}, false, Whole, 0},
		"three groups of one are not one of three":  {[]Status{unseated("a", 1), unseated("b", 1), unseated("c", 1)}, false, Stuck, 0},
		"a longer list makes spares":                {[]Status{member(alone, "a"), marked("x", long), marked("y", long)}, false, Shelve, setOf(1, 2)},
		"spares found nothing":                      {[]Status{silent, spare(alone, "x"), spare(alone, "y")}, false, Whole, 0},
		"nor do they once they are blank":           {[]Status{silent, withPast(marked("x", long), 1, 0), withPast(marked("y", long), 1, 0)}, false, Stuck, 0},
		"a list from before a resize is stuck":      {[]Status{spare(rosterOf("x", "y", "z"), "a"), marked("b", long), marked("c", long)}, false, Stuck, 0},
		"no spare joins beside an unseated member":  {[]Status{a, b, unseated("x", 3), silent, marked("y", long)}, false, Stuck, 0},
		"members without nonces get no seats":       {[]Status{unseated("", 2), unseated("", 2)}, false, Whole, 0},
		"a later founder's pin stops an adoption":   {[]Status{a, pinned, silent}, false, Stuck, 0},
		"a half-made seal is completed first":       {[]Status{sealed(abc, "a", 1, next, 5), b, c, spare(abc, "x"), spare(abc, "y")}, false, Resize, setOf(0, 1, 2)},
		"but not by a minority":                     {[]Status{sealed(abc, "a", 1, next, 5), silent, silent, spare(abc, "x"), spare(abc, "y")}, false, Stuck, 0},
		"a chosen resize is finished":               {[]Status{sealed(abc, "a", 1, next, 5), sealed(abc, "b", 1, next, 5), silent, spare(abc, "x"), silent}, false, Resize, setOf(0, 3)},
		"or waits for its new members":              {[]Status{sealed(alone, "a", 1, next, 3), silent, silent}, false, Stuck, 0},
		"or is undone if they have lost their data": {[]Status{sealed(alone, "a", 1, next, 3), marked("p", long), marked("q", long)}, false, Recover, setOf(0)},
	} {
		t.Run(name, func(t *testing.T) {
			survey := surveyOf(want.statuses...)
			plan := Choose(survey, survey, want.force, clock)
			assert.Equal(t, want.is, plan.Case)
			assert.Equal(t, want.admitted, admitted(plan))
		})
	}
}

func TestOnlyMastersThatKeptTheirNonceCount(t *testing.T) {
	first, second := surveyOf(marked("x", 0), marked("y", 0), silent), surveyOf(marked("x", 0), marked("z", 0), silent)
	assert.Equal(t, Stuck, Choose(first, second, false, clock).Case)
}

func TestASurvivorThatMissesOneSurveyStillCounts(t *testing.T) {
	x, y := marked("x", 5*time.Second), marked("y", 5*time.Second)
	plan := Choose(surveyOf(x, y, withPast(member(abc, "c"), 3, 30*time.Second)), surveyOf(x, y, silent), false, clock)
	assert.Equal(t, Recover, plan.Case)
	assert.Greater(t, plan.Wait, 25*time.Second)
}

func TestAClientRemembersItsGroupUnlessEveryMasterWasFlushed(t *testing.T) {
	running := func(run string, s Status) Status {
		s.Run = run
		return s
	}
	seen := []Status{running("1", member(abc, "a")), running("2", member(abc, "b")), running("3", member(abc, "c"))}
	flushed := []Status{running("1", marked("x", 0)), running("2", marked("y", 0)), running("3", marked("z", 0))}
	choose := func(memory Memory, statuses ...Status) Plan {
		survey := NewSurvey(statuses, memory)
		return Choose(survey, survey, false, clock)
	}
	memory := memoryOf(3, seen...)
	memory.Peak = 2 * clock
	plan := choose(memory, flushed...)
	assert.Equal(t, Found, plan.Case)
	assert.EqualValues(t, 2*clock, plan.Floor)
	assert.Equal(t, Recover, choose(memory, flushed[0], flushed[1], silent).Case)
	assert.Equal(t, Recover, choose(memory, flushed[0], flushed[1], running("4", marked("z", 0))).Case)

	blind := memoryOf(1, member(rosterOf("a"), "a"))
	assert.Equal(t, Recover, choose(blind, marked("x", 0)).Case, "a restart cannot be told from a flush")

	told := memoryOf(3)
	told.Existing = true
	plan = choose(told, flushed...)
	assert.Equal(t, Recover, plan.Case)
	assert.GreaterOrEqual(t, plan.Wait, MaxRecoverWait)
}

func TestARejoinAnnouncesItsOccupantToEverySourceAndInheritsTheirRosters(t *testing.T) {
	five := rosterOf("a", "b", "c", "d", "e")
	newer := five.with(3, Occupant{Generation: 1, Nonce: "d2"})
	witness := member(newer, "b")
	witness.Seating.Promised = 7
	survey := surveyOf(member(five, "a"), witness, member(five, "c"), silent, marked("x", long))
	plan := Choose(survey, survey, false, clock)
	want := newer.with(4, Occupant{Generation: 1, Nonce: "x", Address: AddressHint("4")})
	require.Len(t, plan.Pins, 1)
	assert.EqualValues(t, 7, plan.Admissions[0].Seating.Promised)
	require.Len(t, plan.Announcements, 3)
	for _, change := range slices.Concat(plan.Pins, plan.Announcements, plan.Admissions) {
		assert.Equal(t, want, change.Seating.Roster)
	}
}

func TestAPinnedSeatIsKept(t *testing.T) {
	five, target := rosterOf("a", "b", "c", "d", "e"), marked("x", long)
	target.Seating = Seating{Nonce: "x", Seat: 3, Roster: five}
	survey := surveyOf(member(five, "a"), member(five, "b"), member(five, "c"), silent, target)
	assert.Equal(t, 3, Choose(survey, survey, false, clock).Admissions[0].Seating.Seat)
}

func TestWhatOneReplyShowsVoidsTheVotesOfAReplacedMaster(t *testing.T) {
	memory := memoryOf(3, member(abc, "a"), member(abc, "b"), member(abc, "c"))
	replaced := abc.with(0, Occupant{Generation: 1, Nonce: "x"})
	assert.Equal(t, setOf(0), memory.Observe(1, member(replaced, "b").Presence))
	memory.Observe(1, Presence{Standing: Unmarked})
	memory.Observe(0, member(abc, "a").Presence)
	assert.Equal(t, setOf(2), memory.Membership.Voters, "even after the witness has lost its data")
}

func TestAnotherGroupsMasterHasNoVoteAndIsLeftAlone(t *testing.T) {
	theirs := Roster{Group: "h", Epoch: 2, Seats: []Occupant{{Nonce: "x"}, {Nonce: "y"}, {Nonce: "z"}}}
	survey := surveyOf(member(theirs, "x"), member(abc, "b"), member(abc, "c"))
	assert.Equal(t, setOf(1, 2), survey.Voters)
	assert.Empty(t, survey.Marks(false))

	assert.Equal(t, setOf(0), survey.Strangers)

	one, other := rosterOf("a"), rosterOf("b")
	other.Group = "h"
	assert.Zero(t, surveyOf(member(one, "a"), member(other, "b"), silent).Voters, "two groups of one")
}

func TestAResizeCarriesOnTheLatestAcceptedProposal(t *testing.T) {
	older, later := rosterOf("a"), rosterOf("b")
	survey := surveyOf(sealed(abc, "a", 1, older, 3), sealed(abc, "b", 2, later, 3), member(abc, "c"))
	plan := survey.Propose(setOf(2), clock)
	for _, change := range plan.Admissions {
		assert.Equal(t, Proposal{Ballot: 3, Roster: later, Listed: 3}, *change.Seating.Next)
	}
	require.Len(t, plan.Announcements, 3)
}

func TestOnlyOneBallotOnAMajorityIsChosen(t *testing.T) {
	survey := surveyOf(sealed(abc, "b", 2, rosterOf("b"), 3), sealed(abc, "a", 1, rosterOf("a"), 3), silent)
	plan := Choose(survey, survey, false, clock)
	require.Len(t, plan.Admissions, 2)
	assert.Equal(t, Sealed, plan.Admissions[0].Standing)
}

func TestALostResizeWaitsOnlyIfItMayHaveGranted(t *testing.T) {
	alone := rosterOf("a")
	old := withPast(sealed(alone, "a", 1, rosterOf("x"), 2), 1, 30*time.Second)
	restarted, shelved := surveyOf(old, marked("p", 0)), surveyOf(old, spare(alone, "p"))
	assert.Greater(t, Choose(restarted, restarted, false, clock).Wait, 30*time.Second)
	assert.Equal(t, setOf(0), admitted(Choose(shelved, shelved, false, clock)))
}

func TestANewEpochWritesToEveryMasterThatItCounted(t *testing.T) {
	survey := surveyOf(withPast(marked("x", long), 1, 0), marked("y", long), marked("z", long))
	plan := Choose(survey, survey, false, clock)
	assert.Len(t, plan.Pins, 3)
	assert.Len(t, plan.Dismissals, 2)
	assert.Len(t, plan.Admissions, 1)
}

func TestANewStayOrEpochVoidsEarlierVotes(t *testing.T) {
	memory := memoryOf(3, member(abc, "a"), member(abc, "b"), member(abc, "c"))
	assert.Equal(t, setOf(0), memory.Observe(0, member(abc.with(0, Occupant{Generation: 1, Nonce: "x"}), "x").Presence))

	later := rosterOf("x", "b", "c")
	later.Epoch = 2
	assert.Equal(t, All(3), memory.Observe(1, member(later, "b").Presence))
}

func TestASeatingFromAnEarlierStayCountsForNothing(t *testing.T) {
	readmitted := member(abc, "c")
	readmitted.Nonce = "x"
	assert.Equal(t, setOf(2), surveyOf(member(abc, "a"), member(abc, "b"), readmitted).Unseated)
}

func TestEveryPlanMeetsTheConditionsOfItsCase(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	reached := map[Case]int{}
	for range 20_000 {
		n := 1 + random.IntN(5)
		roster := rosterOf([]string{"a", "b", "c", "d", "e"}[:n]...)
		statuses := make([]Status, n)
		for i := range statuses {
			mark := marked("m"+strconv.Itoa(i), time.Duration(random.IntN(12))*time.Second)
			statuses[i] = []Status{silent, mark, mark, withPast(mark, n, 8*time.Second), member(roster, roster.Seats[i].Nonce)}[random.IntN(5)]
		}
		survey := surveyOf(statuses...)
		plan := Choose(survey, survey, false, clock)
		for i := range plan.Targets.Each() {
			reached[plan.Case]++
			age := statuses[i].MarkAge
			switch plan.Case {
			case Rejoin:
				require.True(t, age > RoundLimit && Of(n).Blocks(plan.Sources) && plan.Sources&^survey.With(Member) == 0, "%+v", statuses)
			case Recover:
				require.True(t, age > max(RoundLimit, survey.LongestLease()) && Of(n).IsMajority(plan.Targets) && plan.Floor >= clock, "%+v", statuses)
			default:
				require.True(t, plan.Case == Found && !survey.Used() && Of(n).IsMajority(plan.Targets) && plan.Floor >= clock, "%+v", statuses)
			}
		}
	}
	assert.Len(t, reached, 3)
}

func TestACopyKeepsWhoeverMayHaveAMajority(t *testing.T) {
	x, y, anyone := Holder{Value: "x", Left: time.Second}, Holder{Value: "y", Left: time.Minute}, Holder{Left: time.Hour}
	for name, c := range map[string]struct {
		holdings Holdings
		want     []Holder
	}{
		"one source of four is outvoted":     {Holdings{{x}, nil, nil, nil, nil}, nil},
		"two are not":                        {Holdings{{x}, {x}, nil, nil, nil}, []Holder{x}},
		"a blocked key may be the holder":    {Holdings{{x}, {anyone}, nil, nil, nil}, []Holder{x, anyone}},
		"two that may be real are both kept": {Holdings{{x}, {x}, {y}, {y}, nil}, []Holder{x, y}},
		"the target's own key is no source":  {Holdings{{x}, {x}, nil, nil, {y}}, []Holder{x}},
	} {
		var got []Holder
		for _, candidate := range c.holdings.Candidates(All(4), All(4), Of(5)) {
			got = append(got, candidate.Holder)
		}
		assert.Equal(t, c.want, got, name)
	}
}
