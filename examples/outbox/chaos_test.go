package main

import (
	"net/http"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/redlocktest"
)

func TestTheFeedIsRightAfterOneFaultUponAnother(t *testing.T) {
	t.Parallel()
	if testing.Short() || runtime.GOOS == "windows" {
		t.Skip("it waits in real time, and needs signals")
	}
	f, group := new(feed), redlocktest.New(t, 3)
	var requests atomic.Int64
	guarded := f.guarded()
	// The feed stores every seventh batch, and then reports a failure.
	flaky := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1)%7 == 0 {
			w.WriteHeader(http.StatusBadGateway)
		}
		guarded.ServeHTTP(w, r)
	})
	d, err := deploy(t.Context(), group.Addrs, f, flaky)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.close()) })

	// Each fault strikes in the middle of some orders, and the relay that it is given has just been at work.
	replace := func(signal os.Signal) func(string) {
		return func(relay string) {
			require.NoError(t, d.relays[relay].Process.Signal(signal))
			_ = d.relays[relay].Wait() // its status says only how it ended
			require.NoError(t, d.startRelay(relay))
		}
	}
	var paused *os.Process
	faults := []func(relay string){
		replace(os.Kill),
		func(string) { group.Masters[0].Restart() },
		func(relay string) {
			paused = d.relays[relay].Process
			require.NoError(t, testbed.Suspend(paused))
		},
		func(string) { require.NoError(t, testbed.Continue(paused)) },
		replace(os.Interrupt),
	}
	require.NoError(t, d.order(t.Context(), 30))
	for _, strike := range faults {
		relay, err := d.awaitDelivery(t.Context())
		require.NoError(t, err)
		require.NoError(t, d.order(t.Context(), 30))
		strike(relay)
		require.NoError(t, d.order(t.Context(), 30))
	}

	require.Eventually(t, func() bool {
		shares := map[string]int{}
		for p := range partitions {
			_, relay := f.read(p)
			shares[relay]++
		}
		return shares["relay-1"] == 2 && shares["relay-2"] == 2 && shares["relay-3"] == 2
	}, time.Minute, pollEvery, "the shares are not even")
	_, err = d.awaitDelivery(t.Context())
	require.NoError(t, err)
	require.NoError(t, d.compare(t.Context()))
}
