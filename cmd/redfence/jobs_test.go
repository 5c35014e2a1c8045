//go:build unix

package main

import (
	"context"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func TestUntilDoneHandsAFailedOrCrashedSlotToAnotherHost(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	c, client := on(t, group.Addrs()...), dial(t, group)
	flags := "--until-done --once-per " + century + " job"
	c.fails(3, shell(flags, "exit 3")...)

	crashing := c.enter("--ttl 5s " + flags)
	crashing.stdout.await(t, "\n")
	c.fails(exitHeld, shell("--wait 0 "+flags, "true")...)
	standbys := []*call{c.start(shell(flags, "echo ran")...), c.start(shell(flags, "echo ran")...)}
	awaitWaiter(t, client, "job")
	require.NoError(t, crashing.Process.Kill())
	crashing.exits(-1)
	assert.Equal(t, "ran\n", standbys[0].exits(0).stdout.String()+standbys[1].exits(0).stdout.String())
	assert.Empty(t, c.ok(shell(flags, "echo ran")...))
}

func TestSlotsAheadOfTheClockAreFoundAndReset(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	c, client := on(t, group.Addrs()...), dial(t, group)
	const name = "it's *; $HOME"
	nextYear := time.Now().AddDate(1, 0, 0).Truncate(time.Minute).UTC()
	book := func(from, to int) {
		for i := from; i < to; i++ {
			_, err := client.Once(t.Context(), name, nextYear.Add(time.Duration(i)*time.Minute), func(context.Context, fencing.Token) error { return nil })
			require.NoError(t, err)
		}
	}
	assert.Equal(t, "[]\n", c.ok("slots", "--json"))
	book(0, 1)
	assert.Contains(t, c.findings(0)["warning slots"], "will be skipped")
	book(1, record.Remembered)
	run := job("--once-per", century, name)
	assert.Contains(t, c.fails(exitSlotsAhead, run...), "redfence slots --reset")
	assert.Regexp(t, " 64 +"+nextYear.Format(time.RFC3339)+" .* 64\n$", c.ok("slots", "it*"))

	// The fix works as it is printed.
	fix := regexp.MustCompile(`redfence (slots --reset .*)`).FindStringSubmatch(c.findings(exitFailure)["problem slots"])
	require.NotNil(t, fix)
	pasted := c.command("sh", "-c", "./"+filepath.Base(binary)+" "+fix[1])
	pasted.Dir = filepath.Dir(binary)
	assert.Contains(t, c.startCommand(pasted).exits(0).stdout.String(), "Forgot 64 slots")
	assert.Empty(t, c.findings(0))
	assert.Contains(t, c.ok(run...), "version")

	assert.Contains(t, c.ok("slots", "--reset", name), "Forgot 0 slots")
	assert.Contains(t, c.ok("slots", "--reset", name, "--from", "1970-01-01T00:00:01Z"), "Forgot 0 slots")
	assert.Equal(t, []slotsJSON{{nameJSON: nameJSON{Name: name}, Slots: []time.Time{time.Unix(0, 0).UTC()}}}, decode[[]slotsJSON](c, 0, "slots", "--json"))
	assert.Empty(t, c.ok(run...))
	assert.Contains(t, c.ok("slots", "--reset", name, "--from", "1970-01-01 01:00:00+01:00"), "Forgot 1 slot ")
	assert.Contains(t, c.ok(run...), "version")
}
