//go:build unix

package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var relayedSignals = []os.Signal{
	syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGALRM,
	syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGCONT,
}

var errGuardianDied = errors.New("the command was killed, since its parent, " + guardianName + ", had died")

// tree is a command and all that it starts, under the guardian.
type tree struct {
	changed chan struct{}

	pid      int // of the command
	began    time.Time
	guardian *os.Process
	line     line
	latest   atomic.Pointer[report]
	// orphaned says that the guardian has died, and has left the tree to us.
	orphaned atomic.Bool
	// strangers are our other children, such as a shell's >(tee log).
	strangers map[int]bool

	witness *witness
	// toForward has the signals that wait for the witness's answer, so that the lease is watched meanwhile.
	toForward  chan syscall.Signal
	forwarding sync.WaitGroup
	// unforwarded counts those, and the one that is being dealt with.
	unforwarded atomic.Int32
	// suspendedAt is when we had a TSTP. It is zero if there has been none, or a CONT since.
	suspendedAt time.Time
	modes       terminalModes
	warn        func(string)
}

func startTree(job Job, left time.Duration) (*tree, error) {
	t := &tree{changed: make(chan struct{}, 1), strangers: map[int]bool{}, toForward: make(chan syscall.Signal, 64), modes: saveModes(), warn: job.Warn}
	t.latest.Store(&report{})
	deadline := time.Now().Add(left)
	var err error
	if t.witness, err = startWitness(); err != nil {
		return nil, err
	}
	adoptOrphans()
	for _, pid := range descendants(os.Getpid(), nil) {
		t.strangers[pid] = true
	}
	guardian := &exec.Cmd{Args: append([]string{guardianName}, job.Clients...), Env: job.Command.Env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if t.line, err = startHelper(guardian); err != nil {
		t.witness.dismiss()
		return nil, err
	}
	t.guardian = guardian.Process
	t.witness.answer()
	var started launch
	if err = t.line.Encode(order{Path: job.Command.Path, Args: job.Command.Args, Left: time.Until(deadline)}); err == nil {
		err = t.line.Decode(&started)
	}
	if started.Errno != 0 {
		err = &fs.PathError{Op: "exec", Path: job.Command.Path, Err: started.Errno}
	}
	if err != nil {
		t.close()
		return nil, err
	}
	t.pid, t.began = started.PID, started.Began
	letGoOfStreams()
	go t.listen()
	t.forwarding.Go(t.forwardAll)
	return t, nil
}

func (t *tree) listen() {
	for empty := false; !empty; {
		var r report
		if err := t.line.Decode(&r); err != nil {
			t.orphaned.Store(true)
			empty = true
		} else {
			t.latest.Store(&r)
			empty = r.State.Empty
		}
		select {
		case t.changed <- struct{}{}:
		default:
		}
	}
}

func (t *tree) close() {
	close(t.toForward)
	t.witness.dismiss()
	t.forwarding.Wait()
	// The guardian kills whatever is left when its line closes.
	_ = t.line.Close()
	if last := t.latest.Load().State; last.Empty || t.pid == 0 {
		_, _ = t.guardian.Wait() // it has nothing more to say
		if last.Signal != 0 {
			t.modes.restore()
		}
	}
}

// guardUntil gives up on a guardian that is gone or stuck, which is only a backstop.
func (t *tree) guardUntil(deadline time.Time) {
	_ = t.line.SetWriteDeadline(time.Now().Add(stoppingPoll))
	_ = t.line.Encode(max(0, time.Until(deadline)))
}

func (t *tree) poll() state {
	if !t.orphaned.Load() {
		return t.latest.Load().State
	}
	// Nobody would be left to stop the command if we died too.
	t.kill()
	for reaped := 1; reaped > 0; {
		reaped, _ = syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
	}
	return state{Exited: true, Status: SignalStatus(syscall.SIGKILL), Empty: len(descendants(os.Getpid(), t.strangers)) == 0}
}

// failure is why the tree was ended without our word, if it was.
func (t *tree) failure() error {
	switch {
	case t.orphaned.Load():
		return errGuardianDied
	case t.latest.Load().Killed:
		return ErrLeaseEnding
	default:
		return nil
	}
}

func (t *tree) forward(number syscall.Signal) {
	switch number {
	case syscall.SIGTSTP:
		t.suspendedAt = time.Now()
	case syscall.SIGCONT:
		t.suspendedAt = time.Time{}
	}
	// Signals that come faster than they are handled merge, as they do in the kernel.
	if len(t.toForward) < cap(t.toForward) {
		t.unforwarded.Add(1)
		t.toForward <- number
	}
}

// forwardAll gives the command, and no other process, each signal that it has not had by itself.
func (t *tree) forwardAll() {
	for number := range t.toForward {
		toGroup := t.witness.saw(question{Signal: number, Began: t.began})
		group, _ := unix.Getpgid(t.pid) // it fails if the command has ended
		if last := t.latest.Load().State; !last.Exited && (!toGroup || group != syscall.Getpgrp()) {
			_ = syscall.Kill(t.pid, number) // it may not be ours to signal
		}
		t.unforwarded.Add(-1)
	}
}

// followStop suspends this process once a TSTP has suspended the command, since the
// shell waits for us. It reports whether it did. The guardian ends the job after left.
func (t *tree) followStop(left time.Duration) bool {
	// A question to the witness that waited out the suspension would get a stale answer.
	if t.suspendedAt.IsZero() || t.unforwarded.Load() > 0 || !t.hasStopped() {
		return false
	}
	t.suspendedAt = time.Time{}
	if t.modes.inForeground() {
		t.warn(fmt.Sprintf("a suspended job cannot renew its lock, and is ended in %v unless you resume it", left.Truncate(time.Second)))
	}
	suspend()
	return true
}

// hasStopped reports whether the TSTP has suspended the job. The command itself may
// never stop: a shell that is starting a program waits, deaf to signals, for a child that has.
func (t *tree) hasStopped() bool {
	const lookFor = 5 * time.Second // after which the job has ignored the signal
	return t.latest.Load().State.Stopped ||
		(time.Since(t.suspendedAt) < lookFor && slices.ContainsFunc(descendants(t.guardian.Pid, nil), isStopped))
}

// terminate returns how many processes it has told to end.
func (t *tree) terminate() int {
	return signalTree(t.guardian.Pid, nil, syscall.SIGTERM, syscall.SIGCONT)
}

func (t *tree) kill() {
	if t.orphaned.Load() {
		signalTree(os.Getpid(), t.strangers, syscall.SIGKILL)
	} else if signalTree(t.guardian.Pid, nil, syscall.SIGKILL) == 0 && !t.latest.Load().State.Exited {
		_ = syscall.Kill(t.pid, syscall.SIGKILL) // all that can be found where there is no list of processes
	}
}

// signalTree signals each process under root, and returns how many those were.
// Those that have ended or are not ours to signal show in the next look.
func signalTree(root int, except map[int]bool, signals ...syscall.Signal) int {
	pids := descendants(root, except)
	for _, number := range signals {
		for _, pid := range pids {
			_ = syscall.Kill(pid, number)
		}
	}
	return len(pids)
}

// descendants lists the processes under root, less the subtrees of except.
func descendants(root int, except map[int]bool) []int {
	children := map[int][]int{}
	for pid, parent := range parents() {
		if !except[pid] {
			children[parent] = append(children[parent], pid)
		}
	}
	found := []int{root}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i]) // a reused pid must not make a cycle
	}
	return found[1:]
}

// Die ends this process by a signal, so that a shell or a service manager sees what
// ended the job. It returns in process 1, which no signal of its own can end.
func Die(fatal syscall.Signal) {
	if os.Getpid() != 1 {
		signal.Reset(fatal)
		_ = syscall.Kill(os.Getpid(), fatal) // the caller exits if this fails
		time.Sleep(time.Second)
	}
}
