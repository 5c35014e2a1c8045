//go:build unix

package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// order is run's first message to the guardian. Each later one is the time.Duration that the command has left.
type order struct {
	Path string
	Args []string
	Left time.Duration
}

// report is how the tree stands.
type report struct {
	State state
	// Killed says that the guardian has ended it, for want of word from run.
	Killed bool
}

// launch is the guardian's first message to run. Each later one is a report.
type launch struct {
	PID   int
	Began time.Time
	// Errno is why the command did not start, unless it is 0.
	Errno syscall.Errno
}

// serveAsGuardian starts the command, and stays until all that it started has ended.
// The lease runs out unwatched if run dies or freezes, so it then kills them all.
func serveAsGuardian(run line) {
	// A service manager signals every process. Ignoring those signals would pass that on to the command.
	catch(make(chan os.Signal, 1))
	runtime.LockOSThread() // the command dies with the thread that started it
	var o order
	if run.Decode(&o) != nil {
		return
	}
	timeUp := time.NewTimer(o.Left)
	adoptOrphans()
	began := time.Now()
	command, err := start(&exec.Cmd{Path: o.Path, Args: o.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: diesWithParent()})
	if err != nil {
		errno := syscall.EINVAL
		errors.As(err, &errno)
		_ = run.Encode(launch{Errno: errno}) // nobody is left to tell otherwise
		return
	}
	// The command has inherited the caller's group and terminal. We leave both, so
	// that whatever stops or kills that group leaves us at work.
	_, _ = syscall.Setsid() // it fails only for a group's leader, which we are not
	letGoOfStreams()
	_ = run.Encode(launch{PID: command.Pid, Began: began}) // if run has died, the watch below sees that
	go func() {
		for left := time.Duration(0); run.Decode(&left) == nil; {
			timeUp.Reset(left)
		}
		timeUp.Reset(0)
	}()
	killed := make(chan struct{})
	go func() {
		<-timeUp.C
		close(killed)
		for {
			signalTree(os.Getpid(), nil, syscall.SIGKILL)
			time.Sleep(stoppingPoll)
		}
	}()
	last := reap(command.Pid, func(s state) { _ = run.Encode(report{State: s}) })
	select {
	case <-killed:
		fmt.Fprintln(os.Stderr, "redfence: killed the command, because the process that renews its lock died or froze, or was suspended")
		_ = run.Encode(report{State: last, Killed: true})
	default:
		_ = run.Encode(report{State: last})
	}
}

// reap tells of each change of the command, and returns when no child is left. With
// orphans adopted, that is when everything that the command started has ended.
func reap(command int, tell func(state)) (s state) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED|waitContinued, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			s.Empty = true
			return s
		case pid != command || s.Exited:
		case status.Exited():
			s = state{Exited: true, Status: status.ExitStatus()}
			tell(s)
		case status.Signaled():
			s = state{Exited: true, Status: SignalStatus(status.Signal()), Signal: status.Signal()}
			tell(s)
		default:
			tell(state{Stopped: status.Stopped()})
		}
	}
}

// Enclosing returns the Job.Clients of each run that this process is part of. Only
// a live ancestor counts: that one ends us before it releases or loses its lock.
func Enclosing() (clients []string) {
	for _, args := range ancestorsArguments() {
		if len(args) > 2 && args[0] == guardianName {
			clients = slices.Concat(clients, args[2:])
		}
	}
	return clients
}
