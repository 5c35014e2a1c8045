//go:build unix

package child

import (
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminalModes are those from before the command. A shell puts them back after a job
// that a signal has ended, but takes our exit status for an orderly end, so we must.
type terminalModes struct{ saved *term.State }

// saveModes saves none in a pipeline, where the modes may be a pager's.
func saveModes() (m terminalModes) {
	if term.IsTerminal(syscall.Stdin) && term.IsTerminal(syscall.Stdout) {
		m.saved, _ = term.GetState(syscall.Stderr) // nil if that is no terminal
	}
	return m
}

func (m terminalModes) restore() {
	if m.saved != nil && m.inForeground() {
		_ = term.Restore(syscall.Stderr, m.saved) // it may have hung up
	}
}

// inForeground reports whether standard error is the terminal, and our group has it.
func (terminalModes) inForeground() bool {
	group, err := unix.IoctlGetInt(syscall.Stderr, unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}
