package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
	"github.com/redfence/redfence/internal/lockopt"
)

// JobState is how a job's last run went, in words for people.
type JobState string

// The states of a job.
const (
	JobRunning    JobState = "running"
	JobDone       JobState = "succeeded"
	JobInError    JobState = "failed"
	JobUnfinished JobState = "never finished"
	// JobUnknown is the state of a job that has not run, or only on an earlier version.
	JobUnknown JobState = "no outcome"
)

// Job is the record of one job.
type Job struct {
	Name  string
	Slots []time.Time
	// Registered says that its register has been written, if only with no slots.
	Registered bool
	State      JobState
	// Last is the run that State is of. Each of these is nil if there is none.
	Last, Success, Failure *Outcome
}

// Jobs returns the records of the jobs whose names match pattern.
func (g *Group) Jobs(ctx context.Context, pattern string) (jobs []Job, err error) {
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		jobs, err = g.readJobs(ctx, func(ctx context.Context, i int) (records []quorum.Record, err error) {
			err = g.masters.Ledgers.Jobs(ctx, step.Ref{Master: i}, pattern, collect(&records))
			return records, err
		})
		if err == nil {
			err = g.findRunning(ctx, jobs)
		}
		return err
	})
	return jobs, err
}

// Job returns the record of one job.
func (g *Group) Job(ctx context.Context, name string) (job Job, err error) {
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		jobs, err := g.readNamedJobs(ctx, []string{name})
		if err == nil {
			err = g.findRunning(ctx, jobs)
			job = jobs[0]
		}
		return err
	})
	return job, err
}

func (g *Group) readNamedJobs(ctx context.Context, names []string) ([]Job, error) {
	var keys []string
	for _, name := range names {
		keys = append(keys, g.masters.Layout.RecordKey(name))
	}
	return g.readJobs(ctx, func(ctx context.Context, i int) (records []quorum.Record, err error) {
		err = g.masters.Ledgers.Records(ctx, step.Ref{Master: i}, keys, collect(&records))
		return records, err
	})
}

// collect returns a function that adds each page to all.
func collect(all *[]quorum.Record) func([]quorum.Record) error {
	return func(page []quorum.Record) error {
		*all = append(*all, page...)
		return nil
	}
}

// readJobs makes jobs of what the masters answer. It takes a run with no end for one that never finished.
func (g *Group) readJobs(ctx context.Context, ask func(context.Context, int) ([]quorum.Record, error)) (jobs []Job, err error) {
	found, err := askAll(ctx, g, ask, nil)
	byKey := map[string][]quorum.Record{}
	for _, record := range slices.Concat(found...) {
		byKey[record.Key] = append(byKey[record.Key], record)
	}
	for key, records := range byKey {
		record, _ := quorum.Latest(records, g.masters.View.Electorate().Config)
		job, err := jobOf(g.masters.Layout.ParseRecordKey(key), record)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, job)
	}
	return jobs, err
}

func jobOf(name string, record quorum.Record) (Job, error) {
	job := Job{Name: name, Registered: record.Ballot > 0, State: JobUnknown, Success: parseOutcome(record.Succeeded), Failure: parseOutcome(record.Failed)}
	history, err := quorum.ParseHistory(record.Value)
	if err != nil {
		return job, fmt.Errorf("redlock: %q: %w", name, err)
	}
	for _, run := range history {
		if !run.IsLine() {
			job.Slots = append(job.Slots, time.Unix(0, run.Slot))
		}
	}
	consider := func(state JobState, run *Outcome) {
		if run != nil && (job.Last == nil || run.token > job.Last.token) {
			job.State, job.Last = state, run
		}
	}
	consider(JobDone, job.Success)
	consider(JobInError, job.Failure)
	consider(JobUnfinished, parseOutcome(record.Started))
	return job, nil
}

// findRunning tells the runs that have no end yet from those that never will, by whether they still hold the job's lock.
func (g *Group) findRunning(ctx context.Context, jobs []Job) error {
	open := map[string]*Job{}
	var names, keys []string
	for i, job := range jobs {
		if job.State == JobUnfinished {
			open[job.Name], names, keys = &jobs[i], append(names, job.Name), append(keys, g.masters.Layout.Key(job.Name))
		}
	}
	if len(open) == 0 {
		return nil
	}
	locks, err := g.Read(ctx, keys)
	if err != nil {
		return err
	}
	// A run may have ended since its note was read, and another begun.
	again, err := g.readNamedJobs(ctx, names)
	for _, job := range again {
		lock := locks[slices.Index(names, job.Name)]
		if job.State == JobUnfinished && (script.IDOf(lock.Value) == job.Last.Holder || job.Last.token != open[job.Name].Last.token) {
			job.State = JobRunning
		}
		*open[job.Name] = job
	}
	return err
}

// ForgetSlots takes the slots at or after from out of a job's record, under the job's lock.
func (g *Group) ForgetSlots(ctx context.Context, name string, from time.Time) (int, error) {
	j, err := g.newJob(ctx, name)
	if err != nil {
		return 0, err
	}
	lock, err := g.Acquire(ctx, name, lockopt.Options{TTL: lockopt.DefaultTTL})
	if err != nil {
		return 0, err
	}
	// An error of the release does not matter, since the ballot guards the write.
	defer func() { _ = lock.Release(ctx) }()
	history, _, _, err := j.read(ctx, lock.Token())
	if err != nil || len(history) == 0 {
		return 0, err
	}
	// Sub stops at the limits of a slot, where UnixNano would wrap around.
	kept, forgotten := history.Forget(int64(from.Sub(time.Unix(0, 0))))
	if err := j.write(ctx, lock.Token(), kept); err != nil {
		return 0, err
	}
	return forgotten, nil
}
