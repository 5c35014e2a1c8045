package redlockotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"

	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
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

// lossReasons are the reasons for which a lock is lost. The first that matches counts.
var lossReasons = [...]struct {
	name string
	err  error
}{
	{"max_hold", lease.ErrHoldLimit},
	{"forced", round.Gone(script.Forced)},
	{"taken", round.Gone(script.Taken)},
	{"no_quorum", redlock.ErrNoQuorum},
	{"expired", lease.ErrExpired},
	{"gone", redlock.ErrLost},
}

// reasonOf returns the place in lossReasons of an error that matches redlock.ErrLost.
func reasonOf(loss error) (place int) {
	for !errors.Is(loss, lossReasons[place].err) {
		place++
	}
	return place
}
