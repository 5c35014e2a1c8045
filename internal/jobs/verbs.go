package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/schedule"
)

// ErrUnknownJob is documented by package redlockcron.
var ErrUnknownJob = errors.New("no job has that name")

// VerbError is the error of a verb that does not fit its job.
type VerbError struct{ error }

// Effect is what an operator should know after a verb.
type Effect struct {
	// Awaited says that the job is one of Run, and Unheard that no instance of that is waiting now.
	Awaited, Unheard bool
	Paused           bool
}

// Verb is one change that an operator makes to a job.
type Verb struct {
	edit func(*state) error
	// needsInstance says that nothing comes of it until an instance acts.
	needsInstance bool
}

// Pause keeps runs from starting.
func Pause() Verb { return setPaused(true) }

// Resume ends a pause.
func Resume() Verb { return setPaused(false) }

func setPaused(paused bool) Verb {
	return Verb{needsInstance: !paused, edit: func(s *state) error {
		s.SetPaused(paused, s.clock)
		return nil
	}}
}

// Trigger asks for one more run, due now.
func Trigger() Verb {
	var due record.Time
	return Verb{needsInstance: true, edit: func(s *state) error {
		switch {
		case !s.IsAwaited():
			return errors.New("no instance waits for it, since something else starts its runs: start one as that would")
		case due != 0 && s.Knows(due):
			return nil // an earlier write of this call has got through
		}
		due = s.FreeTime(s.clock)
		return s.Ask(due, s.clock)
	}}
}

// Rerun makes one due time owed again.
func Rerun(due time.Time) Verb {
	var asked record.Time
	return Verb{needsInstance: true, edit: func(s *state) error {
		if err := checkDue(s, due); err != nil {
			return err
		}
		if at := record.At(due); at > s.clock.Best && !s.Knows(at) {
			return fmt.Errorf("%v has not come yet", at)
		}
		// An earlier write of this call may have got through, and an instance may have acted on it.
		if asked != 0 && s.WasAsked(record.At(due), asked) {
			return nil
		}
		asked = s.clock.Best
		return s.Rerun(record.At(due), s.clock)
	}}
}

// Skip says that one due time is not to run.
func Skip(due time.Time) Verb {
	return Verb{edit: func(s *state) error {
		err := checkDue(s, due)
		if err == nil {
			s.Skip(record.At(due))
		}
		return err
	}}
}

// checkDue refuses a time that is mistyped, as far as the job's schedules show that.
func checkDue(s *state, due time.Time) error {
	if !record.At(due).Time().Equal(due) {
		return fmt.Errorf("%v is not between the years 1678 and 2262", due)
	}
	var err error
	for _, own := range s.Schedules {
		timetable, unreadable := schedule.Parse(own.Text, time.Local)
		if unreadable != nil || timetable.ID() != own.ID || timetable.Next(due.Add(-1)).Equal(due) || s.Knows(record.At(due)) {
			return nil
		}
		err = fmt.Errorf("%v is no due time of %q, whose next after that is %v", record.At(due), own.Text, record.At(timetable.Next(due)))
	}
	return err
}

// Apply never waits for a run, since it needs no lock.
func (v Verb) Apply(ctx context.Context, client *engine.Client, name string) (Effect, error) {
	return engine.In(client, name, func(g *engine.Group) (Effect, error) {
		if err := checkExists(ctx, g, name); err != nil {
			return Effect{}, err
		}
		t := &tracker{group: g, name: name}
		s, err := t.change(ctx, func(s *state) (news record.News, err error) {
			if !s.Exists() {
				return news, unknown(name)
			}
			if err := v.edit(s); err != nil {
				return news, VerbError{fmt.Errorf("redlock: the job %q: %w", name, err)}
			}
			return news, nil
		})
		effect := Effect{Awaited: s.IsAwaited(), Unheard: s.stored.Unheard, Paused: s.Paused}
		if err == nil && v.needsInstance && effect.Awaited && effect.Unheard {
			t.report(ctx, event.Event{Kind: event.JobUnheard})
		}
		return effect, err
	})
}

func unknown(name string) error { return fmt.Errorf("redlock: %w: %q", ErrUnknownJob, name) }

// checkExists only looks, so that a mistyped name or prefix creates neither a job nor a group.
func checkExists(ctx context.Context, g *engine.Group, name string) error {
	found, err := g.InspectRegisters(ctx, []string{name})
	if err == nil && found[name].Value == "" {
		return unknown(name)
	}
	return err
}

// Delete removes a job's record, even one that is damaged. An instance of Run that is still there begins a new one.
func Delete(ctx context.Context, client *engine.Client, name string) (Effect, error) {
	return engine.In(client, name, func(g *engine.Group) (Effect, error) {
		if err := checkExists(ctx, g, name); err != nil {
			return Effect{}, err
		}
		var deleted record.Record
		written, err := g.ChangeRegister(ctx, name, 0, func(stored engine.Register, _ int64) (string, error) {
			deleted, _ = record.Parse(stored.Value) // one that is damaged says nothing of instances
			return "", nil
		})
		return Effect{Awaited: deleted.IsAwaited(), Unheard: written.Unheard}, err
	})
}

// Forget frees the due times from the given one on, and returns how many were done. It waits for a run that is under way.
func Forget(ctx context.Context, client *engine.Client, name string, from time.Time) (forgotten int, err error) {
	return engine.In(client, name, func(g *engine.Group) (int, error) {
		if err := refuseReentry(ctx, g, name); err != nil {
			return 0, err
		}
		lock, err := g.Acquire(ctx, name, lockopt.Options{TTL: lockopt.DefaultTTL})
		if err != nil {
			return 0, err
		}
		// An error of the release does not matter, since the register guards the write.
		defer func() { _ = lock.Release(ctx) }()
		t := &tracker{group: g, name: name}
		if s, err := t.look(ctx); err != nil || !s.Exists() {
			return 0, err
		}
		_, err = t.change(ctx, func(s *state) (record.News, error) {
			forgotten = max(forgotten, s.Forget(record.At(from), s.clock))
			return record.News{}, nil
		})
		return forgotten, err
	})
}
