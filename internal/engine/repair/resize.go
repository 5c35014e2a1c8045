package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
)

// A resize has three stages, so that a client with several groups can take all
// of them through one before it begins the next. Only the last changes who votes.

func refused(format string, args ...any) error {
	return fmt.Errorf("redlock: the resize was refused, since "+format, args...)
}

// CheckResize refuses a resize to next that could not be finished. It writes nothing.
func (r *Repairer) CheckResize(ctx context.Context, next quorum.Set) error {
	masters := r.masters
	survey, _ := Survey(ctx, masters, masters.View.Electorate().All(), true)
	if ctx.Err() != nil {
		return round.Interrupted(ctx, nil)
	}
	if err := cmp.Or(LayoutError(survey), r.rounds.Twins()); err != nil {
		return err
	}
	// The forecast is recorded, so that the error can say what a repair would wait for.
	if err := r.obstacle(r.record(ctx, Progress{Survey: survey, Plan: survey.Forecast(time.Now().UnixMicro())}), next); err != nil {
		return refused("%w", err)
	}
	return nil
}

// obstacle is why a resize to next cannot begin, or nil.
func (r *Repairer) obstacle(p Progress, next quorum.Set) error {
	s := p.Survey
	if s.Tied {
		return errors.New(reasonFor(s, quorum.TwoGroups))
	}
	for i := range (next &^ s.Usable()).Each() {
		return fmt.Errorf("every new master must answer: %s: %w", r.rounds.View.Name(i), Cause(s, i))
	}
	switch {
	case !s.Used():
		return fmt.Errorf("there is no group yet under the prefix %q: list the masters that are to vote, and run `redfence status --wait`", r.rounds.Layout.Prefix)
	case !p.hasQuorum() && !p.underWay():
		return fmt.Errorf("too few of the old masters vote: %w", r.notMembers(s))
	default:
		return nil
	}
}

// underWay reports whether the passes have steps to finish that need no wait, such as those of an earlier resize.
func (p Progress) underWay() bool {
	return !p.idle() && p.Plan.Wait == 0
}

// arrived reports whether the roster is for exactly the masters in next.
func arrived(s quorum.Survey, next quorum.Set) bool {
	return s.Next == nil && s.Config.Seats == next.Len() && s.Named() == next
}

// RehearseResize copies to the new masters while the group still grants, and
// returns the pause to expect. It refuses if a master cannot take part in the
// copy, or if that pause would cost a holder its lock.
func (r *Repairer) RehearseResize(ctx context.Context, next quorum.Set) (pause time.Duration, err error) {
	var rehearsed rehearsal
	err = r.until(ctx, false, func(p Progress) (bool, error) {
		if err := r.obstacle(p, next); err != nil {
			return false, refused("%w", err)
		}
		if p.underWay() || arrived(p.Survey, next) {
			return !p.underWay(), nil
		}
		rehearsed, err = rehearse(ctx, r.ledgers, p.Survey, next)
		if err != nil && ctx.Err() == nil && !overtaken(err) {
			return false, refused("a trial of its copy failed: %w", err)
		}
		return err == nil, nil
	})
	if err != nil {
		return 0, err
	}
	return rehearsed.pause, rehearsed.checkLeases(ctx, r.rounds.Layout)
}

// Resize returns once exactly the masters in next vote.
func (r *Repairer) Resize(ctx context.Context, next quorum.Set) error {
	masters := r.masters
	epoch := masters.View.Memory().Membership.Roster.Epoch
	judge := func(p Progress) (bool, error) {
		s := p.Survey
		switch {
		case p.underWay():
			return false, nil
		case arrived(s, next):
			for i := range (next &^ s.Usable()).Each() {
				return false, fmt.Errorf("redlock: the resize is done, but %s has no vote until it can be repaired: %w", masters.View.Name(i), Cause(s, i))
			}
			return s.Voters == next, nil
		case s.Next != nil && p.Plan.Case == quorum.Stuck:
			return false, fmt.Errorf("redlock: the resize has stopped, since %s: %w", stops[p.Plan.Stop], r.notMembers(s))
		}
		return false, nil
	}
	return r.until(ctx, false, func(p Progress) (bool, error) {
		s := p.Survey
		if p.underWay() || s.Next != nil || arrived(s, next) {
			return judge(p)
		}
		if s.Roster.Epoch != epoch {
			// A rival gets a pause in which to see its result, or the two would undo each other for ever.
			epoch = s.Roster.Epoch
			return false, nil
		}
		if err := r.obstacle(p, next); err != nil {
			return false, fmt.Errorf("redlock: the resize has stopped, and can be run again: %w", err)
		}
		// The next pass carries out whichever proposal the members agree on.
		if err := r.carryOut(ctx, s.Propose(next, time.Now().UnixMicro()), s); err != nil {
			return false, nil
		}
		return judge(r.record(ctx, r.pass(ctx, s.Statuses, false, true)))
	})
}

// overtaken reports whether a step failed only because another client was at work.
func overtaken(err error) bool {
	return errors.Is(err, master.ErrBusy) || errors.Is(err, master.ErrMoved)
}
