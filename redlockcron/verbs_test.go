package redlockcron_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockcron"
)

const verbPatience = 30 * time.Second

// serveYearly runs a yearly job until the test ends or stop is called, and returns once the job has a record.
func serveYearly(t *testing.T, c *redlock.Client, job redlockcron.Job) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	job.Name, job.Schedule = "job", "CRON_TZ=UTC @yearly"
	running.Go(func() { _ = job.Run(ctx, c) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	awaitStatus(t, c, func(redlockcron.Status) bool { return true })
	return stop
}

func awaitStatus(t *testing.T, c *redlock.Client, wanted func(redlockcron.Status) bool) (status redlockcron.Status) {
	t.Helper()
	require.Eventually(t, func() bool {
		all, _ := redlockcron.List(t.Context(), c, "")
		if len(all) == 1 {
			status = all[0]
		}
		return len(all) == 1 && wanted(status)
	}, verbPatience, 5*time.Millisecond)
	return status
}

func clientOn(t *testing.T, group *testbed.Group) *redlock.Client {
	c, err := redlock.New(bedtest.Clients(t, group), bedtest.NewServers[redlock.Option]())
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestAMistypedNameOrTimeIsAnErrorAndCreatesNothing(t *testing.T) {
	t.Parallel()
	group := bedtest.Any(t, 1)
	c, ctx, raw := clientOn(t, group), t.Context(), bedtest.Clients(t, group)[0]
	for _, err := range []error{
		redlockcron.Pause(ctx, c, "job"), redlockcron.Resume(ctx, c, "job"), redlockcron.Trigger(ctx, c, "job"), redlockcron.Delete(ctx, c, "job"),
		redlockcron.Rerun(ctx, c, "job", time.Now()), redlockcron.Skip(ctx, c, "job", time.Now()),
	} {
		require.ErrorIs(t, err, redlockcron.ErrUnknownJob)
	}
	require.Zero(t, raw.DBSize(ctx).Val())

	stop := serveYearly(t, c, redlockcron.Job{Func: nothing})
	require.ErrorContains(t, redlockcron.Skip(ctx, c, "job", time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)), "2021-01-01T00:00:00Z")
	require.ErrorContains(t, redlockcron.Rerun(ctx, c, "job", time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)), "not come yet")
	stop()
	require.NoError(t, redlockcron.Delete(ctx, c, "job"))
	require.ErrorIs(t, redlockcron.Pause(ctx, c, "job"), redlockcron.ErrUnknownJob)
	all, err := redlockcron.List(ctx, c, "")
	require.NoError(t, err)
	require.Empty(t, all)
}

func TestAVerbDoesNotWaitForARunAndAShutdownIsNoFailure(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"its context ends", "its client closes"} {
		t.Run(end, func(t *testing.T) {
			group := bedtest.Any(t, 3)
			c, operator := clientOn(t, group), clientOn(t, group)
			stop := serveYearly(t, c, redlockcron.Job{Tries: 1, Func: func(ctx context.Context, _ time.Time, _ fencing.Token) error {
				<-ctx.Done()
				return ctx.Err()
			}})
			require.NoError(t, redlockcron.Trigger(t.Context(), operator, "job"))
			awaitStatus(t, operator, func(s redlockcron.Status) bool { return s.State == "running" })
			require.NoError(t, redlockcron.Pause(t.Context(), operator, "job"))
			if end == "its client closes" {
				require.NoError(t, c.Close())
			}
			stop()
			status := awaitStatus(t, operator, func(s redlockcron.Status) bool { return s.State != "running" })
			require.Equal(t, "interrupted", status.State)
			require.True(t, status.Paused)
			require.Nil(t, status.Failure)
			require.Len(t, status.Owed, 1)
			require.Zero(t, status.Owed[0].Tries)
		})
	}
}

func TestAPermanentErrorIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	c := clientOn(t, bedtest.Any(t, 1))
	serveYearly(t, c, redlockcron.Job{Func: func(context.Context, time.Time, fencing.Token) error {
		return fmt.Errorf("row 7: %w", redlockcron.Permanent(errors.New("no such account")))
	}})
	require.NoError(t, redlockcron.Trigger(t.Context(), c, "job"))
	status := awaitStatus(t, c, func(s redlockcron.Status) bool { return s.State == "failed" })
	require.Equal(t, "row 7: no such account", status.Failure.Error)
	require.Empty(t, status.Owed)
	require.NoError(t, redlockcron.Permanent(nil))
}
