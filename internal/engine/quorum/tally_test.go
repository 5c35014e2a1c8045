package quorum

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestTallyOverEverySequence tries all answers of up to six masters.
func TestTallyOverEverySequence(t *testing.T) {
	var explore func(Tally)
	explore = func(tally Tally) {
		before, n, next := tally.Verdict(), tally.Config.Seats, Only(tally.Heard().Len())
		require.Equal(t, 2*tally.Yes.Len() > n, before == Won, "%+v", tally)
		require.Equal(t, 2*(n-tally.No.Len()) <= n, before == Refused, "%+v", tally)
		if tally.Heard() == All(n) {
			require.NotEqual(t, Pending, before, "a complete round must not be waited for: %+v", tally)
			return
		}
		yes, no, failed := tally, tally, tally
		yes.Yes, no.No, failed.Failed = tally.Yes|next, tally.No|next, tally.Failed|next
		for _, later := range []Tally{yes, no, failed} {
			explore(later)
		}
	}
	for n := 1; n <= 6; n++ {
		explore(Tally{Config: Of(n)})
	}
}

func TestSparesThatFailDoNotEndARound(t *testing.T) {
	tally := Tally{Config: Config{Listed: 5, Seats: 3}, Failed: setOf(2, 3, 4)}
	assert.Equal(t, Pending, tally.Verdict())
	tally.Yes = setOf(0, 1)
	assert.Equal(t, Won, tally.Verdict())
}

func TestExtension(t *testing.T) {
	type answer struct {
		master        int
		marked, holds bool
	}
	has, lacks := func(i int) answer { return answer{i, false, true} }, func(i int) answer { return answer{i, false, false} }
	markedHas, markedLacks := func(i int) answer { return answer{i, true, true} }, func(i int) answer { return answer{i, true, false} }
	for name, c := range map[string]struct {
		answers []answer
		verdict Verdict
		asked   Set
	}{
		"a majority has it":                  {[]answer{has(0), has(1), has(2)}, Won, 0},
		"a late lack is restored":            {[]answer{has(0), has(1), has(2), lacks(3)}, Won, setOf(3)},
		"nothing is restored on too few":     {[]answer{has(0), lacks(1)}, Pending, 0},
		"a minority is restored":             {[]answer{has(0), lacks(1), lacks(2)}, Pending, setOf(1, 2)},
		"restored keys win":                  {[]answer{has(0), lacks(1), lacks(2), has(1), has(2)}, Won, setOf(1, 2)},
		"a majority that lacks it is a loss": {[]answer{lacks(0), lacks(1), lacks(2)}, Refused, 0},
		"marked masters show no loss":        {[]answer{markedLacks(0), markedLacks(1), markedLacks(2)}, Pending, setOf(0, 1, 2)},
		"a marked majority keeps it":         {[]answer{markedHas(0), markedHas(1), markedHas(2)}, Won, 0},
		"marked and members do not add up":   {[]answer{has(0), has(1), markedHas(2), markedLacks(3)}, Doubtful, 0},
	} {
		t.Run(name, func(t *testing.T) {
			e := NewExtension(Of(5))
			var asked Set
			for _, a := range c.answers {
				asked |= e.Answered(a.master, a.marked, a.holds)
			}
			assert.Equal(t, c.verdict, e.Verdict())
			assert.Equal(t, c.asked, asked)
		})
	}
}
