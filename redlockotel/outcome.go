package redlockotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"

	"github.com/redfence/redfence/redlock"
)

// outcome is how an event ended. The set is closed, since it labels metrics.
type outcome string

const (
	succeeded   outcome = "ok"
	held        outcome = "held"
	noQuorum    outcome = "no_quorum"
	lost        outcome = "lost"
	closed      outcome = "closed"
	interrupted outcome = "interrupted"
	failed      outcome = "error"
)

// outcomeOf prefers the reason for a wait to the deadline that ended it.
func outcomeOf(event redlock.Event) outcome {
	switch err := event.Err; {
	case err == nil:
		return succeeded
	case errors.Is(err, redlock.ErrClosed):
		return closed
	case errors.Is(err, redlock.ErrLost):
		return lost
	case errors.Is(err, redlock.ErrHeld):
		return held
	case errors.Is(err, redlock.ErrNoQuorum):
		return noQuorum
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return interrupted
	default:
		return failed
	}
}

func (o outcome) attribute() attribute.KeyValue {
	return attribute.String("redlock.outcome", string(o))
}
