package quorum

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Of the group A, B and C, only A and the third server of the list answer, and A has restarted.
// B and C may be granting still, unless the third server is surely C.
func TestAServerThatMayBeAStandInCountsForNoRecoverAndKeepsNoLease(t *testing.T) {
	// In replaced, a server at another address has taken C's seat. In rejoined, C has taken it again.
	replaced := abc.with(2, Occupant{Generation: 1, Nonce: "d", Address: AddressHint("7")})
	rejoined := abc.with(2, Occupant{Generation: 1, Nonce: "d", Address: AddressHint("2")})
	elsewhere := at(abc, 0, 1, 7)
	blank := marked("x", long)
	told := func(s Status, telling Telling) Status {
		s.Seats, s.Told = 3, telling
		return s
	}
	wasC, pinned := blank, blank
	wasC.Seating = member(abc, "c").Seating
	pinned.Seating = member(abc.with(2, Occupant{Generation: 1, Nonce: "x", Address: AddressHint("2")}), "x").Seating
	for name, want := range map[string]struct {
		roster            Roster
		third, remembered Status
		sure              bool
	}{
		"it has the seat's address":              {roster: abc, third: blank, sure: true},
		"its data names the seat":                {roster: elsewhere, third: restarted(member(elsewhere, "c")), sure: true},
		"the client remembers it":                {roster: elsewhere, third: blank, remembered: member(elsewhere, "c"), sure: true},
		"another client remembered it":           {roster: elsewhere, third: told(blank, Telling{Past: Past{Roster: elsewhere}, Named: true}), sure: true},
		"its seat was taken at the same address": {roster: rejoined, third: wasC, sure: true},
		"it is pinned, and known":                {roster: abc, third: told(pinned, Telling{Past: Past{Roster: abc}, Named: true}), sure: true},

		"it is unknown":                          {roster: elsewhere, third: blank},
		"it was told that it is replaced":        {roster: abc, third: told(blank, Telling{Past: Past{Roster: abc}, Replaced: true})},
		"it is only pinned":                      {roster: abc, third: pinned},
		"its data names a seat that has moved":   {roster: replaced, third: wasC},
		"it is remembered in one that has moved": {roster: replaced, third: blank, remembered: member(abc, "c")},
	} {
		t.Run(name, func(t *testing.T) {
			memory := memoryOf(3, silent, silent, want.remembered)
			a := as(Marked, member(want.roster, "a"))
			a.Nonce, a.MarkAge = "p", long
			statuses := []Status{a, silent, want.third}
			assert.Equal(t, want.sure, next(memory, false, statuses...).Case == Recover)
			if want.third.Standing == Marked {
				statuses[2].Seats = 3
				assert.Equal(t, want.sure, NewSurvey(statuses, memory).Caretakers.Has(2))
			}
		})
	}
}

func TestAnUnknownServerRejoinsThroughLiveMembers(t *testing.T) {
	elsewhere := at(abc, 0, 1, 7)
	plan := choose(member(elsewhere, "a"), member(elsewhere, "b"), marked("x", long))
	assert.Equal(t, Rejoin, plan.Case)
	assert.Equal(t, setOf(2), admitted(plan))
}

// Some client may still list a server that never had a seat, in the place of one that has.
func TestAServerThatAResizePassedOverNeverStandsIn(t *testing.T) {
	old := rosterOf("a")
	survey := surveyOf(member(old, "a"), spare(old, "b"), spare(old, "c"), spare(old, "passed over"))
	resized := survey.Propose(setOf(0, 1, 2), clock).Admissions[0].Seating.Next.Roster

	stale := func(last string) Plan {
		return next(NewMemory([]string{"0", "1", last}, false), false, member(resized, "a"), member(resized, "b"), marked("x", long))
	}
	assert.Equal(t, Rejoin, stale("unknown").Case)
	assert.Equal(t, Shelve, stale("3").Case)
}
