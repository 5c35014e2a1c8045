package redlockcron_test

import (
	"context"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockcron"
	"github.com/redfence/redfence/redlocktest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	bedtest.Overlap(4)
	goleak.VerifyTestMain(m)
}

// lockerAt returns a locker whose clock stands at the start of the nth period.
func lockerAt(t *testing.T, client *redlock.Client, period time.Duration, n int64) gocron.Locker {
	locker, err := redlockcron.NewLocker(client, redlockcron.Every(period))
	require.NoError(t, err)
	redlockcron.SetClock(locker, func() time.Time { return time.Unix(0, n*int64(period)) })
	return locker
}

func TestTheLockLastsUntilUnlockThoughTheSchedulerStops(t *testing.T) {
	group := redlocktest.New(t, 3)
	ctx, shutdown := context.WithCancel(t.Context())
	lock, err := lockerAt(t, group.Client, time.Hour, 1).Lock(ctx, "job")
	require.NoError(t, err)
	shutdown()

	_, err = lockerAt(t, group.NewClient(), 2*time.Second, 1).Lock(t.Context(), "job")
	require.ErrorIs(t, err, redlock.ErrHeld, "another tick waits half a period and is skipped")
	require.NoError(t, lock.Unlock(t.Context()))
	require.NoError(t, lock.Unlock(t.Context()))

	_, err = lockerAt(t, group.NewClient(), time.Hour, 1).Lock(t.Context(), "job")
	require.ErrorIs(t, err, redlockcron.ErrTaken)
	next, err := lockerAt(t, group.NewClient(), time.Hour, 2).Lock(t.Context(), "job")
	require.NoError(t, err)
	require.NoError(t, next.Unlock(t.Context()))
}

func TestATickWaitsOutAMissingQuorum(t *testing.T) {
	group := redlocktest.New(t, 1)
	group.Masters[0].Freeze()
	defer time.AfterFunc(300*time.Millisecond, group.Masters[0].Resume).Stop()
	lock, err := lockerAt(t, group.Client, time.Hour, 1).Lock(t.Context(), "job")
	require.NoError(t, err)
	require.NoError(t, lock.Unlock(t.Context()))
}

func TestUnlockReportsALoss(t *testing.T) {
	group := redlocktest.New(t, 1)
	lock, err := lockerAt(t, group.Client, time.Hour, 1).Lock(t.Context(), "job")
	require.NoError(t, err)
	_, err = group.NewClient().ForceRelease(t.Context(), "job")
	require.NoError(t, err)
	require.ErrorIs(t, lock.Unlock(t.Context()), redlock.ErrLost)
}

func TestMistakesAreRefusedBeforeAnyTick(t *testing.T) {
	client, hourly := redlocktest.New(t, 1).Client, redlockcron.Every(time.Hour)
	for _, period := range []redlockcron.Period{{}, redlockcron.Every(0), redlockcron.Every(-time.Second), redlockcron.Daily(nil)} {
		_, err := redlockcron.NewLocker(client, period)
		require.ErrorContains(t, err, "the period must be")
	}
	_, err := redlockcron.NewLocker(nil, hourly)
	require.ErrorContains(t, err, "the client is nil")
	_, err = redlockcron.NewLocker(client, hourly, redlock.WithTTL(0))
	require.ErrorContains(t, err, "TTL")
}
