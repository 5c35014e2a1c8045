//go:build unix

package child

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

var relayedSignals = []os.Signal{
	syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
	syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGTSTP,
}

// tree is a command, in a process group of its own, and all that it starts.
type tree struct {
	changed chan os.Signal

	pid       int          // also the id of the group
	strangers map[int]bool // our other children, such as a shell's >(tee log)
	terminal  terminal
	guardian  *guardian
	result    Result
	exited    bool
	killed    bool // it ended by a signal
	forwarded bool // an interrupt came through us
}

func startTree(cmd *exec.Cmd) (*tree, error) {
	guardian, err := startGuardian()
	if err != nil {
		return nil, err
	}
	adoptOrphans()
	t := &tree{changed: make(chan os.Signal, 1), guardian: guardian, strangers: map[int]bool{}, terminal: openTerminal()}
	for _, p := range descendants(os.Getpid(), nil) {
		t.strangers[p.pid] = true
	}
	signal.Notify(t.changed, syscall.SIGCHLD)
	cmd.SysProcAttr = t.terminal.attributes()
	started, err := start(cmd)
	// Only now, since the command would inherit it. Without it, taking the
	// terminal back from the background would stop us.
	signal.Ignore(syscall.SIGTTOU, syscall.SIGTTIN)
	if err != nil {
		t.close()
		return nil, err
	}
	t.pid = started.Pid
	guardian.watch(t.pid)
	return t, nil
}

func (t *tree) close() {
	signal.Stop(t.changed)
	t.terminal.close(t.killed)
	t.guardian.dismiss()
}

func (t *tree) guardUntil(deadline time.Time) { t.guardian.allowUntil(deadline) }

// poll reaps the command and adopted orphans, and reports whether the command has ended.
func (t *tree) poll() (Result, bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			t.terminal.serve(t.pid)
			return t.result, t.exited
		case pid == t.pid && !t.exited:
			t.note(status)
		case !status.Stopped():
			delete(t.strangers, pid)
		}
	}
}

func (t *tree) note(status syscall.WaitStatus) {
	switch {
	case status.Exited():
		t.result.Status, t.exited = status.ExitStatus(), true
	case status.Signaled():
		t.result.Status, t.exited, t.killed = SignalStatus(status.Signal()), true, true
		t.result.Interrupted = status.Signal() == syscall.SIGINT && t.terminal.lent && !t.forwarded
	case status.StopSignal() == syscall.SIGTTIN || status.StopSignal() == syscall.SIGTTOU:
		t.terminal.wanted = true
	case status.StopSignal() == syscall.SIGTSTP:
		// Our caller still waits for us, so nobody would be left to type "fg".
		_ = syscall.Kill(-t.pid, syscall.SIGCONT)
	}
}

// empty is exact where orphans are adopted: a live process has an ancestor
// among our children, and that one stays listed until poll reaps it.
func (t *tree) empty() bool {
	if tracksDescendants {
		return len(descendants(os.Getpid(), t.strangers)) == 0
	}
	return errors.Is(syscall.Kill(-t.pid, 0), syscall.ESRCH)
}

// forward sends what a terminal would send to the whole group, and the rest to
// the command alone: USR1 or HUP would kill helpers that do not expect it.
func (t *tree) forward(received os.Signal) {
	switch number, _ := received.(syscall.Signal); number {
	case syscall.SIGTSTP: // suspended, we could not renew
	case syscall.SIGINT, syscall.SIGQUIT, syscall.SIGWINCH:
		t.forwarded = t.forwarded || number == syscall.SIGINT
		_ = syscall.Kill(-t.pid, number) // it may have ended
	default:
		if !t.exited {
			_ = syscall.Kill(t.pid, number) // it may not be ours to signal
		}
	}
}

func (t *tree) terminate() {
	signalAll(t.pid, descendants(os.Getpid(), t.strangers), syscall.SIGTERM, syscall.SIGCONT)
}

func (t *tree) kill() { signalAll(t.pid, descendants(os.Getpid(), t.strangers), syscall.SIGKILL) }

type process struct{ pid, group int }

// signalAll signals a group, and the processes that have left it, once each.
// Those that have ended or are not ours to signal show in the next look.
func signalAll(group int, processes []process, signals ...syscall.Signal) {
	for _, number := range signals {
		_ = syscall.Kill(-group, number)
		for _, p := range processes {
			if p.group != group {
				_ = syscall.Kill(p.pid, number)
			}
		}
	}
}

// InterruptCaller passes on the Ctrl-C of a Result that is Interrupted, so that
// a script around us stops as it would have around the bare command.
func InterruptCaller() {
	signal.Reset(syscall.SIGINT)
	if syscall.Kill(0, syscall.SIGINT) == nil {
		time.Sleep(100 * time.Millisecond) // a shell stops only if we die of it
	}
}
