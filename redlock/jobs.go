package redlock

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/lockopt"
)

// Job is what Once and Ensure have recorded under one name.
type Job struct {
	Name  string
	Slots []time.Time // the latest 64, oldest first
}

// Jobs returns the jobs whose names match a Redis glob pattern, in order of
// name. An empty pattern matches all.
func (c *Client) Jobs(ctx context.Context, pattern string) ([]Job, error) {
	if err := lockopt.CheckKeyPart("pattern", pattern); err != nil {
		return nil, err
	}
	found, err := engine.Gather(c.engine(), func(g *engine.Group) ([]engine.Job, error) { return g.Jobs(ctx, cmp.Or(pattern, "*")) })
	if err != nil {
		return nil, err
	}
	var jobs []Job
	for _, job := range found {
		if job.Registered {
			jobs = append(jobs, Job{Name: job.Name, Slots: job.Slots})
		}
	}
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Compare(a.Name, b.Name) })
	return jobs, nil
}

// ForgetSlots takes the slots at or after from out of a job's record, and
// returns how many there were. It waits for a run that is under way. Those
// slots can then run again. No earlier slot that has run does, even if the record has
// dropped it.
func (c *Client) ForgetSlots(ctx context.Context, name string, from time.Time) (int, error) {
	return engine.In(c.engine(), name, func(g *engine.Group) (int, error) { return g.ForgetSlots(ctx, name, from) })
}
