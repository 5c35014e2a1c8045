// Package ownership tells a client's log and metrics what becomes of an election or a set of partitions.
package ownership

import (
	"context"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/event"
)

// Work is one call of election.Run or partition.Run.
type Work struct {
	name  string
	group *engine.Group
}

// Begin reports that name has so many parts, each of which should have an owner. End must follow.
func Begin(ctx context.Context, c *engine.Client, name string, parts int) (Work, error) {
	group, err := c.Group(name)
	if err != nil {
		return Work{}, err
	}
	w := Work{name: name, group: group}
	w.Report(ctx, event.Event{Kind: event.WorkBegun, Count: parts})
	return w, nil
}

// Own counts one part as owned by this process, until disown is called.
func (w Work) Own(ctx context.Context) (disown func()) {
	w.Report(ctx, event.Event{Kind: event.WorkOwned, Count: 1})
	return func() { w.Report(ctx, event.Event{Kind: event.WorkOwned, Count: -1}) }
}

// End reports that the call returns. failure is nil if the work is done, or the caller asked for the end.
func (w Work) End(ctx context.Context, failure error) {
	w.Report(ctx, event.Event{Kind: event.WorkEnded, Err: failure})
}

// Report delivers an event under the work's name.
func (w Work) Report(ctx context.Context, e event.Event) {
	e.Name, e.Start = w.name, time.Now()
	w.group.Report(ctx, e)
}
