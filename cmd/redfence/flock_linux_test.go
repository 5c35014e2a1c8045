package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// stage is a folder in which scripts run, with $LOCK and $SHARED before a command. It
// collects what a caller can see: output, wait statuses, and the lines that scripts add to the file "seen".
type stage struct {
	t   *testing.T
	dir string
	env []string
	// sessions has the leader of each session that the stage has started.
	sessions []int
}

// comparison is one row of the table that is played under flock and under redfence.
type comparison struct {
	name string
	play func(*stage)
	// want is what both must show. If the difference is intended, redfence shows differs, because of reason.
	want, differs, reason string
}

func TestRunBehavesLikeFlock(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"flock", "bash", "less"} {
		if _, err := exec.LookPath(tool); err != nil {
			bedtest.Missing(t, err.Error())
		}
	}
	group := founded(t, bedtest.Any(t, 1))
	dial(t, group)
	manual, err := os.ReadFile("../../docs/cli.md")
	require.NoError(t, err)
	for i, row := range comparisons() {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			require.Equal(t, row.want, row.under(t, "LOCK=flock -F lock", "SHARED=flock -F -s lock"), "under flock")
			want := row.want
			if row.reason != "" {
				want = row.differs
				require.Contains(t, string(manual), row.reason)
			}
			run := fmt.Sprint(binary, " run job", i)
			require.Equal(t, want, row.under(t, "REDFENCE_MASTERS="+group.Addrs()[0], "LOCK="+run+" --", "SHARED="+run+" --shared --"), "under redfence")
		})
	}
}

func (c comparison) under(t *testing.T, env ...string) string {
	s := &stage{t: t, dir: t.TempDir(), env: append([]string{"PATH=" + os.Getenv("PATH"), "TERM=vt100", "HISTFILE=/dev/null", "LESSHISTFILE=-"}, env...)}
	c.play(s)
	return strings.Join(strings.Split(strings.TrimSpace(s.read("seen")), "\n"), "; ")
}

// flags gives redfence further flags, which flock does not get.
func (s *stage) flags(flags string) {
	for i, variable := range s.env {
		if strings.HasPrefix(variable, "LOCK=") {
			s.env[i] = strings.Replace(variable, " --", " "+flags+" --", 1)
		}
	}
}

func (s *stage) write(name, text string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s *stage) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(text)
}

func (s *stage) see(text string) {
	file, err := os.OpenFile(filepath.Join(s.dir, "seen"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	require.NoError(s.t, err)
	defer file.Close()
	fmt.Fprintln(file, text)
}

func (s *stage) until(what string, condition func() bool) {
	s.t.Helper()
	for limit := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			var left []string
			for _, stat := range s.processes() {
				left = append(left, stat.Comm+" "+stat.State)
			}
			s.t.Fatalf("gave up waiting until %s; seen: %q; processes and their states: %q", what, s.read("seen"), left)
		}
	}
}

// await returns the number, a pid, that a script writes to a file.
func (s *stage) await(name string) int {
	s.t.Helper()
	s.until(name+" is written", func() bool { return strings.HasSuffix(s.read(name), "\n") })
	pid, _ := strconv.Atoi(strings.TrimSpace(s.read(name)))
	return pid
}

func (s *stage) awaitSeen(text string) {
	s.t.Helper()
	s.until(text+" is seen", func() bool { return strings.Contains(s.read("seen"), text) })
}

func stateOf(pid int) string {
	process, _ := procfs.NewProc(pid)
	stat, _ := process.Stat()
	return stat.State
}

// awaitWaiting returns once pid waits for the lock, in the kernel or at Redis.
func (s *stage) awaitWaiting(pid int) {
	s.until("it waits", func() bool {
		locks, _ := os.ReadFile("/proc/locks")
		if strings.Contains(string(locks), fmt.Sprintf("-> FLOCK  ADVISORY  WRITE %d ", pid)) {
			return true
		}
		// The words of $LOCK are the program, run and the name.
		list := s.command(`set -- $LOCK; [ "$2" = run ] && "$1" list --json "$3"`)
		shown, _ := list.Output()
		return strings.Contains(string(shown), `"waiters": 1`)
	})
}

func (s *stage) command(line string) *exec.Cmd {
	// The tests' own caller may ignore signals, as a shell does for what it runs in the background.
	cmd := exec.Command("env", "--default-signal", "bash", "-c", line)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// processes lists what is left of the stage's sessions.
func (s *stage) processes() (left []procfs.ProcStat) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && slices.Contains(s.sessions, stat.Session) {
			left = append(left, stat)
		}
	}
	return left
}

// endWithTest kills what is left of the session that pid leads.
func (s *stage) endWithTest(pid int) {
	s.sessions = append(s.sessions, pid)
	s.t.Cleanup(func() {
		for _, stat := range s.processes() {
			if stat.Session == pid {
				_ = syscall.Kill(stat.PID, syscall.SIGKILL)
			}
		}
	})
}

// service is a line that runs with no terminal, as under cron or systemd.
type service struct {
	*exec.Cmd
	stage *stage
}

func (s *stage) start(line string) service {
	cmd := s.command(line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(s.t, cmd.Start())
	s.endWithTest(cmd.Process.Pid)
	return service{cmd, s}
}

// hold keeps the lock until the test ends.
func (s *stage) hold() {
	holder := s.start(`exec $LOCK sh -c 'echo $$ >held; exec sleep 600'`)
	s.await("held")
	s.t.Cleanup(func() {
		_ = holder.Process.Signal(syscall.SIGTERM)
		_ = holder.Wait()
	})
}

func (j service) signal(number syscall.Signal) { require.NoError(j.stage.t, j.Process.Signal(number)) }

func (j service) signalGroup(number syscall.Signal) {
	require.NoError(j.stage.t, syscall.Kill(-j.Process.Pid, number))
}

// end adds the wait status to what is seen.
func (j service) end() {
	stuck := time.AfterFunc(patience, func() { _ = j.Process.Kill() })
	defer stuck.Stop()
	_ = j.Wait()
	j.stage.see(strings.TrimSuffix(j.ProcessState.String(), " (core dumped)"))
}

// console is an interactive shell on a real pseudo-terminal.
type console struct {
	*stage
	file   *os.File
	screen output
	shell  int
	typed  int
}

func (s *stage) console() *console {
	cmd := s.command("PS1='prompt> ' exec bash --norc --noediting -i")
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	require.NoError(s.t, err)
	c := &console{stage: s, file: file, shell: cmd.Process.Pid}
	go func() { _, _ = io.Copy(&c.screen, file) }() // a terminal ends with an error
	s.t.Cleanup(func() { _, _ = file.Close(), cmd.Wait() })
	s.endWithTest(cmd.Process.Pid)
	c.awaitPrompt()
	return c
}

func (c *console) press(keys string) {
	_, err := c.file.WriteString(keys)
	require.NoError(c.t, err)
}

// enter types a line for the shell.
func (c *console) enter(line string) {
	c.typed++
	c.press(line + "\n")
}

// awaitPrompt returns once the shell has the terminal again.
func (c *console) awaitPrompt() {
	c.t.Helper()
	c.until("the prompt is back", func() bool { return strings.Count(c.screen.String(), "prompt> ") > c.typed })
}

// status adds what the shell says of the last job to what is seen.
func (c *console) status() {
	c.t.Helper()
	c.awaitPrompt()
	c.enter(`echo "status ${PIPESTATUS[*]}" >>seen`)
	c.awaitPrompt()
}
