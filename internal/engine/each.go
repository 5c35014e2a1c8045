package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

// try is the attempt for one of several names.
type try struct {
	group   *Group
	attempt *round.Attempt // nil if the context carries the name
	grant   round.Grant
}

// TryEach makes an attempt for each name, all in one round trip, and returns a
// handle for each that it won or re-entered. An error says that trying again
// would be in vain; the caller then releases the handles.
func (c *Client) TryEach(ctx context.Context, names []string, o lockopt.Options) ([]*lease.Handle, error) {
	handles, tries := make([]*lease.Handle, len(names)), make([]try, len(names))
	var groups []*Group
	for i, name := range names {
		g, err := c.Group(name)
		if err != nil {
			return handles, err
		}
		// A name that cannot be re-entered is missed, and acquiring it says why.
		if handles[i], err = g.reenter(ctx, name, o); handles[i] != nil || err != nil {
			continue
		}
		tries[i] = try{group: g, attempt: g.queue.NewAttempt(name, o)}
		if !slices.Contains(groups, g) {
			groups = append(groups, g)
		}
	}
	missed := awaitEach(ctx, groups, tries, func(i int, t try) { handles[i] = t.group.leases.Begin(ctx, names[i], o, t.grant) })
	for i, t := range tries {
		if t.grant.Claim != nil {
			t.group.reportAcquire(ctx, names[i], t.attempt.Op.Start, t.grant, nil)
		}
	}
	switch {
	case missed == nil || errors.Is(missed, ctx.Err()) || errors.Is(missed, round.ErrClosed):
		return handles, missed
	case ctx.Err() != nil:
		return handles, round.Interrupted(ctx, missed)
	case o.NoWait() && errors.Is(missed, round.ErrNoQuorum) && !errors.Is(missed, master.ErrOutsider) && !errors.Is(missed, master.ErrLayout) && !errors.Is(missed, round.ErrChanged):
		return handles, missed
	default:
		return handles, nil
	}
}

// awaitEach sends the attempts, calls won for those that win, and returns the first failure.
func awaitEach(ctx context.Context, groups []*Group, tries []try, won func(int, try)) (missed error) {
	for _, g := range groups {
		if err := g.enter(ctx); err != nil {
			return err
		}
		defer g.leave()
		deadline, _ := ctx.Deadline()
		if err := g.rounds.Shed(deadline); err != nil {
			return err
		}
	}
	ops := make([]script.Op, 0, len(tries))
	for _, g := range groups {
		ops = ops[:0]
		for _, t := range tries {
			if t.group == g {
				ops = append(ops, &t.attempt.Op)
			}
		}
		g.masters.Lanes.Send(ops...)
	}
	for i := range tries {
		if t := &tries[i]; t.attempt != nil {
			var err error
			if t.grant, err = t.attempt.Await(ctx, round.MinGrace); err == nil {
				won(i, *t)
			} else if t.group.rounds.IsClosed() {
				missed = round.ErrClosed
			} else {
				missed = cmp.Or(missed, err)
			}
		}
	}
	return missed
}
