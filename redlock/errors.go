package redlock

import (
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/jobs"
)

var (
	// ErrHeld means that someone else holds the lock, or is next in line for it.
	ErrHeld = round.ErrHeld
	// ErrNoQuorum means that too few masters answered in time. The error is a *QuorumError.
	ErrNoQuorum = round.ErrNoQuorum
	// ErrLost means that the lock is no longer the caller's, and someone else may have held it since.
	ErrLost = round.ErrLost
	// ErrClosed means that the client was closed.
	ErrClosed = round.ErrClosed
	// ErrSlotsAhead means that a slot cannot run because the job's record is full
	// of later ones, some from the future. ForgetSlots puts that right.
	ErrSlotsAhead = jobs.ErrSlotsAhead
)

// QuorumError says why each master did not take part. It matches ErrNoQuorum,
// and the masters' own errors.
type QuorumError struct {
	Needed   int // how many masters make a majority
	Total    int // how many have a vote
	Failures []Failure
}

// Failure is why one master did not take part.
type Failure struct {
	Master string // its address
	Err    error
}

func (e *QuorumError) Error() string { return e.outage().Error() }

// Is keeps a master's network timeout from passing for the caller's own deadline.
func (e *QuorumError) Is(target error) bool { return e.outage().Is(target) }

func (e *QuorumError) outage() round.Outage {
	o := round.Outage{Needed: e.Needed, Total: e.Total, Failures: make([]round.Failure, len(e.Failures))}
	for i, failure := range e.Failures {
		o.Failures[i] = round.Failure(failure)
	}
	return o
}

func newQuorumError(o round.Outage) error {
	e := &QuorumError{Needed: o.Needed, Total: o.Total}
	for _, failure := range o.Failures {
		e.Failures = append(e.Failures, Failure(failure))
	}
	return e
}
