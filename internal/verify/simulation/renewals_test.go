package simulation

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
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
			locks := c.takeMany(leases)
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

// One master is dead and one has a queue of over a second, through which it works steadily.
func TestARenewalThatIsQueuedAtAWorkingMasterDoesNotFail(t *testing.T) {
	var renewed, failed atomic.Int64
	count := redlock.WithObserver(func(_ context.Context, e redlock.Event) {
		if e.Kind == redlock.EventRenew && e.Err == nil {
			renewed.Add(1)
		} else if e.Kind == redlock.EventRenew {
			failed.Add(1)
		}
	})
	const leases = 1000
	synctest.Test(t, func(t *testing.T) {
		Scenario{Name: t.Name(), play: func(w *world) {
			w.found(3)
			c := w.newClient(w.random, w.group, count)
			c.takeMany(leases)
			c.reachOnly(w.group[:2]...)
			defer w.group[0].slowDown(1200 * time.Microsecond)()
			time.Sleep(6 * second)
			c.crash()
		}}.Play(1, false)
	})
	require.Zero(t, failed.Load())
	require.GreaterOrEqual(t, renewed.Load(), int64(leases))
}

// takeMany takes locks with leases of 10 s, which the judge does not follow.
func (c *client) takeMany(count int) (locks []*redlock.Lock) {
	names := make([]string, count)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	for some := range slices.Chunk(names, 500) {
		locks = append(locks, must(c.TryEach(context.Background(), some, redlock.WithTTL(10*second)))...)
	}
	return locks
}
