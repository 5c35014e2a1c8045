package quorum

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// another makes roster that of a second group, whose servers have the addresses of these places.
func another(roster Roster, places ...int) Roster {
	roster.Group = "h"
	return at(roster, places...)
}

func TestAListStopsIfEachOfTwoGroupsCouldHaveAMajorityInIt(t *testing.T) {
	a, b, c := member(abc, "a"), member(abc, "b"), member(abc, "c")
	xyz, lone := another(rosterOf("x", "y", "z"), 7, 8, 9), another(rosterOf("x"), 7)
	x, y := member(xyz, "x"), member(xyz, "y")
	for name, want := range map[string]struct {
		statuses []Status
		tied     bool
		voters   Set
	}{
		"a stranger beside a majority":       {statuses: []Status{a, b, x}, voters: setOf(0, 1)},
		"two majorities":                     {statuses: []Status{a, b, c, x, y}, tied: true},
		"a group of one beside a majority":   {statuses: []Status{a, b, member(lone, "x")}, tied: true},
		"a silent server could be of either": {statuses: []Status{a, b, x, silent}, tied: true},
		"so could a blank one":               {statuses: []Status{a, b, x, marked("p", long)}, tied: true},
		"and a spare":                        {statuses: []Status{a, b, x, spare(abc, "p")}, tied: true},
		"a group that has stopped counts":    {statuses: []Status{a, b, restarted(member(lone, "x"))}, tied: true},
		"neither has a majority":             {statuses: []Status{a, x}, tied: true},
	} {
		t.Run(name, func(t *testing.T) {
			survey := surveyOf(want.statuses...)
			assert.Equal(t, want.tied, survey.Tied)
			assert.Equal(t, want.voters, survey.Voters)
			if want.tied {
				assert.Equal(t, TwoGroups, choose(want.statuses...).Stop)
			}
		})
	}
}

// Spares may have joined any group since they last answered, but they have no seat in their own.
func TestASpareCountsForEitherGroupAndHasASeatInNeither(t *testing.T) {
	xyz := another(rosterOf("x", "y", "z"), 7, 8, 9)
	assert.Equal(t, setOf(0, 1), surveyOf(member(abc, "a"), member(abc, "b"), spare(xyz, "p")).Voters)
	assert.True(t, surveyOf(member(abc, "a"), spare(xyz, "p"), spare(xyz, "q")).Tied)
}

func TestServersThatWentOnAfterAResizeLeftThemAreAnotherGroup(t *testing.T) {
	moved := at(inEpoch(5, rosterOf("x")), 1)
	for name, want := range map[string]struct {
		epoch int64
		tied  bool
	}{
		"an epoch before the resize": {epoch: 4},
		"an epoch after it":          {epoch: 6, tied: true},
	} {
		left := rosterOf("a")
		left.Epoch = want.epoch
		assert.Equal(t, want.tied, surveyOf(member(left, "a"), member(moved, "x")).Tied, name)
		assert.Equal(t, want.tied, surveyOf(member(moved, "x"), member(left, "a")).Tied, name)
	}
}

func TestARememberedGroupIsDroppedOnceAllItsServersShowAnother(t *testing.T) {
	ours, theirs := rosterOf("a"), another(rosterOf("x"), 1)
	memory := memoryOf(2, member(ours, "a"))
	assert.True(t, NewSurvey([]Status{silent, member(theirs, "x")}, memory).Tied, "its server is silent")
	assert.True(t, NewSurvey([]Status{marked("p", 0), member(theirs, "x")}, memory).Tied, "its server is blank")

	theirs = another(rosterOf("x"), 0)
	assert.Equal(t, setOf(0), NewSurvey([]Status{member(theirs, "x"), silent}, memory).Voters)
}

func TestAStrangerIsTakenOnlyIfMostOfItsGroupsServersVoteInOurs(t *testing.T) {
	ours := inEpoch(2, abc)
	a, b := member(ours, "a"), member(ours, "b")
	for name, want := range map[string]struct {
		statuses []Status
		places   []int
		leftOver bool
	}{
		"its group was on the same servers": {statuses: []Status{a, b}, places: []int{0, 1, 2}, leftOver: true},
		"it has a majority elsewhere":       {statuses: []Status{a, b}, places: []int{0, 7, 2}},
		"one of the two does not vote":      {statuses: []Status{a, restarted(b)}, places: []int{0, 1, 2}},
	} {
		statuses := append(want.statuses, member(another(rosterOf("x", "y", "z"), want.places...), "z"))
		assert.Equal(t, want.leftOver, surveyOf(statuses...).isLeftOver(2), name)
		assert.Equal(t, want.leftOver, admitted(choose(statuses...)).Has(2), name)
	}
}

func TestAForcedRecoveryStopsBothGroupsThoughOneHasBegunAResize(t *testing.T) {
	ours, theirs := inEpoch(3, abc), another(rosterOf("x"), 2)
	survey := surveyOf(sealed(ours, "a", 1, inEpoch(4, rosterOf("p", "q", "r"))), member(ours, "b"), member(ours, "c"), member(theirs, "x"))
	require.True(t, survey.Tied)
	marks := Choose(nil, survey, true, clock).Marks
	require.Len(t, marks, 4)
	for _, mark := range marks {
		assert.True(t, mark.Demote, "master %d", mark.Master)
	}
}

func TestAForcedRecoveryStopsBothGroupsAndWaitsForTheLeasesOfBoth(t *testing.T) {
	const lease = 30 * time.Second
	ours, theirs := inEpoch(2, abc), another(rosterOf("x"), 2)
	statuses := []Status{member(ours, "a"), member(ours, "b"), withPast(member(theirs, "x"), 1, lease)}
	survey := surveyOf(slices.Clone(statuses)...)
	require.True(t, survey.Tied)

	plan := Choose(nil, survey, true, clock)
	require.Len(t, plan.Marks, 3)
	for _, mark := range plan.Marks {
		assert.True(t, mark.Demote, "master %d", mark.Master)
		assert.False(t, mark.Contested || mark.Replaced, "master %d", mark.Master)
		statuses[mark.Master] = plan.marked(mark, survey, string(rune('p'+mark.Master)))
	}
	plan = next(memoryOf(3), true, statuses...)
	assert.Equal(t, Recover, plan.Case)
	assert.GreaterOrEqual(t, plan.Wait, lease)
}
