package quorum

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTally(t *testing.T) {
	for name, c := range map[string]struct {
		n       int
		answers []Answer
		verdict Verdict
		holding bool
	}{
		"no answer yet":                   {3, nil, Pending, false},
		"a majority held it":              {5, []Answer{Held, Held, Held}, Won, true},
		"half held it":                    {4, []Answer{Held, Held}, Pending, false},
		"half lacks it":                   {4, []Answer{Missing, Regained}, Refused, false},
		"a minority is regained":          {5, []Answer{Held, Held, Regained}, Doubtful, true},
		"regained while a holder is down": {3, []Answer{Held, Unknown, Regained}, Doubtful, true},
		"a regained majority was lost":    {5, []Answer{Held, Held, Regained, Regained, Regained}, Refused, false},
		"a silent master would decide":    {3, []Answer{Held, Missing}, Doubtful, false},
		"a majority fails":                {3, []Answer{Held, Unknown, Unknown}, NoQuorum, false},
		"unsent counts as lacking":        {3, []Answer{Unsent, Missing}, Refused, false},
		"unsent is not an answer":         {3, []Answer{Unsent, Unknown}, NoQuorum, false},
	} {
		t.Run(name, func(t *testing.T) {
			tally := NewTally(c.n)
			for master, answer := range c.answers {
				tally.Add(master, answer)
				tally.Add(master, Held) // only the first answer counts
			}
			assert.Equal(t, c.verdict, tally.Verdict())
			assert.Equal(t, c.holding, tally.Holding())
			assert.Equal(t, len(c.answers) == c.n, tally.Complete())
		})
	}
}

// TestTallyOverEverySequence tries all answers of up to six masters.
func TestTallyOverEverySequence(t *testing.T) {
	var explore func(tally Tally, answered, held, keys int)
	explore = func(tally Tally, answered, held, keys int) {
		before := tally.Verdict()
		require.Equal(t, 2*held > tally.n, before == Won, "%+v", tally)
		require.Equal(t, 2*keys > tally.n && before != Refused, tally.Holding(), "%+v", tally)
		if answered == tally.n {
			require.NotEqual(t, Pending, before, "a complete round must not be waited for: %+v", tally)
			return
		}
		for answer := range answerKinds {
			next := tally
			next.Add(answered, answer)
			if before == Won || before == Refused {
				require.Equal(t, before, next.Verdict(), "a later answer overturned %+v", tally)
			}
			switch answer {
			case Held:
				explore(next, answered+1, held+1, keys+1)
			case Regained:
				explore(next, answered+1, held, keys+1)
			default:
				explore(next, answered+1, held, keys)
			}
		}
	}
	for n := 1; n <= 6; n++ {
		explore(NewTally(n), 0, 0, 0)
	}
}
