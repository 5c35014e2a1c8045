// Package child runs a command for as long as a lease lasts, and sees to it that
// the command and everything it started are gone before the lease is.
package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// lossGrace is the most that a command gets to tidy up once another may hold its lock.
	lossGrace = time.Second
	// stoppingPoll spaces the looks at processes that were told to end.
	stoppingPoll = 20 * time.Millisecond
	// killPatience is how long processes that survive KILL are waited for with no lease.
	killPatience = 5 * time.Second
)

var (
	// ErrStart means that the command never ran.
	ErrStart = errors.New("cannot start the command")
	// ErrLeaseEnding means that the command was stopped because renewals were failing.
	ErrLeaseEnding = errors.New("the lease could not be renewed and was about to end")
)

// Lease is a lock that is being renewed.
type Lease interface {
	Validity() time.Duration
	Context() context.Context
}

// Limits says when a command is stopped.
type Limits struct {
	TTL   time.Duration // the full length of the lease
	Grace time.Duration // between TERM and KILL, if the lease lasts that long
}

// A lease is renewed with two thirds left. Stopping starts when a further third
// has passed without a renewal, and each later step backs up the one before.
func (l Limits) termMargin() time.Duration     { return l.TTL / 3 }
func (l Limits) killMargin() time.Duration     { return l.TTL / 10 }
func (l Limits) guardianMargin() time.Duration { return l.TTL / 20 }
func (l Limits) poll() time.Duration           { return min(l.TTL/50, 100*time.Millisecond) }

// Result is how a command ended.
type Result struct {
	// Status is as a shell gives it: 128 plus the number of a fatal signal.
	Status int
	// Interrupted says that Ctrl-C ended the command while it had the terminal,
	// so that whoever started us has not heard of it.
	Interrupted bool
}

// SignalStatus is the exit status that stands for death by a signal.
func SignalStatus(fatal syscall.Signal) int { return 128 + int(fatal) }

// Run starts cmd on this process's streams, unless ctx has ended, and returns
// when its whole tree is gone. From the start on it is signals that stop the
// command, not ctx. The error says that it was stopped for the lease's sake.
func Run(ctx context.Context, cmd *exec.Cmd, lease Lease, limits Limits) (Result, error) {
	signals := make(chan os.Signal, 16)
	for _, relayed := range relayedSignals {
		// What nohup or a shell had us ignore, the command must inherit as ignored.
		if !signal.Ignored(relayed) {
			signal.Notify(signals, relayed)
		}
	}
	defer signal.Stop(signals)
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	if lease.Validity() <= limits.termMargin() {
		return Result{}, ErrLeaseEnding
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	tree, err := startTree(cmd)
	if err != nil {
		return Result{}, fmt.Errorf("%w: %w", ErrStart, err)
	}
	defer tree.close()
	s := supervisor{tree: tree, lease: lease, limits: limits}
	return s.watch(signals)
}

type supervisor struct {
	tree   *tree
	lease  Lease
	limits Limits

	leaseEnd time.Time // as last seen
	termSent bool
	killAt   time.Time // zero until stopping has begun
	failure  error
}

func (s *supervisor) watch(signals <-chan os.Signal) (Result, error) {
	for {
		result, exited := s.tree.poll()
		if exited && s.tree.empty() {
			return result, s.failure
		}
		if exited {
			s.terminate(time.Now().Add(s.limits.Grace)) // what it left behind
		}
		lost := s.checkLease()
		pause := s.limits.poll()
		if !s.killAt.IsZero() {
			pause = min(pause, stoppingPoll)
			if overdue := time.Since(s.killAt); overdue > killPatience && lost == nil {
				s.tree.kill()
				return result, errors.Join(s.failure, errors.New("some of its processes could not be killed"))
			} else if overdue >= 0 {
				s.tree.kill()
			}
		}
		select {
		case received := <-signals:
			s.relay(received)
		case <-s.tree.changed:
		case <-lost:
		case <-time.After(pause):
		}
	}
}

// checkLease starts stopping if need be. It returns a channel that closes when
// the lock is lost, or nil if it has been.
func (s *supervisor) checkLease() <-chan struct{} {
	now, left := time.Now(), s.lease.Validity()
	if left > 0 {
		s.leaseEnd = now.Add(left)
		s.tree.guardUntil(s.leaseEnd.Add(-s.limits.guardianMargin()))
	}
	if left > s.limits.termMargin() {
		return s.lease.Context().Done()
	}
	s.terminate(now.Add(s.limits.Grace))
	s.killBy(s.leaseEnd.Add(-s.limits.killMargin()))
	if left > 0 {
		s.failure = ErrLeaseEnding
		return s.lease.Context().Done()
	}
	s.killBy(now.Add(lossGrace))
	<-s.lease.Context().Done()
	s.failure = context.Cause(s.lease.Context())
	return nil
}

func (s *supervisor) relay(received os.Signal) {
	switch received {
	case os.Interrupt:
		s.tree.forward(received)
		s.killBy(time.Now().Add(s.limits.Grace))
	case syscall.SIGTERM:
		s.termSent = false // some commands hurry at a second one
		s.terminate(time.Now().Add(s.limits.Grace))
	default:
		s.tree.forward(received)
	}
}

func (s *supervisor) terminate(killAt time.Time) {
	if !s.termSent {
		s.termSent = true
		s.tree.terminate()
	}
	s.killBy(killAt)
}

// killBy only ever brings the KILL forward.
func (s *supervisor) killBy(at time.Time) {
	if at = later(at, time.Now()); s.killAt.IsZero() || at.Before(s.killAt) {
		s.killAt = at
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
