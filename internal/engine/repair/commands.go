package repair

import (
	"cmp"
	"context"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// UntilWhole returns once every master is a member or a spare, and every seat is filled.
func (r *Repairer) UntilWhole(ctx context.Context) error {
	return r.until(ctx, false, func(p Progress) (bool, error) {
		s := p.Survey
		return p.Plan.Case == quorum.Whole && s.Answered() == s.Config.All() && s.Voters.Len() == s.Config.Seats, nil
	})
}

// Force returns once a majority votes, and nothing is left that a repair could do.
func (r *Repairer) Force(ctx context.Context) error {
	return r.until(ctx, true, func(p Progress) (bool, error) { return p.idle() && p.hasQuorum(), nil })
}

// until repeats passes. It gives each one's result to judge, before another can start.
func (r *Repairer) until(ctx context.Context, force bool, judge func(Progress) (done bool, err error)) error {
	r.asked.Store(true)
	r.rounds.Lanes.Watch()
	var reason error
	for {
		var done bool
		var err error
		progress, ran := r.inTurn(ctx, force, true, func(progress Progress) {
			if err = cmp.Or(LayoutError(progress.Survey), r.rounds.Twins()); err == nil && ctx.Err() == nil {
				done, err = judge(progress)
			}
		})
		if done || err != nil {
			return err
		}
		if ran && (reason == nil || ctx.Err() == nil) {
			reason = r.notMembers(progress.Survey)
		}
		if err := r.rounds.Sleep(ctx, progress.pause(), reason); err != nil {
			return err
		}
	}
}
