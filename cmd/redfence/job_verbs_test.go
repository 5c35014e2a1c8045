//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func TestAnOperatorSteersACrontabJob(t *testing.T) {
	t.Parallel()
	c := on(t, bedtest.Real(t, 1).Addrs()...)
	line := []string{"run", "--schedule", leapDay, "report", "--", "sh", "-c", "echo $REDFENCE_DUE"}
	require.Contains(t, c.fails(exitFailure, "job", "pause", "report"), "no job has the name")
	due := strings.TrimSpace(c.ok(line...))
	require.Regexp(t, `^\d{4}-02-29T00:00:00Z$`, due)
	require.Regexp(t, `(?s)Schedule +CRON_TZ=Asia/Tokyo 0 9 29 2 \*\nNext +\S+, \S+, \S+\n.*`+due+` +succeeded`, c.ok("job", "show", "report"))
	require.Contains(t, c.fails(exitFailure, "job", "trigger", "report"), "no instance waits")
	require.Contains(t, c.fails(exitUsage, "job", "rerun", "report", "--due", "yesterday"), "--due takes a time")
	require.Contains(t, c.fails(exitFailure, "job", "rerun", "report", "--due", "2020-03-01T00:00:00Z"), "is no due time")
	require.Contains(t, c.start("job", "rerun", "report", "--due", due).exits(0).stderr.String(), "no instance is waiting")

	next := formatTime(decode[jobJSON](c, 0, "job", "show", "--json", "report").Next)
	c.ok("job", "skip", "report", "--due", next)
	shown := c.ok("job", "show", "report")
	require.Regexp(t, `Next +\S+, \S+, \S+\nSkipped +`+next+`\n`, shown)
	require.Equal(t, 1, strings.Count(shown, next))
	require.NotContains(t, c.ok("jobs"), next)

	c.ok("job", "pause", "report")
	require.Contains(t, c.ok("job", "show", "report"), "none runs while it is paused")
	paused := c.start(line...).exits(0)
	require.Empty(t, paused.stdout.String())
	require.Contains(t, paused.stderr.String(), "the job is paused")
	require.True(t, decode[jobJSON](c, 0, "job", "show", "--json", "report").Paused)
	c.ok("job", "resume", "report")
	require.Equal(t, due+"\n", c.ok(line...))
	require.Empty(t, c.ok(line...))

	other := c.fails(exitFailure, "run", "--schedule", "CRON_TZ=UTC 0 0 29 2 *", "report", "--", "true")
	require.Contains(t, other, "CRON_TZ=UTC 0 0 29 2 *")
	require.Contains(t, other, leapDay)
	c.ok("job", "delete", "report")
	require.Equal(t, "No jobs found.\n", c.ok("jobs"))
}

func TestMaxHoldStopsACommandThatHangs(t *testing.T) {
	t.Parallel()
	c := on(t, bedtest.Real(t, 1).Addrs()...)
	require.Contains(t, c.fails(exitLost, "run", "--max-hold", "2s", "x", "--", "sleep", "600"), "stopped the command")
	require.Contains(t, c.fails(exitUsage, "run", "--max-hold", "0", "x", "--", "true"), "too short")
}
