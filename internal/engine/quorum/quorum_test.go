package quorum

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func setOf(masters ...int) (set Set) {
	for _, master := range masters {
		set |= Only(master)
	}
	return set
}

func TestMajorityAndBlockingAreTheSmallestThatMeetEveryMajority(t *testing.T) {
	for n := 1; n <= MaxMasters; n++ {
		assert.Greater(t, 2*Of(n).Majority(), n)
		assert.LessOrEqual(t, 2*(Of(n).Majority()-1), n)
		assert.Equal(t, n+1, Of(n).Blocking()+Of(n).Majority())
	}
}

func TestValidity(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct{ ttl, elapsed, want time.Duration }{
		"drift is 1% and 2 ms":       {10_000 * ms, 0, 9898 * ms},
		"the round is taken off":     {10_000 * ms, 500 * ms, 9398 * ms},
		"a round at the limit":       {10_000 * ms, VoteLifetime, 6898 * ms},
		"a round past the limit":     {time.Hour, VoteLifetime + 1, 0},
		"a round as long as the TTL": {100 * ms, 100 * ms, 0},
		"a TTL within the drift":     {2 * ms, 0, 0},
	} {
		assert.Equal(t, c.want, Validity(c.ttl, c.elapsed), name)
	}
}

func TestOnlyDecidedVerdictsAreFinal(t *testing.T) {
	for verdict, final := range map[Verdict]bool{Pending: false, Doubtful: false, Won: true, Refused: true, NoQuorum: true} {
		assert.Equal(t, final, verdict.Final(), "verdict %d", verdict)
	}
}

func TestSet(t *testing.T) {
	set := setOf(63, 2, 5)
	assert.Equal(t, []int{2, 5, 63}, slices.Collect(set.Each()))
	assert.Equal(t, 3, set.Len())
	assert.Equal(t, 2, set.First())
	assert.True(t, set.Has(63))
	assert.False(t, set.Has(3))
	assert.Equal(t, setOf(0, 1, 2), All(3))
	assert.Equal(t, MaxMasters, All(MaxMasters).Len())
	assert.Empty(t, slices.Collect(Set(0).Each()))
}
