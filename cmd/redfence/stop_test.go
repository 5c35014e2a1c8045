//go:build unix

package main

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
)

// stubborn outlives TERM, as does its child. It prints both pids.
const stubborn = `trap '' TERM; sleep 200 & trap 'echo got TERM' TERM; echo $$ $! started; while kill -0 $!; do wait; done`

// startTree runs a script that prints some pids and then "started".
func (c cli) startTree(flagsAndNames, script string) (*call, []int) {
	c.t.Helper()
	run := c.start(shell(flagsAndNames, script)...)
	run.stdout.await(c.t, "started")
	printed, _, _ := strings.Cut(run.stdout.String(), "started")
	var pids []int
	for field := range strings.FieldsSeq(printed) {
		pid, err := strconv.Atoi(field)
		require.NoError(c.t, err)
		pids = append(pids, pid)
	}
	return run, pids
}

// running does not count a process that has died and waits to be reaped.
func running(pids []int) (alive []int) {
	for _, pid := range pids {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		if !strings.Contains(string(stat), ") Z ") && syscall.Kill(pid, 0) == nil {
			alive = append(alive, pid)
		}
	}
	return alive
}

func TestSignalsReachTheCommand(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	run, _ := c.startTree("job", `trap 'echo USR1' USR1; trap 'echo USR2' USR2; trap 'exit 9' TERM; echo started; while :; do sleep 0.05; done`)
	require.NoError(t, run.Process.Signal(syscall.SIGUSR1))
	run.stdout.await(t, "USR1")
	require.NoError(t, run.Process.Signal(syscall.SIGUSR2))
	run.stdout.await(t, "USR2")
	require.NoError(t, run.Process.Signal(syscall.SIGTERM))
	run.exits(9)
}

func TestAnIgnoredHangUpStaysIgnored(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	run := c.startCommand(c.command("nohup", append([]string{binary}, shell("job", "kill -HUP $PPID $$; echo survived")...)...))
	assert.Equal(t, "survived\n", run.exits(0).stdout.String())
}

func TestTheTreeIsGoneBeforeTheNextHolder(t *testing.T) {
	t.Parallel()
	group := founded(t, bedtest.Any(t, 3))
	c, client := on(t, group.Addrs()...), dial(t, group)
	run, pids := c.startTree("--grace 1s job", stubborn)
	require.NoError(t, run.Process.Signal(syscall.SIGTERM))
	hold(t, client, "job")
	assert.Empty(t, running(pids))
	assert.Contains(t, run.exits(128+int(syscall.SIGKILL)).stdout.String(), "got TERM")
}

func TestWhatTheCommandLeavesBehindIsEnded(t *testing.T) {
	t.Parallel()
	script := `trap '' TERM; sleep 200 & echo $!;`
	if _, err := exec.LookPath("setsid"); err == nil && runtime.GOOS == "linux" {
		script += `(setsid sleep 200 & echo $!);`
	}
	group := founded(t, bedtest.Any(t, 1))
	client := dial(t, group)
	run, pids := on(t, group.Addrs()...).startTree("--grace 300ms job", script+"echo started")
	hold(t, client, "job")
	assert.Empty(t, running(pids))
	run.exits(0)
}

func TestAChildThatRunInheritedIsLeftAlone(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	run := c.startCommand(c.command("sh", "-c", `sleep 200 >/dev/null 2>&1 & echo $!; exec "$0" run job -- true`, binary))
	pid, err := strconv.Atoi(strings.TrimSpace(run.exits(0).stdout.String()))
	require.NoError(t, err)
	require.NotEmpty(t, running([]int{pid}))
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
}

func TestALostLockStopsTheCommand(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"alone": "job", "one of two": "other job", "once": "--once-per " + century + " job"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := on(t, founded(t, bedtest.Any(t, 3)).Addrs()...)
			run, pids := c.startTree("--ttl 4s --grace 1h "+flags, stubborn)
			assert.Contains(t, c.ok("release", "--force", "job"), "process "+strconv.Itoa(run.Process.Pid))
			assert.Contains(t, run.exits(exitLost).stderr.String(), "lock lost")
			assert.Contains(t, run.stdout.String(), "got TERM")
			assert.Empty(t, running(pids))
		})
	}
}

func TestAHolderThatIsCutOffStopsBeforeARivalWins(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 3)
	client := dial(t, group)
	var links []*link.Link
	var addrs []string
	for _, addr := range group.Addrs() {
		path, err := link.New(addr)
		require.NoError(t, err)
		t.Cleanup(func() { path.Close() })
		links, addrs = append(links, path), append(addrs, path.Addr())
	}
	run, pids := on(t, addrs...).startTree("--ttl 6s --grace 1h job", stubborn)
	for _, path := range links[:2] {
		path.Cut()
	}
	hold(t, client, "job")
	assert.Empty(t, running(pids))
	assert.Contains(t, run.exits(exitLost).stdout.String(), "got TERM")
}

func TestTheCommandDoesNotOutliveAFrozenOrKilledRun(t *testing.T) {
	t.Parallel()
	group := founded(t, bedtest.Any(t, 1))
	c := on(t, group.Addrs()...)
	gone := func(pids []int) func() bool { return func() bool { return running(pids) == nil } }

	frozen, pids := c.startTree("--ttl 3s frozen", "sleep 0.2;"+stubborn)
	require.NoError(t, frozen.Process.Signal(syscall.SIGSTOP))
	require.Eventually(t, gone(pids), patience, 10*time.Millisecond)
	hold(t, dial(t, group), "frozen")
	require.NoError(t, frozen.Process.Signal(syscall.SIGCONT))
	frozen.exits(exitLost)

	killed, pids := c.startTree("--ttl 1h killed", "sleep 0.2;"+stubborn)
	require.NoError(t, killed.Process.Kill())
	require.Eventually(t, gone(pids), patience, 10*time.Millisecond)
	assert.Contains(t, killed.exits(-1).stderr.String(), "died or froze")
}

func TestTheCommandDoesNotOutliveItsGuardian(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux adopts orphans")
	}
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	run, pids := c.startTree("job", "echo $PPID;"+stubborn)
	require.NoError(t, syscall.Kill(pids[0], syscall.SIGKILL))
	assert.Contains(t, run.exits(exitLost).stderr.String(), "had died")
	assert.Empty(t, running(pids))
}

func TestAJobThatIsToldToStopIsNotDone(t *testing.T) {
	t.Parallel()
	c, flags := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...), "--until-done --once-per "+century+" job"
	run, _ := c.startTree(flags, `trap 'exit 0' TERM; echo started; while :; do sleep 0.02; done`)
	require.NoError(t, run.Process.Signal(syscall.SIGTERM))
	assert.Empty(t, run.exits(0).stderr.String())
	assert.Contains(t, c.ok("jobs"), "told to stop")
	assert.Equal(t, "ran\n", c.ok(shell(flags, "echo ran")...))
}

// A TERM to the group races with the news of the command's end, so this is tried many times.
func TestAJobThatEndsAtOnceOnATermToItsGroupIsNotDone(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	for range 25 {
		cmd := c.command(binary, shell("--until-done --once-per "+century+" job", `trap 'exit 0' TERM; echo started; while :; do :; done`)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		run := c.startCommand(cmd)
		run.stdout.await(t, "started")
		require.NoError(t, syscall.Kill(-run.Process.Pid, syscall.SIGTERM))
		run.exits(0)
	}
	c.fails(exitFailure, "jobs", "--check", "--max-age", "1h", "job")
}

func TestOnlyALiveAncestorsLockIsEntered(t *testing.T) {
	t.Parallel()
	group := founded(t, bedtest.Any(t, 1))
	c := on(t, group.Addrs()...).with("R=" + binary)
	assert.Equal(t, "entered\n", c.ok(shell("outer", `env -i "$R" --masters $REDFENCE_MASTERS run --shared --wait 0 outer -- /bin/echo entered`)...))
	assert.Contains(t, c.fails(exitHeld, shell("outer", `"$R" run --wait 2s outer -- true`)...), "a run that this one is part of")

	hold(t, dial(t, group), "v2:outer")
	other := c.fails(exitHeld, shell("outer", `"$R" run --prefix lock:v2: --shared --wait 0 outer -- true`)...)
	assert.NotContains(t, other, "part of")

	// The environment of a run can be carried out of it, as at and tmux do.
	run, _ := c.startTree("outer", `env >&2; echo started; cat`)
	c.with(strings.Split(run.stderr.String(), "\n")...).fails(exitHeld, shell("--shared --wait 0 outer", "true")...)
	run.finish()
}

func TestARotatedPasswordCostsNoLock(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 1, "--user", "app", "on", ">first-s3cret", "~*", "&*", "+@all")
	raw, secret := bedtest.Clients(t, group)[0], writeFile(t, "first-s3cret\r\n")
	c := on(t, group.Addrs()...).with("REDFENCE_USERNAME=app", "REDFENCE_PASSWORD_FILE="+secret)
	run := c.holding("job")
	require.NoError(t, os.WriteFile(secret, []byte("second-s3cret\n"), 0o600))
	require.NoError(t, raw.Do(t.Context(), "ACL", "SETUSER", "app", "resetpass", ">second-s3cret").Err())
	require.NoError(t, raw.Do(t.Context(), "CLIENT", "KILL", "USER", "app").Err())
	run.finish()
	assert.Zero(t, raw.Exists(t.Context(), "lock:job").Val(), "the release logged in again")
	assert.NotContains(t, c.ok("config"), "s3cret")
	assert.Contains(t, c.with("REDFENCE_PASSWORD=other").fails(exitUsage, "config"), "not both")
	assert.Contains(t, c.with("REDFENCE_PASSWORD_FILE="+writeFile(t, "\n")).fails(exitUsage, "config"), "no password")
	spaced := c.with("REDFENCE_PASSWORD_FILE=" + writeFile(t, "second-s3cret \n"))
	assert.Contains(t, spaced.fails(exitNoQuorum, shell("--wait 0 job", "true")...), "has spaces")
}

func TestACommandMayOutlastItsLease(t *testing.T) {
	t.Parallel()
	on(t, founded(t, bedtest.Any(t, 3)).Addrs()...).ok(shell("--ttl 3s job", "sleep 4")...)
}
