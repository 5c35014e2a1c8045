package redlock

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/master"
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
	// EventMaster gives a master's first State and every change of it.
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
	Rounds int // the round trips of the attempt that won

	// For EventMaster.
	Master string
	State  MasterState
}

// observedTime reads the clock only if someone is observing.
func (c *Client) observedTime() time.Time {
	if len(c.observers) == 0 {
		return time.Time{}
	}
	return time.Now()
}

func (c *Client) observe(ctx context.Context, event Event) {
	if len(c.observers) == 0 {
		return
	}
	event.Duration = time.Since(event.Start)
	for _, observe := range c.observers {
		observe(ctx, event)
	}
}

func (c *Client) observeHealth(addr string, cause error) {
	c.observe(context.Background(), Event{Kind: EventMaster, Start: time.Now(), Master: addr, State: stateOf(cause), Err: cause})
}

func stateOf(cause error) MasterState {
	switch {
	case cause == nil:
		return Member
	case errors.Is(cause, master.ErrOutsider):
		return CatchingUp
	default:
		return Failing
	}
}

func logEvent(ctx context.Context, logger *slog.Logger, event Event) {
	level := slog.LevelDebug
	if event.Err != nil && event.Kind != EventAcquire { // a failed acquire is the caller's to report
		level = slog.LevelWarn
	}
	if !logger.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("name", event.Name), slog.Int64("token", int64(event.Token)), slog.Duration("duration", event.Duration),
	}
	if event.Kind == EventMaster {
		attrs = []slog.Attr{slog.String("master", event.Master), slog.String("state", string(event.State))}
	}
	if event.Err != nil {
		attrs = append(attrs, slog.String("error", event.Err.Error()))
	}
	logger.LogAttrs(ctx, level, "redlock "+string(event.Kind), attrs...)
}
