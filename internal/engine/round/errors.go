package round

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
)

// The errors that package redlock documents.
var (
	ErrHeld     = errors.New("redlock: held by another")
	ErrNoQuorum = errors.New("redlock: no quorum")
	ErrLost     = errors.New("redlock: lock lost")
	ErrClosed   = errors.New("redlock: client closed")
)

var (
	// ErrChanged is in the error of a round that is worth repeating at once.
	ErrChanged = errors.New("the membership changed during the round")
	// errLasting is matched by an outage that no waiting ends.
	errLasting = errors.New("too many masters are unusable")
)

// Outage says why each master did not take part. Callers get it as a
// redlock.QuorumError, which must be declared there to stay compatible.
type Outage struct {
	Needed   int // how many masters make a majority
	Total    int
	Failures []Failure
}

// Failure is why one master did not take part.
type Failure struct {
	Master string // its address
	Err    error
}

func (e Outage) Error() string {
	var text strings.Builder
	if e.Total == 1 {
		fmt.Fprintf(&text, "%v, since the only master cannot be used", ErrNoQuorum)
	} else {
		fmt.Fprintf(&text, "%v (need %d of %d masters)", ErrNoQuorum, e.Needed, e.Total)
	}
	separator := ": "
	for _, failure := range e.Failures {
		fmt.Fprintf(&text, "%s%s: %v", separator, failure.Master, failure.Err)
		separator = "; "
	}
	return text.String()
}

// Is keeps a master's network timeout from passing for the caller's own deadline.
func (e Outage) Is(target error) bool {
	switch target {
	case context.DeadlineExceeded, context.Canceled:
		return false
	case errLasting:
		// A list that is too short may have fewer masters than it takes to block.
		enough := max(1, min(len(e.Failures), quorum.Of(e.Total).Blocking()))
		return e.count(master.ErrLayout) > 0 || e.count(master.ErrFormat, master.ErrSize) >= enough
	default:
		return target == ErrNoQuorum || e.count(target) > 0
	}
}

func (e Outage) count(targets ...error) (n int) {
	for _, failure := range e.Failures {
		if slices.ContainsFunc(targets, func(target error) bool { return errors.Is(failure.Err, target) }) {
			n++
		}
	}
	return n
}

// QuorumError lists the masters for which cause returns an error.
func (g *Asker) QuorumError(cause func(master int) error) error { return g.Publish(g.Outage(cause)) }

// Outage is the content of a QuorumError.
func (g *Asker) Outage(cause func(master int) error) Outage {
	config := g.View.Electorate().Config
	e := Outage{Needed: config.Majority(), Total: config.Seats}
	for i := range config.Listed {
		err := cause(i)
		switch {
		case errors.Is(err, master.ErrOutdated):
			// A repair knows more only if it has tried the upgrade.
			if tried := g.explain(i); errors.Is(tried, master.ErrOutdated) {
				err = tried
			}
		case errors.Is(err, master.ErrOutsider), errors.Is(err, master.ErrSpare) && g.View.Memory().Membership.Named().Has(i):
			err = g.explain(i)
		case errors.Is(err, master.ErrSpare) && config.Listed > config.Seats:
			err = nil
		case errors.Is(err, master.ErrSpare):
			err = fmt.Errorf("%w: a resize has removed it, or has yet to give it a seat; list the masters that vote, or if those are gone for good run `redfence recover --force`", master.ErrSize)
		}
		if err != nil {
			e.Failures = append(e.Failures, Failure{Master: g.View.Name(i), Err: err})
		}
	}
	return e
}

// TooLate is the error of a round that was won after its time.
func (g *Asker) TooLate(ttl, elapsed time.Duration) error {
	late := fmt.Errorf("the grant was seen after %v, too late for a lease of %v", elapsed.Round(time.Microsecond), ttl)
	return g.QuorumError(func(int) error { return late })
}

// Twins is an error if two masters are one server.
func (g *Asker) Twins() error {
	if err := g.View.Twins(); err != nil {
		return fmt.Errorf("redlock: %w", err)
	}
	return nil
}

// MayPass reports whether waiting could put err right.
func MayPass(err error) bool {
	if errors.Is(err, ErrNoQuorum) {
		return !errors.Is(err, errLasting)
	}
	return errors.Is(err, ErrHeld)
}

// Interrupted is the error of a call whose context ended while it waited because of reason.
func Interrupted(ctx context.Context, reason error) error {
	err := ctx.Err()
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		err = fmt.Errorf("%w (%w)", err, cause)
	}
	if reason == nil {
		return err
	}
	return fmt.Errorf("%w: %w", err, reason)
}
