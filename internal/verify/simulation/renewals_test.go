package simulation

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlock"
)

// The masters can renew every lease about twice in the time that a holder has for it, and not ten times.
func TestManyLeasesOutlastARecoverOnSlowMasters(t *testing.T) {
	const leases = 1500
	var lost int
	synctest.Test(t, func(t *testing.T) {
		Scenario{Name: t.Name(), play: func(w *world) {
			w.found(3)
			c := w.clientOn(w.group...)
			names := make([]string, leases)
			for i := range names {
				names[i] = strconv.Itoa(i)
			}
			var locks []*redlock.Lock
			for some := range slices.Chunk(names, 500) {
				locks = append(locks, must(c.TryEach(t.Context(), some, redlock.WithTTL(10*second)))...)
			}
			for _, m := range w.group[:2] {
				m.restartEmpty()
				defer m.slowDown(1200 * time.Microsecond)()
			}
			time.Sleep(11 * second)
			for _, lock := range locks {
				if lock.Validity() == 0 {
					lost++
				}
			}
			c.crash()
		}}.Play(1, false)
	})
	require.Zero(t, lost)
}
