package round

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAStrideOutrunsABusyNameAndStaysBehindTheClock(t *testing.T) {
	for roundTrip := 10 * time.Microsecond; roundTrip < 3*time.Second; roundTrip += roundTrip / 4 {
		micros := roundTrip.Microseconds()
		for range 100 {
			jump := stride(roundTrip)
			require.Less(t, jump, micros/2, "in %v", roundTrip)
			require.Greater(t, jump, micros/10, "in %v", roundTrip)
		}
	}
}
