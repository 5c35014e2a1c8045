package redlock

import (
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/round"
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
	ErrSlotsAhead = engine.ErrSlotsAhead
)

// QuorumError says why each master did not take part. It matches ErrNoQuorum,
// and the masters' own errors. Its fields are:
//
//	Needed   int // how many masters make a majority
//	Total    int // how many have a vote
//	Failures []Failure
type QuorumError = round.QuorumError

// Failure is why one master did not take part. Its fields are:
//
//	Master string // its address
//	Err    error
type Failure = round.Failure
