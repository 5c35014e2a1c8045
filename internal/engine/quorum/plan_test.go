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

func TestChoose(t *testing.T) {
	a, b, c := member(abc, "a"), member(abc, "b"), member(abc, "c")
	contested := marked("x", 10*time.Second)
	contested.Contested = true
	alone, axy := rosterOf("a"), inEpoch(2, rosterOf("a", "x", "y"))
	wider, xyz := at(axy, 0, 3, 4), at(inEpoch(2, rosterOf("x", "y", "z")), 3, 4, 5)
	shrunk := inEpoch(2, alone)
	pinned := marked("b", 0)
	pinned.Seating = Seating{Nonce: "b", Seat: NoSeat, Roster: Roster{Group: "h", Epoch: 2}}
	replaced := at(inEpoch(2, rosterOf("a", "b", "d")), 0, 1, 3)
	replaced.Retired = []uint32{AddressHint("2")}
	blank, refusing := marked("blank", long), Status{Err: assert.AnError, Refused: true}
	for name, want := range map[string]struct {
		statuses []Status
		force    bool
		is       Case
		stop     Stop
		admitted Set
	}{
		"whole":                              {statuses: []Status{a, b, c}, is: Whole},
		"whole but for a silent one":         {statuses: []Status{a, b, silent}, is: Whole},
		"a rejoin waits":                     {statuses: []Status{a, b, marked("x", VoteLifetime)}, is: Rejoin},
		"a rejoin":                           {statuses: []Status{a, b, marked("x", 2*VoteLifetime)}, is: Rejoin, admitted: setOf(2)},
		"a contested seat waits longer":      {statuses: []Status{a, b, contested}, is: Rejoin},
		"one member is too few to copy from": {statuses: []Status{a, silent, blank}, is: Stuck, stop: TooFewMembers},
		"unless it is forced":                {statuses: []Status{a, silent, blank}, force: true, is: Recover, admitted: setOf(0, 2)},
		"force leaves a majority alone":      {statuses: []Status{a, b, silent}, force: true, is: Whole},

		"a new group":                      {statuses: []Status{marked("x", long), marked("y", long), silent}, is: Found, admitted: setOf(0, 1)},
		"a minority founds nothing":        {statuses: []Status{blank, silent, silent}, force: true, is: Stuck, stop: TooFewToFound},
		"nor a majority beside a refusal":  {statuses: []Status{blank, marked("y", long), refusing}, is: Stuck, stop: TooFewToFound},
		"nor beside the other layout":      {statuses: []Status{{Presence: Presence{Standing: Unmarked}, OtherLayout: true}}, force: true, is: Stuck, stop: OtherLayout},
		"nor on one server listed twice":   {statuses: []Status{blank, blank, silent}, is: Stuck, stop: Twins},
		"a founding is finished":           {statuses: []Status{a, marked("b", 0), marked("x", 0)}, is: Adopt, admitted: setOf(1)},
		"a later founder's pin stops that": {statuses: []Status{a, pinned, silent}, is: Stuck, stop: TooFewMembers},

		"a recovery waits for the longest lease": {statuses: []Status{withPast(a, 3, 30*time.Second), marked("x", 30*time.Second), blank}, is: Recover},
		"but no longer than its cap":             {statuses: []Status{withPast(a, 3, time.Hour), marked("x", long), blank}, is: Recover, admitted: All(3)},
		"no recovery beside a newer format": {
			statuses: []Status{restarted(a), blank, {Err: assert.AnError, Refused: true, Foreign: true}}, is: Stuck, stop: TooFewMembers,
		},
		"nor a founding beside another format": {statuses: []Status{blank, marked("y", long), {Err: assert.AnError, Refused: true, Foreign: true}}, is: Stuck, stop: OtherFormat},

		"a member without a seat rejoins":     {statuses: []Status{a, unseated("x", 3), c}, is: Rejoin, admitted: setOf(1)},
		"members without nonces get no seats": {statuses: []Status{unseated("", 2), unseated("", 2)}, is: Whole},

		"a longer list makes spares":               {statuses: []Status{member(alone, "a"), marked("x", long), blank}, is: Shelve, admitted: setOf(1, 2)},
		"spares found nothing":                     {statuses: []Status{silent, spare(alone, "x"), spare(alone, "y")}, is: Whole},
		"nor do they recover after a restart":      {statuses: []Status{silent, restarted(spare(shrunk, "b")), restarted(spare(shrunk, "c"))}, is: Shelve, admitted: setOf(1, 2)},
		"a spare hears of a later resize":          {statuses: []Status{member(shrunk, "a"), spare(shrunk, "b"), spare(shrunk, "c"), spare(abc, "x")}, is: Shelve, admitted: setOf(3)},
		"a removed server does not stand in":       {statuses: []Status{member(replaced, "a"), member(replaced, "b"), blank}, is: Shelve, admitted: setOf(2)},
		"any other does":                           {statuses: []Status{member(wider, "a"), member(wider, "x"), blank}, is: Rejoin, admitted: setOf(2)},
		"unless the address of the seat is listed": {statuses: []Status{member(wider, "a"), member(wider, "x"), blank, {}, {}}, is: Shelve, admitted: setOf(2)},
		"a snapshot of a larger group stops":       {statuses: []Status{restarted(a)}, is: Stuck, stop: ShortList},
		"until it is forced":                       {statuses: []Status{restarted(a)}, force: true, is: Recover, admitted: setOf(0)},
		"force does not shrink a live group":       {statuses: []Status{a}, force: true, is: Stuck, stop: ShortList},
		"the later epoch wins over a head count":   {statuses: []Status{restarted(a), restarted(b), restarted(spare(shrunk, "c"))}, is: Shelve, admitted: setOf(1, 2)},

		"a half-made seal is completed": {
			statuses: []Status{sealed(abc, "a", 1, wider), b, c, spare(abc, "x"), spare(abc, "y")}, is: Resize, admitted: All(3),
		},
		"but not by a minority": {
			statuses: []Status{sealed(abc, "a", 1, wider), silent, silent, spare(abc, "x"), spare(abc, "y")}, is: Stuck, stop: ResizeCut,
		},
		"and is dropped if its new masters are gone": {statuses: []Status{sealed(abc, "a", 1, xyz), b, c, silent, silent, silent}, is: Rejoin, admitted: setOf(0)},
		"a chosen resize is finished": {
			statuses: []Status{sealed(abc, "a", 1, wider), sealed(abc, "b", 1, wider), silent, spare(abc, "x"), silent}, is: Resize, admitted: setOf(0, 3),
		},
		"a member that missed it is sealed if the copy needs it": {
			statuses: []Status{restarted(sealed(abc, "a", 1, wider)), sealed(abc, "b", 1, wider), c, spare(abc, "x"), spare(abc, "y")}, is: Resize, admitted: setOf(2),
		},
		"or waits for its new members":   {statuses: []Status{sealed(alone, "a", 1, axy), silent, silent}, is: Stuck, stop: ResizeCut},
		"or is reopened by force":        {statuses: []Status{sealed(alone, "a", 1, axy), silent, silent}, force: true, is: Recover, admitted: setOf(0)},
		"or is recovered on new masters": {statuses: []Status{sealed(alone, "a", 1, axy), marked("p", long), blank}, is: Recover, admitted: All(3)},
		"one that may be chosen keeps the old masters from recovering": {
			statuses: []Status{silent, restarted(sealed(abc, "b", 1, shrunk)), blank}, is: Stuck, stop: ResizeCut,
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := next(memoryOf(len(want.statuses)), want.force, want.statuses...)
			assert.Equal(t, want.is, plan.Case)
			assert.Equal(t, want.stop, plan.Stop)
			assert.Equal(t, want.admitted, admitted(plan))
		})
	}
}

func TestWithoutAddressesABlankServerIsNotToldFromASpare(t *testing.T) {
	statuses := []Status{member(abc, "a"), member(abc, "b"), marked("x", long), marked("y", long)}
	memory := NewMemory(make([]string, 4), false)
	assert.Equal(t, Unrecognised, next(memory, false, statuses...).Stop)

	memory.Observe(3, member(abc, "c").Presence)
	assert.Equal(t, setOf(2), admitted(next(memory, false, statuses...)), "a client that remembers the member shelves the other")
}

func TestAnOldListInAnotherSpellingRecoversNothingOnRemovedServers(t *testing.T) {
	moved := at(inEpoch(2, rosterOf("a", "d", "e")), 0, 3, 4)
	statuses := []Status{member(moved, "a"), marked("x", long), marked("y", long)}
	unnamed := NewMemory(make([]string, 3), false)
	assert.Equal(t, Unrecognised, next(unnamed, false, statuses...).Stop)

	for i := 1; i < 3; i++ {
		statuses[i].Told = Telling{Past: Past{Roster: moved}, Named: true}
	}
	assert.Equal(t, Recover, next(unnamed, false, statuses...).Case, "a client that remembered them has said who they are")
}

func TestAClientWithoutAddressesLeavesAMasterOfAnEarlierGroupAlone(t *testing.T) {
	earlier, later := rosterOf("x", "y", "z"), inEpoch(2, abc)
	earlier.Group = "h"
	plan := next(NewMemory(make([]string, 3), false), false, member(later, "a"), member(later, "b"), restarted(member(earlier, "z")))
	assert.Zero(t, admitted(plan))
}

func TestOfTwoGroupsThatStoppedOnTheSameServersOnlyForceRecoversOne(t *testing.T) {
	earlier, later := rosterOf("x", "y"), inEpoch(2, rosterOf("a", "b"))
	earlier.Group = "h"
	told := withPast(marked("c", long), 2, time.Second)
	told.Told = Telling{Past: Past{Roster: later}, Named: true}
	assert.Equal(t, TwoGroups, choose(restarted(member(earlier, "x")), told).Stop)
	assert.Equal(t, TwoGroups, choose(member(earlier, "x"), told).Stop, "a master still votes")
	assert.Equal(t, Recover, next(memoryOf(2), true, restarted(member(earlier, "x")), told).Case)
}

func TestARecoverWaitsForTheLongestLeaseThatAMasterShowsOrTheClientRemembers(t *testing.T) {
	const lease = 30 * time.Second
	theirs := inEpoch(0, rosterOf("x", "y", "z"))
	theirs.Group = "h"
	assert.Equal(t, lease, surveyOf(member(abc, "a"), member(abc, "b"), withPast(member(theirs, "z"), 3, lease)).LongestLease())
	memory := memoryOf(3, withPast(member(abc, "a"), 3, lease))
	assert.Equal(t, lease, NewSurvey([]Status{marked("x", 0), marked("y", 0), silent}, memory).LongestLease())
}

func TestARecoverTakesNoLockFromASpare(t *testing.T) {
	alone := inEpoch(2, rosterOf("a"))
	plan := choose(restarted(member(alone, "a")), spare(alone, "b"))
	assert.Equal(t, Recover, plan.Case)
	assert.Equal(t, setOf(0), plan.Sources)
	assert.Equal(t, setOf(1), plan.Archives)
}

// A holder puts its key back on masters that have restarted, and none of those votes.
func TestARecoverCopiesLeasesFromMastersThatDoNotVote(t *testing.T) {
	plan := choose(member(abc, "a"), restarted(member(abc, "b")), restarted(member(abc, "c")))
	require.Equal(t, Recover, plan.Case)
	assert.Equal(t, setOf(0, 1, 2), plan.Sources)
}

func TestARecoverKeepsTheGroupsIdAndSize(t *testing.T) {
	plan := choose(restarted(member(abc, "a")), marked("x", long), silent, spare(abc, "y"), spare(abc, "z"))
	require.Equal(t, setOf(0, 1), admitted(plan))
	roster := plan.Admissions[0].Seating.Roster
	assert.Equal(t, abc.Group, roster.Group)
	assert.Len(t, roster.Seats, 3)
	assert.Contains(t, roster.Seats, Occupant{Address: AddressHint("2")}, "the silent master's seat is kept for it")
	assert.Equal(t, setOf(3, 4), plan.Archives)
}

func TestOnlyNamedMastersKeepALeaseThroughARecover(t *testing.T) {
	told := func(s Status) Status {
		s.Seats, s.Told = 1, Telling{Past: Past{Roster: rosterOf("a")}}
		return s
	}
	assert.Equal(t, setOf(0), surveyOf(told(marked("x", 0)), told(marked("y", 0))).Caretakers)
}

func TestAMasterThatARecoverLeftVacantIsNoSpare(t *testing.T) {
	recovered := inEpoch(2, Roster{Group: "g", Seats: []Occupant{{Nonce: "a"}, {Nonce: "b"}, {}}})
	late := marked("x", long)
	late.Seating = Seating{Nonce: "x", Seat: NoSeat, Roster: recovered}
	assert.Equal(t, Rejoin, choose(member(recovered, "a"), member(recovered, "b"), late).Case)
}

func TestThePinOfAnAbandonedRepairIsNoEvidence(t *testing.T) {
	pinned := marked("x", long)
	pinned.Seating = Seating{Nonce: "x", Seat: NoSeat, Roster: inEpoch(2, rosterOf("a", "b", "x"))}
	assert.Equal(t, setOf(0, 1), surveyOf(member(abc, "a"), member(abc, "b"), pinned).Voters)
}

func TestOnlyMastersThatKeptTheirNonceCount(t *testing.T) {
	earlier := []Status{marked("x", 0), marked("y", 0), silent}
	assert.Equal(t, Resurvey, Choose(earlier, surveyOf(marked("x", 0), marked("z", 0), silent), false, clock).Case)
	assert.Equal(t, Found, Choose(earlier, surveyOf(earlier...), false, clock).Case)
}

func TestASurvivorThatMissesOneSurveyStillCounts(t *testing.T) {
	x, y := marked("x", 5*time.Second), marked("y", 5*time.Second)
	plan := next(memoryOf(3, x, y, withPast(member(abc, "c"), 3, 30*time.Second)), false, x, y, silent)
	assert.Equal(t, Recover, plan.Case)
	assert.Greater(t, plan.Wait, 25*time.Second)
}

func TestAClientThatRemembersItsGroupRecoversItAfterAFlush(t *testing.T) {
	running := func(run string, s Status) Status {
		s.Run = run
		return s
	}
	seen := []Status{running("1", member(abc, "a")), running("2", member(abc, "b")), running("3", member(abc, "c"))}
	flushed := []Status{running("1", marked("x", long)), running("2", marked("y", long)), running("3", marked("z", long))}
	memory := memoryOf(3, seen...)
	memory.Peak = 2 * clock
	plan := next(memory, false, flushed...)
	assert.Equal(t, Recover, plan.Case)
	assert.EqualValues(t, 2*clock, plan.Floor)
	assert.Equal(t, Recover, next(memory, false, flushed[0], flushed[1], silent).Case)

	told := memoryOf(3)
	told.Existing = true
	plan = next(told, false, marked("x", 0), marked("y", 0), marked("z", 0))
	assert.Equal(t, Recover, plan.Case)
	assert.GreaterOrEqual(t, plan.Wait, DefaultRecoveryWait)
}

func TestARecoverWaitsForTheLongestLeaseUpToItsCapAndNeverLessThanARound(t *testing.T) {
	a := member(rosterOf("a", "b", "c"), "a")
	for _, c := range []struct{ lease, limit, wait time.Duration }{
		{lease: 30 * time.Second, limit: time.Minute, wait: 30 * time.Second},
		{lease: 30 * time.Second, limit: 5 * time.Second, wait: 5 * time.Second},
		{lease: time.Second, limit: time.Minute, wait: VoteLifetime},
	} {
		memory := memoryOf(3)
		memory.RecoveryWait = c.limit
		plan := next(memory, false, withPast(a, 3, c.lease), marked("x", 0), marked("y", 0))
		assert.Equal(t, Recover, plan.Case)
		assert.GreaterOrEqual(t, plan.Wait, c.wait, "%+v", c)
		assert.Less(t, plan.Wait, c.wait+time.Second, "%+v", c)
	}
}

func TestARejoinAnnouncesItsOccupantToEverySourceAndInheritsTheirRosters(t *testing.T) {
	five := rosterOf("a", "b", "c", "d", "e")
	newer := five.with(3, Occupant{Generation: 1, Nonce: "d2"})
	witness := member(newer, "b")
	witness.Seating.Promised = 7
	plan := choose(member(five, "a"), witness, member(five, "c"), silent, marked("x", long))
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
	assert.Equal(t, 3, choose(member(five, "a"), member(five, "b"), member(five, "c"), silent, target).Admissions[0].Seating.Seat)
}

func TestWhatOneReplyShowsRevokesTheVotesOfAReplacedMaster(t *testing.T) {
	memory := memoryOf(3, member(abc, "a"), member(abc, "b"), member(abc, "c"))
	replaced := abc.with(0, Occupant{Generation: 1, Nonce: "x"})
	assert.Equal(t, setOf(0), memory.Observe(1, member(replaced, "b").Presence))
	memory.Observe(1, Presence{Standing: Unmarked})
	memory.Observe(0, member(abc, "a").Presence)
	assert.Equal(t, setOf(2), memory.Membership.Voters, "even after the witness has lost its data")
}

func TestAnotherGroupsMasterHasNoVoteAndIsLeftAlone(t *testing.T) {
	theirs := Roster{Group: "h", Epoch: 2, Seats: []Occupant{{Nonce: "x"}, {Nonce: "y"}, {Nonce: "z"}}}
	for _, stranger := range []Status{member(theirs, "x"), restarted(member(theirs, "x"))} {
		survey := surveyOf(stranger, member(abc, "b"), member(abc, "c"))
		assert.Equal(t, setOf(1, 2), survey.Voters)
		assert.Equal(t, setOf(0), survey.Strangers)
		assert.Empty(t, Choose(nil, survey, false, clock).Marks)
	}

	one, other := rosterOf("a"), rosterOf("b")
	other.Group = "h"
	assert.Zero(t, surveyOf(member(one, "a"), member(other, "b"), silent).Voters, "two groups of one")
	assert.Zero(t, surveyOf(member(one, "a"), spare(other, "x"), spare(other, "y")).Voters, "a spare may have a seat by now")

	survey := NewSurvey([]Status{member(theirs, "x"), silent, silent}, memoryOf(3, silent, member(abc, "b"), member(abc, "c")))
	assert.True(t, survey.Tied, "a mistyped address does not lead a client away from the group that it has used")
}

func TestAResizeCarriesOnTheLatestAcceptedProposal(t *testing.T) {
	older, later := rosterOf("a"), rosterOf("b")
	plan := surveyOf(sealed(abc, "a", 1, older), sealed(abc, "b", 2, later), member(abc, "c")).Propose(setOf(2), clock)
	for _, change := range plan.Admissions {
		assert.Equal(t, Proposal{Ballot: 3, Roster: later}, *change.Seating.Next)
	}
	require.Len(t, plan.Announcements, 3)
}

func TestOnlyOneBallotOnAMajorityIsChosen(t *testing.T) {
	plan := choose(sealed(abc, "a", 1, inEpoch(2, rosterOf("a"))), sealed(abc, "b", 2, inEpoch(3, rosterOf("b"))), silent)
	require.Len(t, plan.Admissions, 2)
	assert.Equal(t, Sealed, plan.Admissions[0].Standing)
}

func TestALostResizeWaitsForTheLeasesThatItMayHaveGranted(t *testing.T) {
	old := withPast(sealed(rosterOf("a"), "a", 1, at(inEpoch(2, rosterOf("x")), 1)), 1, 30*time.Second)
	assert.Greater(t, choose(old, marked("p", 0)).Wait, 30*time.Second)
}

func TestAResizeThatMayNotBeChosenWaitsForTheOldMastersToo(t *testing.T) {
	accepted := withPast(sealed(abc, "a", 1, at(inEpoch(2, rosterOf("x")), 3)), 3, 30*time.Second)
	plan := choose(accepted, marked("p", 0), marked("q", 0), marked("r", long))
	assert.Equal(t, Recover, plan.Case)
	assert.Greater(t, plan.Wait, 30*time.Second)
}

func TestANewEpochWritesToEveryMasterThatItCounted(t *testing.T) {
	plan := choose(restarted(member(abc, "a")), marked("x", long), marked("y", 0))
	assert.Len(t, plan.Pins, 3)
	assert.Len(t, plan.Admissions, 2)
}

func TestANewStayOrEpochRevokesEarlierVotes(t *testing.T) {
	memory := memoryOf(3, member(abc, "a"), member(abc, "b"), member(abc, "c"))
	assert.Equal(t, setOf(0), memory.Observe(0, member(abc.with(0, Occupant{Generation: 1, Nonce: "x"}), "x").Presence))
	assert.Equal(t, All(3), memory.Observe(1, member(inEpoch(2, rosterOf("x", "b", "c")), "b").Presence))
}

func TestASeatingFromAnEarlierStayGivesNoVote(t *testing.T) {
	readmitted := member(abc, "c")
	readmitted.Nonce = "x"
	assert.Equal(t, setOf(0, 1), surveyOf(member(abc, "a"), member(abc, "b"), readmitted).Voters)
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
		plan := choose(statuses...)
		for i := range plan.Targets.Each() {
			reached[plan.Case]++
			age := statuses[i].MarkAge
			switch plan.Case {
			case Rejoin:
				require.True(t, age > VoteLifetime && Of(n).Blocks(plan.Sources) && plan.Sources&^survey.With(Member) == 0, "%+v", statuses)
			case Recover:
				require.True(t, age > max(VoteLifetime, survey.LongestLease()) && Of(n).IsMajority(plan.Targets) && plan.Floor >= clock, "%+v", statuses)
			default:
				require.True(t, plan.Case == Found && !survey.Used() && Of(n).IsMajority(plan.Targets) && plan.Floor >= clock, "%+v", statuses)
			}
		}
	}
	assert.Len(t, reached, 3)
}
