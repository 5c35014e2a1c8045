package main

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

func TestListShowsHoldersAndNoControlCharacters(t *testing.T) {
	t.Parallel()
	group := bedtest.Any(t, 3)
	c, client := on(t, group.Addrs()...), dial(t, group)
	assert.Equal(t, "[]\n", c.ok("list", "--json"))
	const hostile = "x\x1b[2J\u009b\u202e\x7f\r\n\t"
	hold(t, client, "größe", redlock.WithLabel("nightly"))
	hold(t, client, hostile, redlock.WithLabel(hostile))
	hold(t, client, "\xff")

	locks := decode[[]lockJSON](c, 0, "list", "--json")
	require.Len(t, locks, 3)
	assert.Equal(t, os.Getpid(), locks[0].PID)
	assert.Positive(t, locks[0].LeftMS)
	assert.Equal(t, []string{hostile, hostile}, []string{locks[1].Name, locks[1].Label})
	assert.Equal(t, []byte{0xff}, locks[2].NameBytes)
	assert.Regexp(t, `^NAME .*\ngröße .* [23]/3 +0 +nightly\n$`, c.ok("list", "gr*"))
	for _, printed := range []string{
		c.ok("list"), c.ok("list", "--json"), c.fails(exitHeld, job("--wait", "0", hostile)...), c.ok("release", "--force", hostile),
	} {
		assert.NotRegexp(t, "[\x1b\u009b\u202e\x7f\r\t]", printed)
	}
	assert.Contains(t, c.ok("release", "--force", hostile), "was not held")
}

func TestListDoesNotTakeBlankMastersForAGroupWithNoLocks(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	c := on(t, group.Addrs()...)
	assert.Equal(t, "[]\n", c.ok("list", "--json"), "all answer, so the group is new")
	assert.Contains(t, c.start("list", "--existing-group").exits(0).stderr.String(), "may be incomplete")

	c.ok("status", "--wait")
	require.NoError(t, group.Masters[0].Restart(false))
	require.NoError(t, group.Masters[1].Restart(false))
	assert.Contains(t, c.start("list").exits(0).stderr.String(), "may be incomplete")
	assert.Contains(t, c.fails(exitNoQuorum, "release", "--force", "job"), "catching up")
	require.NoError(t, group.Masters[2].Kill())
	for _, args := range [][]string{{"list"}, {"slots"}, {"release", "--force", "job"}} {
		assert.Contains(t, c.fails(exitNoQuorum, args...), "the masters that answer have no data")
	}
}

func TestAForcedReleaseNamesEveryoneThatItEvicts(t *testing.T) {
	t.Parallel()
	group := bedtest.Any(t, 3)
	client := dial(t, group)
	for name, kind := range map[string]redlock.LockOption{"read": redlock.Shared(), "slots": redlock.WithLimit(3)} {
		for _, pod := range []string{"pod-a", "pod-b", "pod-c"} {
			hold(t, client, name, kind, redlock.WithLabel(pod))
		}
		said := on(t, group.Addrs()...).ok("release", "--force", name)
		for _, pod := range []string{"pod-a", "pod-b", "pod-c"} {
			require.Equal(t, 1, strings.Count(said, pod), said)
		}
	}
}

func TestInspectShowsEachReaderAndLeader(t *testing.T) {
	t.Parallel()
	group := bedtest.Any(t, 3)
	c, client := on(t, group.Addrs()...), dial(t, group)
	hold(t, client, "index", redlock.Shared(), redlock.WithLabel("first"))
	hold(t, client, "index", redlock.Shared(), redlock.WithLabel("second"))
	assert.Len(t, regexp.MustCompile(`(?m)^\S+ +reader .* (first|second)$`).FindAllString(c.ok("inspect", "index"), -1), 2)
	assert.Equal(t, "[]\n", c.ok("inspect", "--json", "free"))
	require.NoError(t, election.Run(t.Context(), client, "relay", "pod-a", func(_ context.Context, term fencing.Token) error {
		assert.Contains(t, c.ok("inspect", "relay"), "leader, term "+term.String())
		return nil
	}))
}
