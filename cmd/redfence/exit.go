package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/child"
	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/redlock"
)

// Exit statuses, from sysexits.h and the shell.
const (
	exitFailure       = 1
	exitUsage         = 64
	exitSlotsAhead    = 65
	exitNoQuorum      = 69
	exitLost          = 70
	exitOutput        = 74
	exitHeld          = 75
	exitNotExecutable = 126
	exitNotFound      = 127
)

// exitError ends the program with a status, and with a message if it has a cause.
type exitError struct {
	status int
	cause  error
	// fatal, unless it is 0, is a signal that the program dies of in place of exiting.
	fatal syscall.Signal
}

func (e exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprint("exit status ", e.status)
	}
	return e.cause.Error()
}

// diedOf is the silent end of a run that a signal has ended. Only INT and TERM are passed on to our caller as such.
func diedOf(fatal syscall.Signal) exitError {
	exit := exitError{status: child.SignalStatus(fatal)}
	if fatal == syscall.SIGINT || fatal == syscall.SIGTERM {
		exit.fatal = fatal
	}
	return exit
}

// ExitCode puts the status in a job's note.
func (e exitError) ExitCode() int { return e.status }

// signalled is why the program's context ended.
type signalled struct{ signal syscall.Signal }

func (s signalled) Error() string { return "stopped by a signal: " + s.signal.String() }

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
}

// report prints err, and returns the exit status that it stands for.
func report(ctx context.Context, stderr io.Writer, err error) int {
	if err == nil {
		return 0
	}
	exit := classify(ctx, err)
	if exit.cause != nil {
		fmt.Fprintln(stderr, "redfence:", display.Message(exit.Error()))
	}
	if exit.fatal != 0 {
		child.Die(exit.fatal)
	}
	return exit.status
}

func classify(ctx context.Context, err error) exitError {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit
	}
	stop, stopped := errors.AsType[signalled](context.Cause(ctx))
	file, isFile := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, redlock.ErrLost):
		return exitError{status: exitLost, cause: err}
	case stopped:
		return exitError{status: child.SignalStatus(stop.signal), cause: stop}
	case errors.Is(err, redlock.ErrNoQuorum):
		return exitError{status: exitNoQuorum, cause: err}
	case errors.Is(err, redlock.ErrHeld):
		return exitError{status: exitHeld, cause: err}
	case errors.Is(err, context.DeadlineExceeded): // before any master had answered
		return exitError{status: exitNoQuorum, cause: err}
	case isFile && file.Op == "write":
		return exitError{status: exitOutput, cause: err}
	default: // cobra, the configuration and the library refuse bad input with plain errors
		return exitError{status: exitUsage, cause: err}
	}
}
