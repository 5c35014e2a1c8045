package jobs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/schedule"
)

// The states that a job has beside the results of its runs.
const (
	Running   = "running"
	NoOutcome = "no outcome"
)

// Status is documented by package redlockcron.
type Status struct {
	Name      string    `json:"name"`
	State     string    `json:"state"`
	Paused    bool      `json:"paused"`
	Schedules []string  `json:"schedules"`
	Next      time.Time `json:"next,omitzero"`
	Owed      []Owed    `json:"owed"`
	Last      *Outcome  `json:"last_run"`
	Success   *Outcome  `json:"last_success"`
	Failure   *Outcome  `json:"last_failure"`
	Runs      []Outcome `json:"recent_runs"`
	// Skipped has the due times that have yet to come and are not to run, in order.
	Skipped []time.Time `json:"skipped"`
	// Done has the due times that the job remembers as done, oldest first.
	Done []time.Time `json:"-"`
	// Now is when the record was read. It is the masters' time, unless that is plainly wrong.
	Now time.Time `json:"-"`
}

// Owed is a due time that has yet to succeed.
type Owed struct {
	Due     time.Time `json:"due"`
	Tries   int       `json:"tries"`
	NextTry time.Time `json:"next_try"`
}

// Outcome is one run of a job.
type Outcome struct {
	Due   time.Time `json:"due"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
	State string    `json:"state"`
	Host  string    `json:"host"`
	PID   int       `json:"pid"`
	// Holder is the ID of the run's lock.
	Holder string `json:"holder"`
	// Tries counts the runs of this due time, this one included.
	Tries int    `json:"tries"`
	Error string `json:"error,omitempty"`
	// ExitStatus is that of a command that failed.
	ExitStatus int `json:"exit_status,omitempty"`
}

// List returns the jobs whose names match pattern, in order of name. It changes nothing.
func List(ctx context.Context, client *engine.Client, pattern string) ([]Status, error) {
	if err := lockopt.CheckKeyPart("pattern", pattern); err != nil {
		return nil, err
	}
	all, err := engine.Gather(client, func(g *engine.Group) ([]Status, error) {
		found, err := g.ListRegisters(ctx, cmp.Or(pattern, "*"))
		if err != nil {
			return nil, err
		}
		return statusesOf(ctx, g, found)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// Show returns one job, or an error that matches ErrUnknownJob. It changes nothing.
func Show(ctx context.Context, client *engine.Client, name string) (Status, error) {
	return engine.In(client, name, func(g *engine.Group) (Status, error) { return show(ctx, g, name) })
}

func show(ctx context.Context, g *engine.Group, name string) (Status, error) {
	found, err := g.InspectRegisters(ctx, []string{name})
	if err != nil {
		return Status{}, err
	}
	all, err := statusesOf(ctx, g, found)
	if len(all) == 0 {
		return Status{}, cmp.Or(err, unknown(name))
	}
	return all[0], nil
}

// statusesOf tells the runs that have no end yet from those that never will, by whether they still hold the job's lock.
func statusesOf(ctx context.Context, g *engine.Group, found map[string]engine.Register) (all []Status, err error) {
	var open, keys []string
	// crashed has, by job, the ID of a run that was open before its lock was seen without it.
	crashed := map[string]string{}
	for name, stored := range found {
		r, _ := record.Parse(stored.Value) // one that is damaged fails below
		if run := r.LastRun(record.Run.IsOpen); run != nil {
			open, keys, crashed[name] = append(open, name), append(keys, g.Layout().Key(name)), run.Holder
		}
	}
	if len(open) > 0 {
		locks, err := g.Read(ctx, keys)
		if err != nil {
			return nil, err
		}
		for _, lock := range locks {
			if script.IDOf(lock.Value) == crashed[lock.Name] {
				delete(crashed, lock.Name)
			}
		}
		// A run may have ended since its record was read.
		again, err := g.InspectRegisters(ctx, open)
		if err != nil {
			return nil, err
		}
		maps.Copy(found, again)
	}
	for name, stored := range found {
		s, err := stateOf(name, stored, 0)
		if err != nil {
			return nil, err
		}
		if s.Exists() {
			all = append(all, s.status(name, crashed[name]))
		}
	}
	return all, nil
}

func utc(t record.Time) time.Time { return t.Time().UTC() }

func (s *state) status(name, crashed string) Status {
	status := Status{Name: name, State: NoOutcome, Paused: s.Paused, Now: s.clock.Best.Time(), Schedules: []string{}, Owed: []Owed{}, Runs: []Outcome{}}
	for _, due := range s.Done.Times {
		status.Done = append(status.Done, due.Time())
	}
	status.Skipped = []time.Time{}
	for _, due := range slices.Sorted(slices.Values(s.Skipped)) {
		if due > s.clock.Best {
			status.Skipped = append(status.Skipped, utc(due))
		}
	}
	for _, o := range s.Owed {
		status.Owed = append(status.Owed, Owed{Due: utc(o.Due), Tries: o.Tries, NextTry: utc(max(o.Ready, o.Asked))})
	}
	for _, own := range s.Schedules {
		if own.Lapsed {
			continue
		}
		if own.Text != "" {
			status.Schedules = append(status.Schedules, own.Text)
		}
		if next := s.nextOf(own); status.Next.IsZero() || (!next.IsZero() && next.Before(status.Next)) {
			status.Next = next
		}
	}
	for _, run := range s.Runs {
		if run.IsOpen() && run.Holder == crashed {
			run.Result = record.Unfinished
		}
		o := OutcomeOf(run)
		status.Runs, status.Last, status.State = append(status.Runs, o), &o, o.State
		if run.IsSuccess() {
			status.Success = &o
		} else if run.IsFailure() {
			status.Failure = &o
		}
	}
	return status
}

// nextOf is the next due time of a schedule that is not skipped, or zero if its zone or its text is not known here.
func (s *state) nextOf(own record.Schedule) time.Time {
	if own.Awaited > s.clock.Best && !slices.Contains(s.Skipped, own.Awaited) {
		return utc(own.Awaited)
	}
	timetable, err := schedule.Parse(own.Text, time.Local)
	if err != nil || timetable.ID() != own.ID {
		return time.Time{}
	}
	next := timetable.Next(s.clock.Best.Time())
	for slices.Contains(s.Skipped, record.At(next)) {
		next = timetable.Next(next)
	}
	return next.UTC()
}

// OutcomeOf is a run as people see it.
func OutcomeOf(run record.Run) Outcome {
	o := Outcome{
		Due: utc(run.Due), Start: utc(run.Start), State: cmp.Or(string(run.Result), Running),
		Host: run.Host, PID: run.PID, Holder: run.Holder, Tries: run.Tries, Error: run.Error, ExitStatus: run.ExitStatus,
	}
	if run.End != 0 {
		o.End = utc(run.End)
	}
	return o
}
