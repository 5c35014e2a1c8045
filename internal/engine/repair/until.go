package repair

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
)

// UntilWhole returns once every master is a member or a spare, and every seat is filled.
func (r *Repairer) UntilWhole(ctx context.Context) error {
	return r.until(ctx, false, func(p Progress) (bool, error) {
		s := p.Survey
		return p.Plan.Case == quorum.Whole && s.Answered() == s.Config.All() && s.Voters.Len() == s.Config.Seats, nil
	})
}

// Force returns once every master that answers is a member, and they are a majority.
func (r *Repairer) Force(ctx context.Context) error {
	return r.until(ctx, true, func(p Progress) (bool, error) { return p.Plan.Case == quorum.Whole && p.hasQuorum(), nil })
}

// until repeats passes. It gives each one's result to judge, before another can start.
func (r *Repairer) until(ctx context.Context, force bool, judge func(Progress) (done bool, err error)) error {
	r.rounds.Masters.Watch()
	var reason error
	for {
		var done bool
		var err error
		progress, ran := r.inTurn(ctx, func() Progress {
			progress := pass(ctx, r.rounds.Masters, force, true)
			if err = r.rounds.Twins(); err == nil && ctx.Err() == nil {
				done, err = judge(progress)
			}
			return progress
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

// Cause is why a master in a survey may not vote, or nil.
func Cause(survey quorum.Survey, index int) error {
	if err := survey.Statuses[index].Err; err != nil {
		return err
	}
	return master.StandingError(survey.Membership, index, survey.Statuses[index].Presence)
}

func (r *Repairer) notMembers(survey quorum.Survey) error {
	out := r.rounds.Outage(func(i int) error { return Cause(survey, i) })
	if !survey.Config.IsMajority(survey.Voters) {
		return r.rounds.Publish(out)
	}
	var errs []error
	for _, failure := range out.Failures {
		errs = append(errs, fmt.Errorf("%s: %w", failure.Master, failure.Err))
	}
	return errors.Join(errs...)
}

// Resize returns once exactly the masters in next vote.
func (r *Repairer) Resize(ctx context.Context, next quorum.Set) error {
	masters := r.rounds.Masters
	survey, _ := Survey(ctx, masters, masters.Electorate().All(), true)
	if err := r.canResize(ctx, survey, next); err != nil {
		return err
	}
	arrived := func(s quorum.Survey) bool { return s.Voters == next && s.Config.Seats == next.Len() }
	done := func(s quorum.Survey) bool {
		return arrived(s) && !unfinished(s) && s.Replaced&s.With(quorum.Sealed) == 0
	}
	epoch := survey.Roster.Epoch
	return r.until(ctx, false, func(p Progress) (bool, error) {
		s := p.Survey
		switch {
		case unfinished(s) || arrived(s):
			return done(s), nil
		case s.Roster.Epoch != epoch:
			// A rival gets a pause in which to see its result, or the two would undo each other for ever.
			epoch = s.Roster.Epoch
			return false, nil
		}
		if err := r.canResize(ctx, s, next); err != nil {
			return false, err
		}
		if s.Config.IsMajority(s.Voters) && next&^(s.Voters|s.Spares()|s.With(quorum.Marked)) == 0 {
			// The next pass carries out whichever proposal the members agree on.
			if carryOut(ctx, masters, s.Propose(next, time.Now().UnixMicro()), s) == nil {
				return done(pass(ctx, masters, false, true).Survey), nil
			}
		}
		return false, nil
	})
}

// unfinished reports whether the passes have a resize or a seating to finish first.
func unfinished(s quorum.Survey) bool {
	return s.Sealed != 0 || s.Unseated != 0 && s.Answered() == s.Config.All()
}

// canResize refuses a resize that could not be finished.
func (r *Repairer) canResize(ctx context.Context, s quorum.Survey, next quorum.Set) error {
	if ctx.Err() != nil {
		return round.Interrupted(ctx, nil)
	}
	if err := r.rounds.Twins(); err != nil {
		return err
	}
	for i := range next.Each() {
		if cause := Cause(s, i); s.Statuses[i].Err != nil || s.Strangers.Has(i) {
			return fmt.Errorf("redlock: the resize was refused, since every new master must answer: %s: %w", r.rounds.Masters.Name(i), cause)
		}
	}
	switch {
	case s.Unseated != 0 && s.Statuses[s.Unseated.First()].Nonce == "":
		return errors.New("redlock: the resize was refused, since the client has the membership check turned off")
	case !s.Used():
		return errors.New("redlock: the resize was refused, since there is no group yet: list the masters that are to vote, and use them")
	case s.Unseated != 0 && s.Answered() != s.Config.All():
		return errors.New("redlock: the resize was refused, since an earlier release admitted some members: every master must answer once, to be given a seat")
	case s.Sealed == 0 && !s.Config.IsMajority(s.Voters|s.Unseated):
		return fmt.Errorf("redlock: the resize was refused: %w", r.notMembers(s))
	default:
		return nil
	}
}
