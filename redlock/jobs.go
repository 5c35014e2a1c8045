package redlock

import (
	"context"
	"time"

	"github.com/redfence/redfence/internal/jobs"
)

// Job is what Once and Ensure have recorded under one name.
type Job struct {
	Name  string
	Slots []time.Time // the latest 64, oldest first
}

// Jobs returns the jobs whose names match a Redis glob pattern, in order of
// name. An empty pattern matches all.
func (c *Client) Jobs(ctx context.Context, pattern string) ([]Job, error) {
	found, err := jobs.List(ctx, c.engine(), pattern)
	var all []Job
	for _, job := range found {
		all = append(all, Job{Name: job.Name, Slots: job.Done})
	}
	return all, err
}

// ForgetSlots takes the slots at or after from out of a job's record, and
// returns how many there were. It waits for a run that is under way. Those
// slots can then run again. No earlier slot that has run does, even if the record has
// dropped it.
func (c *Client) ForgetSlots(ctx context.Context, name string, from time.Time) (int, error) {
	return jobs.Forget(ctx, c.engine(), name, from)
}
