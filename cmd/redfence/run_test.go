//go:build unix

package main

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// century keeps a test from straddling a slot's edge.
const century = "36500d"

// shell returns the arguments that run script, given run's flags and names.
func shell(flagsAndNames, script string) []string {
	return append(strings.Fields("run "+flagsAndNames), "--", "sh", "-c", script)
}

func TestRunPassesStreamsArgumentsAndToken(t *testing.T) {
	t.Parallel()
	group := founded(t, bedtest.Any(t, 3))
	c := on(t, group.Addrs()...)
	run := c.start(append(shell("job", `cat; printf '%s|' "$@" >&2; echo "$REDFENCE_TOKEN"; exit 7`), "sh", "--ttl", "a b", "$HOME", "--")...)
	_, err := run.stdin.WriteString("\x00\xff input:")
	require.NoError(t, err)
	require.NoError(t, run.stdin.Close())
	run.exits(7)
	assert.Equal(t, "--ttl|a b|$HOME|--|", run.stderr.String())
	printed, found := strings.CutPrefix(run.stdout.String(), "\x00\xff input:")
	require.True(t, found)
	token, err := fencing.ParseToken(strings.TrimSpace(printed))
	require.NoError(t, err)
	next, err := dial(t, group).TryAcquire(t.Context(), "job")
	require.NoError(t, err, "the lock was released")
	assert.Greater(t, next.Token(), token)
}

func TestRunExitsAsAShellWould(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	assert.Empty(t, c.fails(128+int(syscall.SIGKILL), shell("job", "kill -KILL $$")...))
	assert.Contains(t, c.fails(exitNotFound, "run", "job", "--", "redfence-no-such-command"), "not found")
	script := writeFile(t, "#!/redfence/no/such/interpreter\n")
	assert.Contains(t, c.fails(exitNotExecutable, "run", "job", "--", script), "permission denied")
	require.NoError(t, os.Chmod(script, 0o700))
	c.fails(exitNotFound, "run", "job", "--", script)
	c.ok(shell("--wait 0 job", "true")...)
}

func TestRunWaitsForAHolder(t *testing.T) {
	t.Parallel()
	group := founded(t, bedtest.Any(t, 3))
	c, client := on(t, group.Addrs()...), dial(t, group)
	lock := hold(t, client, "b")
	for _, flags := range []string{"--wait 0 b", "--wait 2s a b"} {
		refused := c.start(shell(flags, "echo ran")...).exits(exitHeld)
		assert.Empty(t, refused.stdout.String())
		assert.Contains(t, refused.stderr.String(), "held by")
	}

	impatient := c.start(shell("b", "echo ran")...)
	awaitWaiter(t, client, "b")
	require.NoError(t, impatient.Process.Signal(syscall.SIGTERM))
	assert.Empty(t, impatient.exits(-1).stdout.String())
	assert.Equal(t, "signal: terminated", impatient.ProcessState.String())

	patient := c.start(shell("b a", `echo "$REDFENCE_TOKEN $REDFENCE_TOKENS"; read -r _`)...)
	awaitWaiter(t, client, "b")
	assert.Empty(t, patient.stdout.String())
	require.NoError(t, lock.Release(t.Context()))
	patient.stdout.await(t, "\n")
	assert.Len(t, decode[[]lockJSON](c, 0, "list", "--json"), 2)
	tokens := strings.Fields(patient.stdout.String())
	require.Len(t, tokens, 3)
	assert.Equal(t, tokens[0], tokens[1])
	assert.Greater(t, tokens[0], lock.Token().String())
	_, err := patient.stdin.WriteString("\n")
	require.NoError(t, err)
	patient.exits(0)
}

func TestRunWithoutAQuorumGivesUp(t *testing.T) {
	t.Parallel()
	group := founded(t, bedtest.Any(t, 3))
	c := on(t, group.Addrs()...)
	dial(t, group)
	require.NoError(t, group.Masters[0].Kill())
	assert.Equal(t, "ran\n", c.ok(shell("job", "echo ran")...))
	require.NoError(t, group.Masters[1].Kill())
	var calls []*call
	for _, flags := range []string{"job", "--wait 0 job", "--wait 2s job", "--once-per 1h job"} {
		calls = append(calls, c.start(shell(flags, "echo ran")...))
	}
	for _, refused := range calls {
		assert.Empty(t, refused.exits(exitNoQuorum).stdout.String())
		assert.Contains(t, refused.stderr.String(), group.Addrs()[1])
	}
}

func TestRunsNeverOverlap(t *testing.T) {
	t.Parallel()
	counter := writeFile(t, "0")
	c := on(t, bedtest.Real(t, 5).Addrs()...).with("COUNTER=" + counter)
	var calls []*call
	for range 4 {
		for _, names := range []string{"a b", "b a"} {
			calls = append(calls, c.start(shell(names, `n=$(cat "$COUNTER"); sleep 0.05; echo $((n+1)) >"$COUNTER"`)...))
		}
	}
	for _, run := range calls {
		run.exits(0)
	}
	total, err := os.ReadFile(counter)
	require.NoError(t, err)
	assert.Equal(t, "8\n", string(total))
}

func TestOncePerRunsOnOneHost(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 3)).Addrs()...)
	once := "--once-per " + century
	c.fails(exitNotFound, "run", "--once-per", century, "job", "--", filepath.Join(t.TempDir(), "missing"))
	var hosts []*call
	for _, zone := range []string{"UTC", "Asia/Tokyo", "America/New_York", "Asia/Kolkata"} {
		hosts = append(hosts, c.with("TZ="+zone).start(shell(once+" job", "echo ran")...))
	}
	var printed string
	for _, host := range hosts {
		printed += host.exits(0).stdout.String() + host.stderr.String()
	}
	assert.Equal(t, "ran\n", printed)

	c.fails(3, shell(once+" job a", "exit 3")...)
	assert.Empty(t, c.ok(shell(once+" a job", "echo ran")...), "a failed run is not repeated")
	assert.Equal(t, "ran\n", c.ok(shell(once+" a other", "echo ran")...), "a shared name is not a shared job")
	for range 2 {
		assert.Equal(t, "ran\n", c.ok(shell("--once-per 1ms often", "echo ran; sleep 0.01")...))
	}
}

func executable(t *testing.T, content string) string {
	path := writeFile(t, content)
	require.NoError(t, os.Chmod(path, 0o700))
	return path
}

func TestRunStartsWhatAShellWould(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	plain := executable(t, `echo "$1|${REDFENCE_TOKEN:+token}"; exit 5`)
	for _, flags := range []string{"job", "--once-per " + century + " job"} {
		assert.Equal(t, "a b|token\n", c.start(append(strings.Fields("run "+flags), "--", plain, "a b")...).exits(5).stdout.String())
	}

	inFolder := c.with("PATH=/nowhere:.").command(binary, "run", "job", "--", filepath.Base(plain))
	inFolder.Dir = filepath.Dir(plain)
	c.startCommand(inFolder).exits(5)
	c.startCommand(c.command("env", append([]string{"-u", "PATH", binary}, shell("job", "exit 6")...)...)).exits(6)

	require.NoError(t, os.Chmod(plain, 0o600))
	c.with("PATH="+filepath.Dir(plain)).fails(exitNotExecutable, "run", "job", "--", filepath.Base(plain))
}

func TestACommandThatCannotStartLeavesTheSlotToAnotherHost(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	once := []string{"run", "--once-per", century, "job", "--"}
	for _, line := range []string{"#!/no/such/shell", "#! /bin/sh\r", "#!/usr/bin/env sh\r", "#!/usr/bin/env no-such-shell"} {
		assert.Contains(t, c.fails(exitNotFound, append(once, executable(t, line+"\ntrue\n"))...), "#! line")
	}
	if emulators, _ := os.ReadDir("/proc/sys/fs/binfmt_misc"); runtime.GOOS == "linux" && len(emulators) <= 2 {
		program, err := os.ReadFile("/bin/sh")
		require.NoError(t, err)
		noLoader := bytes.Replace(program, []byte("/ld-"), []byte("/no-"), 1)
		assert.Contains(t, c.fails(exitNotFound, append(once, executable(t, string(noLoader)))...), "loader")
		program[18] = 43 // the header's machine, now SPARC
		assert.Contains(t, c.fails(exitNotExecutable, append(once, executable(t, string(program)))...), "SPARC")
		c.fails(exitNotExecutable, append(once, executable(t, "MZ\x00\x00"))...)
	}
	assert.Equal(t, "ran\n", c.ok(append(once, executable(t, "#!/usr/bin/env sh \necho ran\n"))...))
}

func TestTooManyNamesAreCountedAsTyped(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	names := func(count int) (all string) {
		for i := range count {
			all += " n" + strconv.Itoa(i)
		}
		return all
	}
	assert.Contains(t, c.fails(exitUsage, shell("--once-per 1h"+names(1025), "true")...), "there are 1025")
	assert.Contains(t, c.fails(exitUsage, shell("--once-per 1h"+names(300), "true")...), "these 300")
	c.ok(shell("--once-per 1h"+strings.Repeat(" a b", 512), "true")...)
}

// enter starts a run that prints its variables, and holds the lock until leave.
func (c cli) enter(flagsAndNames string) *call {
	return c.start(shell(flagsAndNames, `echo "$REDFENCE_SLOT ${REDFENCE_TOKEN:-none}"; read -r _`)...)
}

func (c *call) leave() {
	_, err := c.stdin.WriteString("\n")
	require.NoError(c.t, err)
	c.exits(0)
}

func TestSharedRunsHoldTogetherAndKeepAWriterOut(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	c, client := on(t, group.Addrs()...).with("REDFENCE_TOKEN=7"), dial(t, group)
	readers := []*call{c.enter("--shared data"), c.enter("--shared data other")}
	for _, reader := range readers {
		reader.stdout.await(t, "0 none\n")
	}
	assert.Regexp(t, `data +2 readers`, c.ok("list"))
	assert.Equal(t, 2, decode[[]lockJSON](c, 0, "list", "--json")[0].Readers)
	c.fails(exitHeld, shell("--wait 0 data", "true")...)

	writer := c.enter("data")
	awaitWaiter(t, client, "data")
	for _, reader := range readers {
		assert.Empty(t, writer.stdout.String())
		reader.leave()
	}
	writer.stdout.await(t, "\n")
	c.fails(exitHeld, shell("--wait 0 --shared data", "true")...)
	writer.leave()
}

func TestLimitedRunsEachHaveASlot(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	c, client := on(t, group.Addrs()...), dial(t, group)
	bySlot := map[string]*call{}
	for range 2 {
		holder := c.enter("--limit 2 pool")
		holder.stdout.await(t, "\n")
		bySlot[strings.Fields(holder.stdout.String())[0]] = holder
	}
	require.ElementsMatch(t, []string{"0", "1"}, slices.Collect(maps.Keys(bySlot)))
	assert.Regexp(t, `^NAME +SLOT .*\npool +0 .*\npool +1 .*\n$`, c.ok("list", "pool"))
	assert.Equal(t, 1, decode[[]lockJSON](c, 0, "list", "--json")[1].Slot)
	c.fails(exitHeld, shell("--wait 0 --limit 2 pool", "true")...)

	third := c.enter("--limit 2 pool")
	awaitWaiter(t, client, "pool")
	bySlot["1"].leave()
	third.stdout.await(t, "\n")
	assert.Regexp(t, `^1 \d+`, third.stdout.String())
	assert.Greater(t, third.stdout.String(), bySlot["1"].stdout.String(), "the slot's token rises")
	third.leave()
	bySlot["0"].leave()
}
