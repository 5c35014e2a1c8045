package quorum

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// step is one reply. It returns the masters to ask next.
type step func(*Attempt) Set

// granted is the grant of a request that may have run twice.
func granted(master int, counter int64) step {
	return func(a *Attempt) Set { return a.Granted(master, counter, true) }
}

func grantedOnce(master int, counter int64) step {
	return func(a *Attempt) Set { return a.Granted(master, counter, false) }
}

func passed(master int, token, counter int64) step {
	return func(a *Attempt) Set { return a.Passed(master, token, counter, 20) }
}

func denied(master int) step { return func(a *Attempt) Set { a.Denied(master); return 0 } }
func failed(master int) step { return func(a *Attempt) Set { a.Failed(master); return 0 } }

func endorsed(master int, token int64) step {
	return func(a *Attempt) Set { a.Endorsed(master, token); return 0 }
}

func notHeld(master int, token int64) step {
	return func(a *Attempt) Set { a.NotHeld(master, token); return 0 }
}

func TestAttempt(t *testing.T) {
	// unequal leaves five masters in the second round, with 7 endorsed by master 1.
	unequal := func(more ...step) []step {
		return append([]step{granted(0, 5), granted(1, 7), granted(2, 6)}, more...)
	}
	unbroken := func(more ...step) []step {
		return append([]step{grantedOnce(0, 5), grantedOnce(1, 7), grantedOnce(2, 6)}, more...)
	}
	for name, c := range map[string]struct {
		n       int
		steps   []step
		verdict Verdict
		token   int64
		rounds  int
		ask     Set // after the last step
	}{
		"one master":                               {1, []step{granted(0, 4)}, Won, 4, 1, 0},
		"equal grants win in one round":            {5, []step{granted(0, 4), granted(3, 4), granted(4, 4)}, Won, 4, 1, 0},
		"half is no majority":                      {4, []step{granted(0, 4), granted(1, 4)}, Pending, 4, 1, 0},
		"a grant counts once":                      {3, []step{granted(0, 4), granted(0, 4), granted(0, 5)}, Pending, 4, 1, 0},
		"a won token stays":                        {3, []step{granted(0, 4), granted(1, 4), granted(2, 9), passed(2, 4, 9)}, Won, 4, 1, 0},
		"a majority denies":                        {3, []step{denied(0), denied(1)}, Refused, 0, 1, 0},
		"half denies":                              {4, []step{denied(0), denied(1), granted(2, 1)}, Refused, 1, 1, 0},
		"a majority fails":                         {3, []step{failed(0), failed(1)}, NoQuorum, 0, 1, 0},
		"a silent master would decide":             {3, []step{granted(0, 4), denied(1)}, Doubtful, 4, 1, 0},
		"the deciding master fails":                {3, []step{granted(0, 4), denied(1), failed(2)}, Refused, 4, 1, 0},
		"too few answer to tell why":               {3, []step{denied(0), failed(1)}, Pending, 0, 1, 0},
		"a failed master is not asked":             {3, []step{failed(2), granted(0, 4), granted(1, 5)}, Pending, 5, 2, setOf(0)},
		"unequal grants need endorsing":            {5, unequal(), Pending, 7, 2, setOf(0, 2, 3, 4)},
		"endorsements win the second round":        {5, unequal(endorsed(0, 7), endorsed(2, 7)), Won, 7, 2, 0},
		"an endorsement counts once":               {5, unequal(endorsed(0, 7), endorsed(0, 7)), Pending, 7, 2, 0},
		"a late grant of the token endorses it":    {5, unequal(endorsed(0, 7), granted(3, 7)), Won, 7, 2, 0},
		"a late grant above it does not":           {5, unequal(endorsed(0, 7), granted(3, 8)), Pending, 7, 2, 0},
		"a late grant below it does not":           {5, unequal(endorsed(0, 7), granted(3, 6)), Pending, 7, 2, 0},
		"a late denial is ignored":                 {5, unequal(denied(3), denied(4)), Pending, 7, 2, 0},
		"a passed token is raised":                 {5, unequal(endorsed(0, 7), passed(2, 7, 9)), Pending, 29, 3, All(5)},
		"a counter at the token passed":            {5, unequal(endorsed(0, 7), passed(2, 7, 7)), Pending, 27, 3, All(5)},
		"other names do not pass it":               {5, unbroken(passed(0, 7, 90), passed(2, 7, 7)), Won, 7, 2, 0},
		"a grant above it does":                    {5, unbroken(grantedOnce(3, 40), passed(3, 7, 40)), Pending, 60, 3, All(5)},
		"once only":                                {5, unbroken(grantedOnce(3, 40), passed(0, 7, 9), passed(0, 60, 90), passed(1, 60, 90), passed(3, 60, 90)), Won, 60, 3, 0},
		"a master that has not granted":            {5, unbroken(passed(3, 7, 9)), Pending, 29, 3, All(5)},
		"an endorser has not passed":               {5, unequal(granted(3, 7), passed(3, 7, 7)), Pending, 7, 2, 0},
		"endorsements of an old token are revoked": {5, unequal(passed(2, 7, 9), endorsed(0, 7), endorsed(3, 29), endorsed(4, 29)), Pending, 29, 3, 0},
		"so are refusals of it":                    {5, unequal(passed(2, 7, 9), notHeld(0, 7), notHeld(3, 7), notHeld(4, 7), passed(1, 7, 50)), Pending, 29, 3, 0},
		"the third round wins":                     {5, unequal(passed(2, 7, 9), endorsed(0, 29), endorsed(1, 29), endorsed(2, 29)), Won, 29, 3, 0},
		"the keys are gone":                        {5, unequal(notHeld(0, 7), notHeld(3, 7), notHeld(4, 7)), Refused, 7, 2, 0},
		"or gone by the third round":               {5, unequal(passed(2, 7, 9), notHeld(0, 29), notHeld(3, 29), notHeld(4, 29)), Refused, 29, 3, 0},
		"the endorsers fail":                       {5, unequal(failed(0), failed(3), failed(4)), NoQuorum, 7, 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			a := NewAttempt(Of(c.n))
			var ask Set
			for _, step := range c.steps {
				ask = step(&a)
			}
			assert.Equal(t, c.verdict, a.Verdict())
			assert.Equal(t, c.token, a.Token())
			assert.Equal(t, c.rounds, a.Rounds())
			assert.Equal(t, c.ask, ask)
		})
	}
}

func TestAStrideOfZeroStillRaisesTheToken(t *testing.T) {
	a := NewAttempt(Of(2))
	a.Granted(0, 1, true)
	a.Granted(1, 2, true)
	a.Passed(0, 2, 2, 0)
	assert.Greater(t, a.Token(), int64(2))
}
