// Package repair carries out the plans of package quorum: it brings masters that
// lost their data back into the group, founds it, and resizes it. Any client
// repairs, and may die at any step.
package repair

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/step"
)

// reservation is how long a repairer that has died keeps the others away.
const reservation = time.Second

// Progress is how a pass left the group.
type Progress struct {
	Survey quorum.Survey
	Plan   quorum.Plan
	Err    error // why the plan was not carried out
}

// Upgrader brings the masters of a survey that are outdated to the present format, and says why it left any.
// asked says that someone wants a lock or a repair, without which it may only finish an upgrade that has begun.
type Upgrader func(ctx context.Context, masters step.Membership, survey quorum.Survey, asked, force bool) map[int]error

// Survey asks every master for its status. It gives those in await time to
// answer. Unless it is patient, it waits for those that are known to be failing only
// while too few members have answered to meet every majority.
func Survey(ctx context.Context, masters step.Membership, await quorum.Set, patient bool) (quorum.Survey, []step.Report) {
	config, sound := masters.View.Electorate().Config, await
	for i := range await.Each() {
		if cause := masters.View.Cause(i); cause != nil && !errors.Is(cause, master.ErrOutsider) && !errors.Is(cause, master.ErrSpare) && !patient {
			sound &^= quorum.Only(i)
		}
	}
	reports := masters.Reports(ctx, func(answered, members quorum.Set) bool {
		return await&^answered == 0 || (sound&^answered == 0 && config.Blocks(members))
	})
	return SurveyOf(reports, masters), reports
}

// SurveyOf assesses the reports of masters.
func SurveyOf(reports []step.Report, masters step.Membership) quorum.Survey {
	statuses := make([]quorum.Status, len(reports))
	for i, report := range reports {
		statuses[i] = report.Status
	}
	return quorum.NewSurvey(statuses, masters.View.Memory())
}

// pass takes every step that can be taken now. earlier is what the masters showed before, if anything.
func (r *Repairer) pass(ctx context.Context, earlier []quorum.Status, force, patient bool) (progress Progress) {
	masters := r.masters
	ctx = step.ForRepair(ctx)
	// A step that changes something is followed by a survey that shows the result.
	// Others may be repairing too, so a few more may be needed.
	const maxSteps = 16
	await := masters.View.Electorate().All()
	// A master that fails a step is left out of the rest of the pass, so that it holds nobody up.
	failed := map[int]error{}
	for taken := range maxSteps {
		survey, _ := Survey(ctx, masters, await, patient)
		if taken == 0 && slices.ContainsFunc(survey.Statuses, func(s quorum.Status) bool { return errors.Is(s.Err, master.ErrOutdated) }) {
			failed = r.upgrade(ctx, masters, survey, r.asked.Load(), force)
			continue
		}
		if len(failed) > 0 {
			for i, err := range failed {
				survey.Statuses[i] = step.Unusable(err)
			}
			survey = quorum.NewSurvey(survey.Statuses, masters.View.Memory())
		}
		plan := quorum.Choose(earlier, survey, force, time.Now().UnixMicro())
		progress, earlier, await = Progress{Survey: survey, Plan: plan}, survey.Statuses, survey.Answered()
		switch {
		case plan.Case == quorum.Mark:
			earlier = mark(ctx, masters, survey, plan, failed)
		case len(plan.Admissions) > 0:
			progress.Err = r.carryOut(ctx, plan, survey)
		case plan.Case != quorum.Resurvey:
			// One of two addresses may have led to its neighbour only for a moment.
			for i := range survey.Twins().Each() {
				masters.Redial(i)
			}
			return progress
		}
		if ctx.Err() != nil || errors.Is(progress.Err, master.ErrBusy) {
			break
		}
		if failure, ok := errors.AsType[*master.StepError](progress.Err); ok && !errors.Is(failure, master.ErrMoved) {
			failed[failure.Master] = failure.Err
		}
	}
	return progress
}

// mark returns the statuses with the plan's marks in them, and adds to failed.
func mark(ctx context.Context, masters step.Membership, survey quorum.Survey, plan quorum.Plan, failed map[int]error) []quorum.Status {
	statuses := slices.Clone(survey.Statuses)
	var calls sync.WaitGroup
	for _, m := range plan.Marks {
		calls.Go(func() {
			statuses[m.Master] = masters.Mark(ctx, survey, plan, m)
			// After a failover, an old connection would keep the former master competing for its seat.
			if m.Contested {
				masters.Redial(m.Master)
			}
		})
	}
	calls.Wait()
	for _, m := range plan.Marks {
		if err := statuses[m.Master].Err; err != nil && !errors.Is(err, master.ErrMoved) {
			failed[m.Master] = err
		}
	}
	return statuses
}

func refsTo(survey quorum.Survey) []step.Ref {
	refs := make([]step.Ref, len(survey.Statuses))
	for i, status := range survey.Statuses {
		refs[i] = step.RefTo(i, status)
	}
	return refs
}

func (r *Repairer) carryOut(ctx context.Context, plan quorum.Plan, survey quorum.Survey) error {
	masters := r.masters
	reserving, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	stopRenewing := func() {
		cancel()
		renewing.Wait()
	}
	defer stopRenewing()
	for i, target := range reserved(plan, survey) {
		if err := masters.Reserve(ctx, target, reservation); err != nil {
			return err
		}
		if i == 0 {
			renewing.Go(func() { keepReserved(reserving, masters, target) })
		}
	}
	refs := refsTo(survey)
	admission := step.Admission{Floor: plan.Floor, Lead: survey.Lead(), MaxTTL: survey.LongestLease()}
	apply := func(changes []quorum.Change) error {
		var calls errgroup.Group
		for _, change := range changes {
			calls.Go(func() (err error) {
				refs[change.Master], err = masters.Change(ctx, refs[change.Master], change, admission)
				return err
			})
		}
		return calls.Wait()
	}
	if err := apply(plan.Pins); err != nil {
		return err
	}
	if err := apply(plan.Announcements); err != nil {
		return err
	}
	if plan.Sources != 0 {
		c := copier{ledgers: r.ledgers, refs: refs, config: survey.Config, sources: plan.Sources, archives: plan.Archives, targets: plan.Targets}
		if plan.Case != quorum.Recover {
			c.members = plan.Sources
		}
		if err := c.run(ctx); err != nil {
			// The next try may fail too, and must not keep out a client that can copy.
			stopRenewing()
			for _, target := range reserved(plan, survey) {
				// If this fails, the reservation runs out by itself.
				_ = masters.Reserve(ctx, target, 0)
			}
			return err
		}
	}
	return apply(plan.Admissions)
}

// reserved returns the masters to reserve, in an order that all clients share.
func reserved(plan quorum.Plan, survey quorum.Survey) []int {
	set := plan.Targets
	for _, pin := range plan.Pins {
		set |= quorum.Only(pin.Master)
	}
	if plan.Case == quorum.Resize {
		set = survey.Voters | survey.Sealed
	}
	return slices.SortedFunc(set.Each(), func(a, b int) int { return cmp.Compare(survey.Statuses[a].Nonce, survey.Statuses[b].Nonce) })
}

func keepReserved(ctx context.Context, masters step.Membership, target int) {
	for sleep(ctx, reservation/4) == nil {
		// A failure does no harm, since a second repairer only wastes work.
		_ = masters.Reserve(ctx, target, reservation)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
