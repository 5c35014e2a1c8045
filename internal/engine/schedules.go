package engine

import (
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

const (
	// abandonedAfter is how long past its due time nobody may attend to a schedule
	// before another schedule of the job drops it. Two can so run side by side during a
	// deploy, and yet going back to one that was replaced long ago replays nothing.
	abandonedAfter = time.Hour
	// maxCounted bounds the work of counting the times that a long downtime has missed.
	maxCounted = 100_000
)

// Timetable is a series of due times.
type Timetable interface {
	ID() string
	Next(after time.Time) time.Time
	// Recent returns the last count times that are after from and not after to, oldest first.
	Recent(from, to time.Time, count int) []time.Time
}

// Owed returns the due times of a job, up to now, that have yet to succeed, oldest first.
// If the masters have no record of the schedule, it records that the schedule began at since.
//
// It only chooses what to try. That a time runs no second time after its success rests on Ensure.
func (g *Group) Owed(ctx context.Context, name string, timetable Timetable, since, now time.Time) (owed []time.Time, err error) {
	defer func() {
		if err != nil && ctx.Err() == nil && !errors.Is(err, round.ErrClosed) && !errors.Is(err, round.ErrNoQuorum) {
			g.events.Report(ctx, event.Event{Kind: event.JobBlocked, Start: now, Name: name, Err: err})
		}
	}()
	j, err := g.newJob(ctx, name)
	if err != nil {
		return nil, err
	}
	entry := script.ScheduleEntry{ID: timetable.ID(), Began: since, Due: timetable.Next(now)}
	if entry, err = j.begin(ctx, entry, now); err != nil {
		return nil, err
	}
	history, _, _, err := j.read(ctx, 0)
	if err != nil {
		return nil, err
	}
	recent := timetable.Recent(entry.Began, now, quorum.HistoryLength)
	for _, due := range recent {
		if !history.Has(due.UnixNano()) && !history.IsTooOld(due.UnixNano()) {
			owed = append(owed, due)
		}
	}
	j.run.Slot = now.UnixNano()
	if err := j.ahead(history); err != nil {
		return nil, err
	}
	if len(recent) == quorum.HistoryLength {
		if err := j.giveUp(ctx, timetable, entry, history, recent[0], now); err != nil {
			return nil, err
		}
	}
	earliest := entry.Due
	if len(owed) > 0 {
		earliest = owed[0]
	}
	g.events.Report(ctx, event.Event{Kind: event.JobDue, Start: now, Name: name, Due: earliest})
	return owed, nil
}

// attend merges entry into the job's record, after a repair if that is all that the group needs.
func (j job) attend(ctx context.Context, entry script.ScheduleEntry, now time.Time) (before script.ScheduleEntry, known bool, err error) {
	g := j.group
	key, unused := g.masters.Layout.RecordKey(j.name), now.Add(-abandonedAfter)
	before, known, err = g.rounds.Attend(ctx, key, entry, unused)
	if errors.Is(err, script.ErrOutsider) {
		// Even if that fails, the next error says more, such as that the group has another layout.
		g.AwaitRepair(ctx)
		return g.rounds.Attend(ctx, key, entry, unused)
	}
	return before, known, err
}

// begin records the schedule on a majority, and returns it with its earliest beginning.
func (j job) begin(ctx context.Context, entry script.ScheduleEntry, now time.Time) (script.ScheduleEntry, error) {
	before, known, err := j.attend(ctx, entry, now)
	if err != nil {
		return entry, err
	}
	if !known {
		j.group.events.Report(ctx, event.Event{Kind: event.JobBegun, Start: now, Name: j.name, Due: entry.Began})
		return entry, nil
	}
	entry.GivenUp = before.GivenUp
	if before.Began.Before(entry.Began) {
		// Some masters may have had no record of it, and have just been told a later beginning.
		entry.Began = before.Began
		_, _, err = j.attend(ctx, entry, now)
	}
	return entry, err
}

// giveUp tells of the due times before oldest that never succeeded, unless another instance has.
func (j job) giveUp(ctx context.Context, timetable Timetable, entry script.ScheduleEntry, history quorum.History, oldest, now time.Time) error {
	from := entry.Began
	for _, later := range []time.Time{entry.GivenUp, time.Unix(0, max(history.OldestSlot(), 1)-1)} {
		if later.After(from) {
			from = later
		}
	}
	var count int
	for due := timetable.Next(from); due.Before(oldest) && count < maxCounted; due = timetable.Next(due) {
		if !history.Has(due.UnixNano()) {
			count++
		}
	}
	if count == 0 {
		return nil
	}
	entry.GivenUp = oldest.Add(-time.Millisecond)
	before, _, err := j.attend(ctx, entry, now)
	if err == nil && !before.GivenUp.After(from) {
		j.group.events.Report(ctx, event.Event{Kind: event.JobGivenUp, Start: now, Name: j.name, Due: oldest, Count: count})
	}
	return err
}
