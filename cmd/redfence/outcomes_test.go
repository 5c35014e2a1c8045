//go:build unix

package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/schedule"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

// leapDay is a schedule whose due time does not change while a test runs, except once in four years.
const leapDay = "CRON_TZ=Asia/Tokyo 0 9 29 2 *"

func TestJobsTellsTheWaysThatARunCanGo(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	c := on(t, group.Addrs()...)
	run := func(name, script string, flags ...string) []string {
		return append(append([]string{"run", "--schedule", leapDay}, flags...), name, "--", "sh", "-c", script)
	}
	job := func(name string) jobJSON { return decode[[]jobJSON](c, 0, "jobs", "--json", name)[0] }

	c.fails(3, run("retried", "exit 3", "--until-done")...)
	c.fails(4, run("retried", "exit 4", "--until-done")...)
	require.Regexp(t, `retried +failed +\d{4}-02-29T00:00:00Z .* 2 +- +exit status 4 +CRON_TZ=Asia/Tokyo 0 9 29 2 \* +\d{4}-02-29T00:00:00Z`, c.ok("jobs"))
	require.Contains(t, c.fails(exitFailure, "jobs", "--check", "--max-age", "1h", "retried"), "no success on record")
	c.ok(run("retried", "true", "--until-done")...)
	retried := job("retried")
	require.Equal(t, "succeeded", retried.State)
	require.Equal(t, []int{3, 4}, []int{retried.Success.Tries, retried.Failure.ExitStatus})
	c.ok("jobs", "--check", "--max-age", "1h", "retried")
	c.fails(exitFailure, "jobs", "--check", "--max-age", "1ns", "retried")
	c.fails(exitFailure, "jobs", "--check", "--max-age", "1h", "r*")

	crashing := c.holding("--schedule", leapDay, "--ttl", "3s", "crashed")
	require.Eventually(t, func() bool { return job("crashed").State == "running" }, patience, 10*time.Millisecond)
	require.Equal(t, crashing.Process.Pid, job("crashed").Last.PID)
	require.NoError(t, crashing.Process.Kill())
	crashing.exits(-1)
	require.Eventually(t, func() bool { return job("crashed").State == "never finished" }, patience, 100*time.Millisecond)

	// The message of a skipped run has a command that lets it run again.
	skipped := c.start(run("crashed", "echo ran")...).exits(0)
	require.Empty(t, skipped.stdout.String())
	_, advice, _ := strings.Cut(skipped.stderr.String(), "first run: redfence")
	require.Contains(t, c.start("slots", "--reset", "crashed").exits(0).stderr.String(), advice)
	c.startCommand(c.command("sh", "-c", binary+advice)).exits(0)
	require.Equal(t, "ran\n", c.ok(run("crashed", "echo ran")...))
}

func TestALaterSuccessDoesNotHideATimeThatIsStillOwed(t *testing.T) {
	t.Parallel()
	group := bedtest.Any(t, 1)
	c, client := on(t, group.Addrs()...), dial(t, group)
	ensure := func(hour int, result error) {
		_, err := client.Ensure(t.Context(), "job", time.Unix(int64(hour)*3600, 0), func(context.Context, fencing.Token) error { return result })
		require.ErrorIs(t, err, result)
	}
	ensure(1, errors.New("no such table"))
	ensure(2, nil)
	require.Regexp(t, `succeeded .* 1970-01-01T01:00:00Z has not succeeded: no such table`, c.ok("jobs"))
	ensure(1, nil)
	ensure(3, nil)
	require.NotContains(t, c.ok("jobs"), "no such table")
}

func TestAJobsNoteIsBoundedStaysTextAndOutlivesEachMaster(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 2)
	c, client := on(t, group.Addrs()...), dial(t, group)
	text := "\x1b[2J'); \xff\n" + strings.Repeat("é", 1<<20)
	_, err := client.Once(t.Context(), "loud", time.Now(), func(context.Context, fencing.Token) error { return errors.New(text) })
	require.Error(t, err)
	for _, master := range group.Masters {
		require.NoError(t, master.Restart(false))
		require.NoError(t, client.Repair(t.Context()))
	}
	kept := decode[[]jobJSON](c, 0, "jobs", "--json")[0].Failure.Error
	require.True(t, strings.HasPrefix(kept, "\x1b[2J'); ?\né"), kept)
	require.LessOrEqual(t, len(kept), 512)
	require.NotContains(t, c.ok("jobs"), "\x1b")
}

func TestAJobThatStopsForALostLockIsNotedWithTheReason(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 1)
	_, err := dial(t, group).Once(t.Context(), "slow", time.Now(), func(ctx context.Context, _ fencing.Token) error {
		<-ctx.Done()
		return ctx.Err()
	}, redlock.WithMaxHold(time.Second))
	require.ErrorIs(t, err, redlock.ErrLost)
	noted := decode[[]jobJSON](on(t, group.Addrs()...), 0, "jobs", "--json")[0].Failure.Error
	require.Equal(t, lease.ErrHoldLimit.Error()+"; the run ended with: context canceled", noted)
}

func TestARunBelongsToTheLatestDueTimeOrToOneThatIsAboutToCome(t *testing.T) {
	london, err := schedule.Parse("CRON_TZ=Europe/London 0 */6 * * *", time.UTC)
	require.NoError(t, err)
	sixOClock := time.Date(2026, 3, 29, 5, 0, 0, 0, time.UTC) // on the morning of the spring change
	for _, start := range []time.Duration{-15 * time.Second, 0, 5 * time.Hour} {
		require.Equal(t, sixOClock, dueOf(sixOClock.Add(start), london))
	}
	require.Equal(t, sixOClock.Add(-5*time.Hour), dueOf(sixOClock.Add(-16*time.Second), london))
}
