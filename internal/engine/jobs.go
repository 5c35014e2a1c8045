package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

// Job is the record of one job.
type Job struct {
	Name  string
	Slots []time.Time
}

// Jobs returns the records of the jobs whose names match pattern.
func (g *Group) Jobs(ctx context.Context, pattern string) (jobs []Job, err error) {
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		found, err := askAll(ctx, g, func(ctx context.Context, i int) (records []quorum.Record, err error) {
			err = g.masters.Scan(ctx, master.Ref{Master: i}, script.RecordPattern(pattern), func(page master.Page) error {
				records = append(records, page.Records...)
				return nil
			})
			return records, err
		})
		latest := map[string]quorum.Record{}
		for _, record := range slices.Concat(found...) {
			if record.Ballot > latest[record.Key].Ballot {
				latest[record.Key] = record
			}
		}
		for key, record := range latest {
			job := Job{Name: g.masters.Layout().ParseRecordKey(key)}
			history, err := quorum.ParseHistory(record.Value)
			if err != nil {
				return fmt.Errorf("redlock: %q: %w", job.Name, err)
			}
			for _, run := range history {
				if !run.IsLine() {
					job.Slots = append(job.Slots, time.Unix(0, run.Slot))
				}
			}
			jobs = append(jobs, job)
		}
		return err
	})
	return jobs, err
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
	defer func() { _ = lock.Release(ctx) }() // the ballot guards the write
	history, _, err := j.read(ctx, lock.Token())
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
