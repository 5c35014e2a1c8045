package launch

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Without the reservation, 500 draws from the range would all but surely repeat.
func TestAReservedPortIsNotGivenAgainWhileNothingListens(t *testing.T) {
	seen := map[int]bool{}
	for range 500 {
		port, err := ReservePort()
		require.NoError(t, err)
		t.Cleanup(port.Release)
		require.False(t, seen[port.Number], "port %d given twice", port.Number)
		seen[port.Number] = true
	}
}
