package round

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/script"
)

func TestLeftoversAreKeptForThreeSecondsAndThenDropped(t *testing.T) {
	var l leftovers
	now := time.Now()
	for second := range 60 {
		now = now.Add(time.Second)
		l.add(strconv.Itoa(second), now, &script.Claim{})
		require.Len(t, l.of(strconv.Itoa(max(second-3, 0)), now), 1)
		require.Empty(t, l.of(strconv.Itoa(second-6), now))
	}
}

func TestANameKeepsItsLatestLeftovers(t *testing.T) {
	var l leftovers
	var all []*script.Claim
	now := time.Now()
	for i := range 3 * maxLeftovers {
		now = now.Add(time.Second)
		all = append(all, &script.Claim{Value: strconv.Itoa(i)})
		l.add("x", now, all[i])
	}
	require.Equal(t, all[2*maxLeftovers:], l.of("x", now))
}
