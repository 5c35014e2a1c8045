package round

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/script"
)

func TestLeftoversAreKeptForThreeSecondsAndThenDropped(t *testing.T) {
	var l Leftovers
	now := time.Now()
	for second := range 60 {
		now = now.Add(time.Second)
		l.Add(strconv.Itoa(second), now, &script.Claim{})
		require.Len(t, l.Of(strconv.Itoa(max(second-3, 0)), now), 1)
		require.Empty(t, l.Of(strconv.Itoa(second-6), now))
	}
}

func TestANameKeepsItsLatestLeftovers(t *testing.T) {
	var l Leftovers
	var all []*script.Claim
	now := time.Now()
	for i := range 3 * maxLeftovers {
		now = now.Add(time.Second)
		all = append(all, &script.Claim{Value: strconv.Itoa(i)})
		l.Add("x", now, all[i])
	}
	require.Equal(t, all[2*maxLeftovers:], l.Of("x", now))
}
