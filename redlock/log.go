package redlock

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/master"
)

const unseenRestarts = "it does not allow INFO, so a restart or failover can go unseen and give a lock two holders"

// logEvent is for a logger that the user gave. newGroup says that the group has yet to be founded.
func logEvent(ctx context.Context, logger *slog.Logger, e Event, newGroup bool) {
	level := slog.LevelDebug
	if e.RestartsUnseen || isTrouble(e, newGroup) {
		level = slog.LevelWarn
	}
	if !logger.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("name", e.Name), slog.Int64("token", int64(e.Token)), slog.Duration("duration", e.Duration),
	}
	if e.Kind == EventMaster {
		attrs = []slog.Attr{slog.String("master", e.Master), slog.String("state", string(e.State))}
	}
	if e.Group != "" {
		attrs = append(attrs, slog.String("group", e.Group))
	}
	if e.RestartsUnseen {
		attrs = append(attrs, slog.String("warning", unseenRestarts))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	logger.LogAttrs(ctx, level, "redlock "+string(e.Kind), attrs...)
}

// isTrouble reports whether an event deserves a warning of its own.
func isTrouble(e Event, newGroup bool) bool {
	switch e.Kind {
	case EventAcquire:
		return false // its caller has the error
	case EventMaster:
		// When the only master is catching up, the line about the pause says so.
		return e.Err != nil && (e.State != CatchingUp || (!newGroup && e.Seats > 1))
	case EventRenew:
		// It is tried again as soon as the master is marked, and a loss has its own line.
		return e.Err != nil && !errors.Is(e.Err, master.ErrOutsider)
	default:
		return e.Err != nil
	}
}

// notices logs what makes a client unsafe or useless, and the pauses in its grants.
type notices struct {
	// loggers is empty unless the user gave any.
	loggers []*slog.Logger
	// said has what has been logged of each master. Only the bus's goroutine uses it.
	said map[complaint]bool
}

// complaint is one thing that is wrong with one master.
type complaint struct{ master, check string }

func (n *notices) observe(ctx context.Context, e event.Event) {
	switch e.Kind {
	case event.Master:
		// A logger that the user gave hears of the masters from logEvent.
		if len(n.loggers) == 0 {
			n.observeMaster(ctx, e)
		}
	case event.Pause:
		n.log(ctx, slog.LevelWarn, e, "pause", "redlock: no locks are granted until the leases that Redis may have forgotten are over",
			slog.String("cause", e.Detail), slog.Duration("length", e.Wait.Round(100*time.Millisecond)))
	case event.Outage:
		n.log(ctx, slog.LevelWarn, e, "quorum", "redlock: no locks can be granted or renewed", slog.String("error", e.Err.Error()))
	case event.Resumption:
		n.log(ctx, slog.LevelInfo, e, "pause", "redlock: locks are granted again", slog.Duration("after", e.Duration.Round(100*time.Millisecond)))
	case event.Flush:
		n.log(ctx, slog.LevelWarn, e, "flush", "redlock: Redis lost all its data, and a new group has begun: earlier locks and job records are gone")
	case event.WorkEnded, event.PartitionFailure, event.PartitionsDisputed:
		n.observeWork(ctx, e)
	default:
		n.observeJob(ctx, e)
	}
}

func (n *notices) observeWork(ctx context.Context, e event.Event) {
	attrs := []slog.Attr{slog.String("name", e.Name)}
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	if e.Stack != "" {
		attrs = append(attrs, slog.String("stack", e.Stack))
	}
	switch {
	case e.Kind == event.PartitionFailure:
		n.log(ctx, slog.LevelWarn, e, "owner", "redlock: a partition's function ended, and is called again",
			append(attrs, slog.Int("partition", e.Count), slog.Duration("after", e.Wait))...)
	case e.Kind == event.PartitionsDisputed:
		n.log(ctx, slog.LevelError, e, "owner",
			"redlock: this instance takes no partitions until those with another n have stopped", attrs...)
	case e.Err != nil:
		n.log(ctx, slog.LevelWarn, e, "owner",
			"redlock: an error ended Run, so this instance is no candidate until Run is called again", attrs...)
	}
}

func (n *notices) observeJob(ctx context.Context, e event.Event) {
	job := slog.String("job", e.Name)
	switch e.Kind {
	case event.JobFailure:
		attrs := []slog.Attr{job, slog.Time("due", e.Due), slog.Int("try", e.Count), slog.String("error", e.Detail)}
		if e.Stack != "" {
			attrs = append(attrs, slog.String("stack", e.Stack))
		}
		n.log(ctx, slog.LevelWarn, e, "job", "redlock: a job failed", attrs...)
	case event.JobGivenUp:
		n.log(ctx, slog.LevelError, e, "job", "redlock: due times of a job never succeeded, and are given up", job, slog.Int("count", e.Count))
	case event.JobSuperseded:
		n.log(ctx, slog.LevelInfo, e, "job", "redlock: due times of a job are dropped for a later one", job, slog.Int("count", e.Count))
	case event.JobSkipped:
		n.log(ctx, slog.LevelWarn, e, "job", "redlock: a job was not run", job, slog.Time("due", e.Due), slog.String("reason", e.Detail))
	case event.JobClock:
		n.log(ctx, slog.LevelWarn, e, "clock", "redlock: a clock is wrong, so a job may run late", job, slog.String("clocks", e.Detail))
	case event.JobUnheard:
		n.log(ctx, slog.LevelWarn, e, "job", "redlock: no instance waits for the job, so nothing runs until one starts", job)
	case event.JobBegun:
		n.log(ctx, slog.LevelInfo, e, "job", "redlock: a job's schedule is new, changed, or has lost its record, so no earlier times are replayed", job, slog.Time("began", e.Due))
	case event.JobBlocked:
		n.log(ctx, slog.LevelError, e, "job", "redlock: a job cannot run", job, slog.String("error", e.Err.Error()))
	default:
	}
}

func (n *notices) observeMaster(ctx context.Context, e event.Event) {
	switch {
	case e.Err == nil:
		delete(n.said, complaint{e.Master, "master"})
	case master.NeedsOperator(e.Err):
		n.complain(ctx, e, "master", "redlock: a master cannot be used", slog.String("error", e.Err.Error()))
	}
	if e.Blind {
		n.complain(ctx, e, "restarts", "redlock: a master is unsafe", slog.String("warning", unseenRestarts))
	}
}

// complain logs a thing about a master once, however many of a Cluster's groups find it.
func (n *notices) complain(ctx context.Context, e event.Event, check, message string, attrs ...slog.Attr) {
	if about := (complaint{e.Master, check}); !n.said[about] {
		n.said[about] = true
		n.log(ctx, slog.LevelWarn, e, check, message, append([]slog.Attr{slog.String("master", e.Master)}, attrs...)...)
	}
}

func (n *notices) log(ctx context.Context, level slog.Level, e event.Event, check, message string, attrs ...slog.Attr) {
	attrs = append(attrs, slog.String("check", check))
	if e.Group != "" {
		attrs = append(attrs, slog.String("group", e.Group))
	}
	loggers := n.loggers
	if len(loggers) == 0 {
		// The default is read each time, since the program may have set it after the client was made.
		loggers = []*slog.Logger{slog.Default()}
	}
	for _, logger := range loggers {
		logger.LogAttrs(ctx, level, message, attrs...)
	}
}
