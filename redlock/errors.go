package redlock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
)

var (
	// ErrHeld means that someone else holds the lock, or is next in line for it.
	ErrHeld = errors.New("redlock: held by another")
	// ErrNoQuorum means that too few masters answered in time. The error is a *QuorumError.
	ErrNoQuorum = errors.New("redlock: no quorum")
	// ErrLost means that the lock is no longer the caller's, and someone else may have held it since.
	ErrLost = errors.New("redlock: lock lost")
	// ErrClosed means that the client was closed.
	ErrClosed = errors.New("redlock: client closed")
)

// Why a hold ends.
var (
	errReleased   = fmt.Errorf("%w: it was released", ErrLost)
	errHandedOver = fmt.Errorf("%w: it was handed over", ErrLost)
	errExpired    = fmt.Errorf("%w: its lease ran out", ErrLost)
	errHoldLimit  = fmt.Errorf("%w: it reached its hold limit", ErrLost)
	errGone       = fmt.Errorf("%w: a majority of the masters no longer holds it", ErrLost)
	errAbandoned  = fmt.Errorf("%w: %w", ErrLost, ErrClosed)
)

// QuorumError says why each master did not take part. It matches ErrNoQuorum,
// and the masters' own errors.
type QuorumError struct {
	Needed   int // how many masters make a majority
	Total    int
	Failures []Failure
}

// Failure is why one master did not take part.
type Failure struct {
	Master string // its address
	Err    error
}

func (e *QuorumError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%v (need %d of %d masters)", ErrNoQuorum, e.Needed, e.Total)
	separator := ": "
	for _, failure := range e.Failures {
		fmt.Fprintf(&text, "%s%s: %v", separator, failure.Master, failure.Err)
		separator = "; "
	}
	return text.String()
}

// Is keeps a master's network timeout from passing for the caller's own deadline.
func (e *QuorumError) Is(target error) bool {
	if target == context.DeadlineExceeded || target == context.Canceled {
		return false
	}
	return target == ErrNoQuorum || e.count(target) > 0
}

func (e *QuorumError) count(targets ...error) (n int) {
	for _, failure := range e.Failures {
		if slices.ContainsFunc(targets, func(target error) bool { return errors.Is(failure.Err, target) }) {
			n++
		}
	}
	return n
}

// quorumError lists the masters for which cause returns an error.
func (c *Client) quorumError(cause func(master int) error) *QuorumError {
	e := &QuorumError{Needed: quorum.Size(c.n), Total: c.n}
	for i := range c.n {
		err := cause(i)
		if errors.Is(err, master.ErrOutsider) {
			err = c.repairer.explain()
		}
		if err != nil {
			e.Failures = append(e.Failures, Failure{Master: c.masters.Name(i), Err: err})
		}
	}
	return e
}

// mayPass reports whether waiting could put err right.
func mayPass(err error) bool {
	if e, ok := errors.AsType[*QuorumError](err); ok {
		return e.count(master.ErrFormat, master.ErrSize) < quorum.Blocking(e.Total)
	}
	return errors.Is(err, ErrHeld)
}

// interrupted is the error of a call whose context ended while it waited because of reason.
func interrupted(ctx context.Context, reason error) error {
	err := ctx.Err()
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		err = fmt.Errorf("%w (%w)", err, cause)
	}
	if reason == nil {
		return err
	}
	return fmt.Errorf("%w: %w", err, reason)
}
