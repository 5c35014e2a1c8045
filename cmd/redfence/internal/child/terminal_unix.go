//go:build unix

package child

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal lends the controlling terminal to the command's process group, which
// could not read it otherwise.
type terminal struct {
	file   *os.File // nil if there is none
	wanted bool     // the command is stopped until it gets the terminal
	lent   bool
	modes  *term.State // as they were when it was lent
}

func openTerminal() terminal {
	file, _ := os.OpenFile("/dev/tty", os.O_RDWR, 0) // fails under cron, say
	return terminal{file: file}
}

// attributes lends the terminal from the start to a command that is plainly
// interactive. In a pipeline it may be a pager's, so the command has to ask.
func (t *terminal) attributes() *syscall.SysProcAttr {
	if !t.ours() || !term.IsTerminal(syscall.Stdin) || !term.IsTerminal(syscall.Stdout) {
		return &syscall.SysProcAttr{Setpgid: true}
	}
	t.noteLoan()
	return &syscall.SysProcAttr{Foreground: true, Ctty: int(t.file.Fd())}
}

// serve lends the terminal to a group that waits for it, once it is ours to lend.
func (t *terminal) serve(group int) {
	if t.wanted && t.ours() && t.giveTo(group) == nil {
		t.noteLoan()
		_ = syscall.Kill(-group, syscall.SIGCONT) // it may have ended
	}
}

func (t *terminal) noteLoan() {
	t.wanted, t.lent = false, true
	t.modes, _ = term.GetState(int(t.file.Fd())) // nil if it has hung up
}

// close takes the terminal back. Like a shell, it resets the modes that a
// killed command had no chance to.
func (t *terminal) close(killed bool) {
	// A foreground group that is still alive is not the command's: a shell has
	// taken the terminal back.
	if group := t.foreground(); t.lent && (group <= 0 || syscall.Kill(-group, 0) != nil) {
		if t.giveTo(syscall.Getpgrp()) == nil && killed && t.modes != nil {
			_ = term.Restore(int(t.file.Fd()), t.modes) // it may have hung up
		}
	}
	_ = t.file.Close()
}

func (t *terminal) ours() bool { return t.foreground() == syscall.Getpgrp() }

func (t *terminal) foreground() int {
	if t.file == nil {
		return -1
	}
	group, err := unix.IoctlGetInt(int(t.file.Fd()), unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return group
}

func (t *terminal) giveTo(group int) error {
	return unix.IoctlSetPointerInt(int(t.file.Fd()), unix.TIOCSPGRP, group)
}
