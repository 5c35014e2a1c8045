package redlock

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/master"
)

// EventKind says what an Event is about.
type EventKind string

const (
	// EventAcquire ends an acquire, with Err if it failed. Duration is the wait.
	// A re-entry has no event, nor has a name that TryEach did not get.
	EventAcquire EventKind = "acquire"
	// EventRenew ends a renewal or an Extend, with Err if it failed.
	EventRenew EventKind = "renew"
	// EventRelease ends a hold that was released or handed over. Duration is the
	// hold. Err says that too few masters confirmed it.
	EventRelease EventKind = "release"
	// EventLoss ends a hold that was lost, for the reason Err, which also
	// matches ErrClosed if Close ended it. Duration is the hold.
	EventLoss EventKind = "loss"
	// EventMaster gives a master's first State and every change of it or of Seats.
	EventMaster EventKind = "master"
)

// Event is something that a client did or saw. Each successful acquire is
// followed by one EventRelease or one EventLoss.
type Event struct {
	Kind     EventKind
	Start    time.Time
	Duration time.Duration
	Err      error

	// For events about a lock.
	Name   string
	Token  fencing.Token
	Rounds int  // the round trips of the attempt that won
	Queued bool // the acquire that won had waited for another holder

	// For EventMaster.
	Master string
	Group  string // as in MasterStatus
	Seats  int    // as in MasterStatus
	State  MasterState
	// RestartsUnseen says that the master cannot show that it has restarted. A
	// restart from an old snapshot, or a failover, can then give a lock two holders.
	// Only a client with WithoutMembership uses such a master.
	RestartsUnseen bool
}

// newObserver passes the client's events on to the log, and those that are public also to the user's observers.
func newObserver(observers []func(context.Context, Event), loggers []*slog.Logger) func(context.Context, event.Event) {
	log := &notices{loggers: loggers, said: map[complaint]bool{}}
	return func(ctx context.Context, e event.Event) {
		if !e.Kind.IsOfLock() {
			log.observe(ctx, e)
			if e.Kind != event.Master {
				return
			}
		}
		public := Event{
			Kind: EventKind(e.Kind), Start: e.Start, Duration: e.Duration, Err: e.Err,
			Name: e.Name, Token: fencing.Token(e.Token), Rounds: e.Rounds, Queued: e.Queued,
			Master: e.Master, Group: e.Group, Seats: e.Seats, RestartsUnseen: e.Blind,
		}
		if e.Kind == event.Master {
			if public.State = stateOf(e.Err); public.State == Spare {
				public.Err = nil
			}
		}
		for _, logger := range loggers {
			logEvent(ctx, logger, public, e.New)
		}
		for _, observe := range observers {
			observe(ctx, public)
		}
	}
}

func stateOf(cause error) MasterState {
	switch {
	case cause == nil:
		return Member
	case errors.Is(cause, master.ErrOutsider):
		return CatchingUp
	case errors.Is(cause, master.ErrSpare):
		return Spare
	default:
		return Failing
	}
}
