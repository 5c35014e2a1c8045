//go:build unix

package child

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// guardianName is the name under which this program is a guardian.
	guardianName = "redfence-guardian"
	// dismissal stands in for a time left, which is never negative.
	dismissal = -1
)

// guardian is a second process that kills the command if we die or are frozen,
// since the lease then runs out unwatched. It reads int64s from a pipe: the
// command's pid, then the nanoseconds left, again and again.
type guardian struct {
	pipe    *os.File
	process *os.Process
}

func startGuardian() (*guardian, error) {
	// Unlike a path, this outlasts an upgrade of the binary during a long wait.
	self := "/proc/self/exe"
	if _, err := os.Stat(self); err != nil {
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	input, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	cmd := exec.Cmd{
		Path: self, Args: []string{guardianName}, Stdin: input, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // out of reach of what is sent to our group
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	return &guardian{pipe: pipe, process: cmd.Process}, nil
}

func (g *guardian) watch(pid int) { g.send(int64(pid)) }

func (g *guardian) allowUntil(deadline time.Time) { g.send(int64(max(0, time.Until(deadline)))) }

// dismiss says so as well as killing it, so that it cannot take the end of the
// pipe for our death.
func (g *guardian) dismiss() {
	g.send(dismissal)
	// Both fail if it has gone already, which is as good.
	_ = g.process.Kill()
	_, _ = g.process.Wait()
	_ = g.pipe.Close()
}

// send gives up on a guardian that is gone or stuck: it is only a backstop.
func (g *guardian) send(number int64) {
	_ = g.pipe.SetWriteDeadline(time.Now().Add(stoppingPoll))
	_ = binary.Write(g.pipe, binary.BigEndian, number)
}

// ServeAsGuardian does not return if Run started this process as its guardian.
// Call it first thing in main.
func ServeAsGuardian() {
	if os.Args[0] != guardianName {
		return
	}
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP) // a service manager signals everyone
	numbers := make(chan int64)
	go func() {
		defer close(numbers)
		for number := int64(0); binary.Read(os.Stdin, binary.BigEndian, &number) == nil; {
			numbers <- number
		}
	}()
	if pid := int(<-numbers); pid > 1 && !dismissed(numbers) {
		signalAll(pid, descendants(pid, nil), syscall.SIGKILL)
		fmt.Fprintln(os.Stderr, "redfence: killed the command, because the process that renews its lock died or froze")
	}
	os.Exit(0)
}

// dismissed returns false when the time is up or the sender has died.
func dismissed(numbers <-chan int64) bool {
	var timeUp <-chan time.Time
	for {
		select {
		case left, open := <-numbers:
			if !open || left == dismissal {
				return open
			}
			timeUp = time.After(time.Duration(left))
		case <-timeUp:
			return false
		}
	}
}
