package telemetry_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockotel"
)

func TestAHoldIsMeasuredFromGrantToRelease(t *testing.T) {
	r := newRig(t)
	start := time.Now()
	lock := acquire(t.Context(), t, r.client, "job")
	granted := time.Now()
	r.await(series{"redlock.acquire.duration ok": 1, "redlock.held": 1, "redlock.losses gone": 0})

	require.NoError(t, lock.Extend(t.Context(), time.Minute))
	atLeast := time.Since(granted)
	require.NoError(t, lock.Release(t.Context()))
	r.await(series{"redlock.renew.duration ok": 1, "redlock.hold.duration ok": 1, "redlock.held": 0, "redlock.losses gone": 0})
	hold := r.collect()["redlock.hold.duration ok sum"]
	require.GreaterOrEqual(t, hold, atLeast.Seconds())
	require.LessOrEqual(t, hold, time.Since(start).Seconds())
}

func TestFailedAcquiresAreToldApart(t *testing.T) {
	r := newRig(t)
	acquire(t.Context(), t, r.Client, "job")
	_, err := r.client.Acquire(t.Context(), "job", redlock.WithWait(time.Second))
	require.Error(t, err)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = r.client.Acquire(ended, "free")
	require.Error(t, err)

	r.Masters[0].Kill()
	r.Masters[1].Kill()
	_, err = r.client.TryAcquire(t.Context(), "free")
	require.Error(t, err)

	require.NoError(t, r.client.Close())
	_, err = r.client.TryAcquire(t.Context(), "free")
	require.Error(t, err)

	r.await(series{
		"redlock.acquire.duration held": 1, "redlock.acquire.duration interrupted": 1,
		"redlock.acquire.duration no_quorum": 1, "redlock.acquire.duration closed": 1,
	})
	require.GreaterOrEqual(t, r.collect()["redlock.acquire.duration held sum"], 1.0)
	require.Zero(t, r.collect()["redlock.held"])
}

func TestALossIsCountedOnce(t *testing.T) {
	r := newRig(t)
	lock := acquire(t.Context(), t, r.client, "job")
	_, err := r.Client.ForceRelease(t.Context(), "job")
	require.NoError(t, err)
	require.ErrorIs(t, lock.Extend(t.Context(), time.Minute), redlock.ErrLost)
	require.ErrorIs(t, lock.Release(t.Context()), redlock.ErrLost)
	r.await(series{"redlock.losses forced": 1, "redlock.losses gone": 0, "redlock.hold.duration lost": 1, "redlock.renew.duration lost": 1, "redlock.held": 0})
}

func TestAHoldLimitAndAFixedLeaseHaveReasonsOfTheirOwn(t *testing.T) {
	r := newRig(t)
	_, err := r.client.Acquire(t.Context(), "limited", redlock.WithMaxHold(50*time.Millisecond))
	require.NoError(t, err)
	_, err = r.client.Acquire(t.Context(), "fixed", redlock.WithTTL(time.Second), redlock.WithoutRenewal())
	require.NoError(t, err)
	r.await(series{"redlock.losses max_hold": 1, "redlock.losses expired": 1, "redlock.losses gone": 0})
}

func TestAStandbyShowsWhileItWaitsAndIsToldApartAfterwards(t *testing.T) {
	r := newRig(t)
	held := acquire(t.Context(), t, r.client, "job")
	granted := time.Now()
	standby := make(chan error)
	go func() {
		lock, err := r.client.Acquire(t.Context(), "job")
		if err == nil {
			err = lock.Release(t.Context())
		}
		standby <- err
	}()
	r.await(series{"redlock.waiters": 1})
	require.LessOrEqual(t, time.Since(granted).Seconds(), r.collect()["redlock.hold.oldest"])

	require.NoError(t, held.Release(t.Context()))
	require.NoError(t, <-standby)
	r.await(series{"redlock.waiters": 0, "redlock.hold.oldest": 0, "redlock.acquire.duration ok": 2, "redlock.acquire.free.duration": 1})
}

func TestAJobsRunsAreCountedByOutcome(t *testing.T) {
	r := newRig(t)
	slot := time.Now()
	for _, result := range []error{context.DeadlineExceeded, context.DeadlineExceeded, nil, nil} {
		_, err := r.client.Ensure(t.Context(), "digest", slot, func(context.Context, fencing.Token) error { return result })
		require.ErrorIs(t, err, result)
	}
	r.await(series{"redlock.job.runs digest failed": 2, "redlock.job.runs digest ok": 1, "redlock.job.runs digest given_up": 0})
	require.InDelta(t, slot.Unix(), r.collect()["redlock.job.last_success digest"], 60)
}

func TestHeldFollowsEveryWayInAndOut(t *testing.T) {
	r := newRig(t)
	outer := acquire(t.Context(), t, r.client, "job")
	require.NoError(t, acquire(outer.Context(), t, r.client, "job").Release(t.Context()))
	pair, err := multilock.Acquire(t.Context(), r.client, []string{"a", "b"})
	require.NoError(t, err)
	r.await(series{"redlock.held": 3})

	require.NoError(t, pair.Release(t.Context()))
	text, err := outer.Handover(t.Context())
	require.NoError(t, err)
	r.await(series{"redlock.held": 0})

	_, err = r.client.Resume(t.Context(), text)
	require.NoError(t, err)
	r.await(series{"redlock.held": 1})

	require.NoError(t, r.client.Close())
	r.await(series{"redlock.held": 0, "redlock.hold.duration closed": 1, "redlock.losses gone": 0})
}

func TestLockNamesAddNoSeries(t *testing.T) {
	r := newRig(t)
	for i := range 20 {
		require.NoError(t, acquire(t.Context(), t, r.client, fmt.Sprint("order:", i)).Release(t.Context()))
	}
	r.await(series{"redlock.acquire.duration ok": 20, "redlock.hold.duration ok": 20})
	require.NotContains(t, fmt.Sprint(r.collect()), "order")
}

func TestAnIdleClientFollowsAMastersCrashAndRepair(t *testing.T) {
	bedtest.Slow(t)
	r := newRig(t)
	awaitState := func(current string) {
		t.Helper()
		prefix := "redlock.master.state " + r.Addrs[0]
		want := series{prefix + " member": 0, prefix + " catching_up": 0, prefix + " failing": 0}
		want[prefix+" "+current] = 1
		r.await(want)
	}
	awaitState("member")
	r.Masters[0].Kill()
	awaitState("failing")
	r.await(series{"redlock.master.state " + r.Addrs[1] + " member": 1})
	r.Masters[0].Restart()
	awaitState("catching_up")
	awaitState("member")
}

func TestAMasterThatCannotShowARestartHasAMetric(t *testing.T) {
	r := newTelemetry(t)
	sound, blind := bedtest.Real(t, 2).Addrs(), bedtest.Real(t, 1, "--rename-command", "INFO", "").Addrs()[0]
	r.dial(append(sound, blind)...)
	_, err := r.client.TryAcquire(t.Context(), "job")
	require.ErrorContains(t, err, "+info")
	r.await(series{"redlock.master.state " + blind + " failing": 1, "redlock.master.restarts_unseen " + blind: 0})
	require.NoError(t, r.client.Close())

	client, err := redlock.Dial(t.Context(), append(sound, blind), r.telemetry, redlock.WithoutMembership())
	require.NoError(t, err)
	defer client.Close()
	acquire(t.Context(), t, client, "job")
	r.await(series{"redlock.master.restarts_unseen " + blind: 1, "redlock.master.restarts_unseen " + sound[0]: 0})
}

func TestNilIsRefused(t *testing.T) {
	for _, option := range []redlockotel.Option{nil, redlockotel.WithMeterProvider(nil), redlockotel.WithTracerProvider(nil)} {
		_, err := redlockotel.Instrument(option)
		require.ErrorContains(t, err, "is nil")
	}
}
