package quorum

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const rejoinWait = 3032 * time.Millisecond

var (
	errDown = errors.New("down")
	down    = Status{Err: errDown}
	member  = Status{Member: true, Past: true, Nonce: "m"}
)

func marked(nonce string, age time.Duration) Status { return Status{Nonce: nonce, MarkAge: age} }

func TestChoose(t *testing.T) {
	type survey = []Status
	a, b, c := marked("a", 0), marked("b", 0), marked("c", 0)
	ripeA, ripeB := marked("a", rejoinWait), marked("b", rejoinWait)
	founder := Status{Member: true, Past: true, Nonce: "m", Cohort: []string{"m", "a"}}
	knows := func(ttl time.Duration) Status { return Status{Member: true, Past: true, MaxTTL: ttl} }
	for name, c := range map[string]struct {
		first, second survey // a nil first is the same as second
		force         bool
		want          Plan
	}{
		"all who answer are members": {second: survey{member, down, down}, want: Plan{Case: Whole}},

		"a new group":                   {second: survey{a, b, c}, want: Plan{Case: Found, Targets: All(3)}},
		"a new group with one down":     {second: survey{a, down, c}, want: Plan{Case: Found, Targets: setOf(0, 2)}},
		"a new group of one":            {second: survey{a}, want: Plan{Case: Found, Targets: All(1)}},
		"a new minority":                {second: survey{a, down, down}, want: Plan{Case: Stuck}},
		"wiped between the surveys":     {first: survey{a, b, down}, second: survey{a, c, down}, want: Plan{Case: Stuck}},
		"marked in one survey only":     {first: survey{a, down, down}, second: survey{a, b, down}, want: Plan{Case: Stuck}},
		"unmarked masters":              {second: survey{{}, {}, {}}, want: Plan{Case: Stuck}},
		"only the cohort is adopted":    {second: survey{founder, a, b}, want: Plan{Case: Adopt, Targets: setOf(1)}},
		"a non-member's cohort is void": {second: survey{{Past: true, Cohort: []string{"a"}}, a, down}, want: Plan{Case: Stuck}},

		"a rejoin waits": {
			second: survey{member, member, marked("a", time.Second)},
			want:   Plan{Case: Rejoin, Sources: setOf(0, 1), Wait: rejoinWait - time.Second},
		},
		"a rejoin does not wait for leases": {
			second: survey{knows(time.Hour), member, ripeA},
			want:   Plan{Case: Rejoin, Sources: setOf(0, 1), Targets: setOf(2)},
		},
		"only the ripe rejoin": {
			second: survey{member, member, member, ripeA, marked("b", rejoinWait-1)},
			want:   Plan{Case: Rejoin, Sources: All(3), Targets: setOf(3)},
		},
		"half of an even group is enough to copy from": {
			second: survey{member, member, ripeA, ripeB},
			want:   Plan{Case: Rejoin, Sources: All(2), Targets: setOf(2, 3)},
		},
		"too few to copy from": {second: survey{member, down, ripeA}, want: Plan{Case: Stuck}},

		"a recovery waits for the longest lease": {
			second: survey{knows(10 * time.Second), a, b},
			want:   Plan{Case: Recover, Sources: All(3), Wait: 10102 * time.Millisecond},
		},
		"a recovery waits a minute at most": {
			second: survey{knows(time.Hour), a, b},
			want:   Plan{Case: Recover, Sources: All(3), Wait: 60602 * time.Millisecond},
		},
		"a recovery waits for a majority of marks": {
			second: survey{member, ripeA, b},
			want:   Plan{Case: Recover, Sources: All(3), Wait: rejoinWait},
		},
		"a ripe recovery": {
			second: survey{member, ripeA, ripeB},
			want:   Plan{Case: Recover, Sources: All(3), Targets: setOf(1, 2)},
		},
		"an old snapshot is not a new group": {
			second: survey{{Past: true, Nonce: "a"}},
			want:   Plan{Case: Recover, Sources: All(1), Wait: rejoinWait},
		},
		"nor is one with a master that this client cannot use": {
			second: survey{{Err: errDown, Past: true}, a, b},
			want:   Plan{Case: Recover, Sources: setOf(1, 2), Wait: rejoinWait},
		},
		"nor is one whose survivor misses a survey": {
			first: survey{knows(10 * time.Second), ripeA, ripeB}, second: survey{down, ripeA, ripeB},
			want: Plan{Case: Recover, Sources: setOf(1, 2), Wait: 10102*time.Millisecond - rejoinWait},
		},

		"force waits too": {
			second: survey{member, down, a}, force: true,
			want: Plan{Case: Recover, Sources: setOf(0, 2), Wait: rejoinWait},
		},
		"force recovers": {
			second: survey{member, down, ripeA}, force: true,
			want: Plan{Case: Recover, Sources: setOf(0, 2), Targets: setOf(2)},
		},
		"force prefers a rejoin": {
			second: survey{member, member, ripeA}, force: true,
			want: Plan{Case: Rejoin, Sources: setOf(0, 1), Targets: setOf(2)},
		},
		"force needs a majority": {second: survey{down, down, ripeA}, force: true, want: Plan{Case: Stuck}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.first == nil {
				c.first = c.second
			}
			assert.Equal(t, c.want, Choose(c.first, c.second, c.force))
		})
	}
}

func randomStatus(random *rand.Rand, master int) Status {
	switch random.IntN(8) {
	case 0:
		return down
	case 1, 2:
		return Status{Member: true, Past: true, Nonce: "m", MaxTTL: time.Duration(random.IntN(8)) * time.Second}
	case 3:
		return Status{Past: random.IntN(2) == 0}
	default:
		return marked(strconv.Itoa(master), time.Duration(random.IntN(10))*time.Second)
	}
}

func TestEveryPlanMeetsTheConditionsOfItsCase(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	admitting := map[Case]int{}
	for range 10_000 {
		n := 1 + random.IntN(7)
		first, second := make([]Status, n), make([]Status, n)
		var members Set
		past, longest := false, RoundLimit
		for i := range n {
			first[i] = randomStatus(random, i)
			if second[i] = first[i]; random.IntN(4) == 0 {
				second[i] = randomStatus(random, i)
			}
			if second[i].Member {
				members |= Only(i)
			}
			past, longest = past || first[i].Past || second[i].Past, max(longest, first[i].MaxTTL, second[i].MaxTTL)
		}
		plan := Choose(first, second, false)
		for i := range plan.Targets.Each() {
			admitting[plan.Case]++
			safe := first[i].Outsider() && second[i].Outsider() && second[i].Nonce != "" && first[i].Nonce == second[i].Nonce
			switch age := second[i].MarkAge; plan.Case {
			case Rejoin:
				safe = safe && age > RoundLimit && plan.Sources == members && members.Len()+Size(n) > n
			case Recover:
				safe = safe && age > longest && plan.Targets.Len() >= Size(n) && members&^plan.Sources == 0
			default:
				safe = safe && plan.Case == Found && !past && plan.Targets.Len() >= Size(n)
			}
			require.True(t, safe, "%+v from %+v and %+v", plan, first, second)
		}
	}
	for _, c := range []Case{Rejoin, Found, Recover} {
		assert.Greater(t, admitting[c], 100, "case %d", c)
	}
}
