package round

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLeftoversAreKeptForThreeSecondsAndDoNotPileUp(t *testing.T) {
	var l leftovers
	require.False(t, l.has("0"))
	start := time.Now()
	for second := range 60 {
		l.add(strconv.Itoa(second), start.Add(time.Duration(second)*time.Second))
		require.True(t, l.has(strconv.Itoa(max(second-3, 0))))
		require.False(t, l.has(strconv.Itoa(second-6)))
	}
}
