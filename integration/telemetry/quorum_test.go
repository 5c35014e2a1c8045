package telemetry_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlocktest"
)

const margin = "redlock.quorum.margin"

func TestTheMarginIsNegativeWhileACallerStillWaits(t *testing.T) {
	bedtest.Slow(t)
	t.Parallel()
	for name, fault := range map[string]struct{ begin, end func(*redlocktest.Master) }{
		"killed": {(*redlocktest.Master).Kill, (*redlocktest.Master).Restart},
		"frozen": {(*redlocktest.Master).Freeze, (*redlocktest.Master).Resume},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			// Counted together with this healthy group, four masters of six would vote.
			other := redlocktest.New(t, 3).NewClient(r.telemetry)
			require.NoError(t, acquire(t.Context(), t, other, "job").Release(t.Context()))
			r.await(series{margin: 1})

			fault.begin(r.Masters[0])
			fault.begin(r.Masters[1])
			waited := make(chan error, 1)
			go func() {
				_, err := r.client.Acquire(t.Context(), "job", redlock.WithTTL(time.Second))
				waited <- err
			}()
			r.await(series{margin: -1})
			require.Empty(t, waited)
			require.NotContains(t, r.collect(), "redlock.acquire.duration no_quorum")

			fault.end(r.Masters[0])
			fault.end(r.Masters[1])
			require.NoError(t, <-waited)
			r.await(series{margin: 1})
		})
	}
}

func TestAClientThatIsGoneStopsCounting(t *testing.T) {
	r := newRig(t)
	dead := redlocktest.New(t, 1)
	dead.Masters[0].Kill()
	client, err := redlock.Dial(t.Context(), dead.Addrs, r.telemetry)
	require.NoError(t, err)
	r.await(series{margin: -1})
	require.NoError(t, client.Close())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		runtime.GC()
		assert.Subset(c, r.collect(), series{margin: 1})
	}, 20*time.Second, 50*time.Millisecond)
}

func TestAGroupThatWasNeverUsedIsNoOutage(t *testing.T) {
	r := newRig(t)
	client, err := redlock.Dial(t.Context(), r.Addrs, r.telemetry, redlock.WithPrefix("unused:"))
	require.NoError(t, err)
	defer client.Close()
	_, err = client.Status(t.Context()) // every master has been heard
	require.NoError(t, err)
	r.await(series{margin: 1})
}

func TestTheMarginCountsSeatsAndNotSpares(t *testing.T) {
	r := newTelemetry(t)
	group := bedtest.Real(t, 5)
	addrs := group.Addrs()
	founder, err := redlock.Dial(t.Context(), addrs[:3], bedtest.NewServers[redlock.Option]())
	require.NoError(t, err)
	require.NoError(t, founder.Repair(t.Context()))
	require.NoError(t, founder.Close())
	r.dial(addrs...)
	require.NoError(t, r.client.Repair(t.Context()))
	r.await(series{margin: 1, "redlock.master.state " + addrs[4] + " spare": 1})

	require.NoError(t, r.client.Resize(t.Context(), addrs))
	r.await(series{margin: 2})
	require.NoError(t, r.client.Resize(t.Context(), addrs[:3]))
	require.NoError(t, group.Masters[4].Kill())
	r.await(series{margin: 1, "redlock.master.state " + addrs[4] + " failing": 1})
	require.NoError(t, group.Masters[0].Kill())
	r.await(series{margin: 0})
}

func TestAClusterIsAsWellAsTheWorstGroupInUse(t *testing.T) {
	r := newTelemetry(t)
	addr := bedtest.Cluster(t)
	r.dial("redis+cluster://" + addr)
	state := "redlock.master.state " + addr
	acquire(t.Context(), t, r.client, "job")
	_, err := r.client.Status(t.Context()) // which hears from the unused groups
	require.NoError(t, err)
	r.await(series{margin: 0, state + " member": 1})

	require.NoError(t, r.client.Repair(t.Context()))
	node := redis.NewClient(&redis.Options{Addr: addr})
	defer node.Close()
	for _, step := range []struct {
		replicas string
		want     series
	}{
		{"1", series{margin: -1, state + " failing": 1, state + " member": 0}},
		{"0", series{margin: 0, state + " failing": 0, state + " member": 1}},
	} {
		require.NoError(t, node.ConfigSet(t.Context(), "min-replicas-to-write", step.replicas).Err())
		r.await(step.want)
	}
}
