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

// Job is a command and the lock that it runs under.
type Job struct {
	Command *exec.Cmd
	Lease   Lease
	// Clients has the ids of the clients that hold the lease, which Enclosing gives to a nested run.
	Clients []string
	TTL     time.Duration // the full length of the lease
	Grace   time.Duration // between TERM and KILL, if the lease lasts that long
	// HeedsStop says that the caller acts on Result.Told, which is then worth a short wait after a success.
	HeedsStop bool
	// Warn tells the user of something that would not have happened to the bare command.
	Warn func(text string)
}

// A lease is renewed with two thirds left. Stopping starts when a further third
// has passed without a renewal, and each later step backs up the one before.
func (j Job) termMargin() time.Duration     { return j.TTL / 3 }
func (j Job) killMargin() time.Duration     { return j.TTL / 10 }
func (j Job) guardianMargin() time.Duration { return j.TTL / 20 }

// Result is how a command ended.
type Result struct {
	// Status is as a shell gives it: 128 plus the number of a fatal signal.
	Status int
	// Told is the last INT or TERM that reached this process while the job ran, or 0.
	Told syscall.Signal
	// Fatal is the INT or TERM that reached this process and ended the job, or 0.
	Fatal syscall.Signal
}

// SignalStatus is the exit status that stands for death by a signal.
func SignalStatus(fatal syscall.Signal) int { return 128 + int(fatal) }

// Run starts the command on this process's streams, unless ctx has ended, and
// returns when its whole tree is gone. From the start on it is signals that stop
// the command, not ctx. The error says that it was stopped for the lease's sake.
func Run(ctx context.Context, job Job) (Result, error) {
	signals := make(chan os.Signal, 16)
	catch(signals)
	defer signal.Stop(signals)
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	left := job.Lease.Validity()
	if left <= job.termMargin() {
		return Result{}, ErrLeaseEnding
	}
	tree, err := startTree(job, left-job.guardianMargin())
	if err != nil {
		// A signal to the group ends a helper that has only just started.
		select {
		case <-ctx.Done():
			return Result{}, context.Cause(ctx)
		case <-time.After(signalLag):
			return Result{}, fmt.Errorf("%w: %w", ErrStart, err)
		}
	}
	defer tree.close()
	s := supervisor{Job: job, tree: tree, signals: signals}
	return s.watch()
}

// catch sends the relayed signals to a channel. A signal that nohup or a shell had
// us ignore stays ignored, since the command must inherit it so.
func catch(signals chan<- os.Signal) {
	for _, relayed := range relayedSignals {
		if !signal.Ignored(relayed) {
			signal.Notify(signals, relayed)
		}
	}
}
