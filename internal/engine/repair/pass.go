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
)

// reservation is how long a repairer that has died keeps the others away.
// Earlier releases ignore a longer one.
const reservation = time.Second

// Progress is how a pass left the group.
type Progress struct {
	Survey quorum.Survey
	Plan   quorum.Plan
	Err    error // why the plan was not carried out
}

// Survey asks every master for its status. It gives those in await time to
// answer, but those that are failing only if too few members have.
func Survey(ctx context.Context, masters *master.Group, await quorum.Set, patient bool) (quorum.Survey, []master.Report) {
	config, sound := masters.Electorate().Config, await
	for i := range await.Each() {
		if cause := masters.Cause(i); cause != nil && !errors.Is(cause, master.ErrOutsider) && !errors.Is(cause, master.ErrSpare) && !patient {
			sound &^= quorum.Only(i)
		}
	}
	reports := masters.Reports(ctx, func(answered, members quorum.Set) bool {
		return await&^answered == 0 || sound&^answered == 0 && config.Blocks(members)
	})
	statuses := make([]quorum.Status, len(reports))
	for i, report := range reports {
		statuses[i] = report.Status
	}
	return quorum.NewSurvey(statuses, masters.Memory()), reports
}

// pass does all that can be done now: it marks the non-members, and admits
// those whose wait is over.
func pass(ctx context.Context, masters *master.Group, force, patient bool) (progress Progress) {
	// A step that changes something is followed by one that shows the result.
	// Others may be repairing too, so a few more may be needed.
	const maxSteps = 8
	await := masters.Electorate().All()
	for range maxSteps {
		first, _ := Survey(ctx, masters, await, patient)
		marks := first.Marks(force)
		if plan := quorum.Choose(first, first, force, 0); plan.Case == quorum.Whole && len(marks) == 0 {
			return Progress{Survey: first, Plan: plan}
		}
		await = first.Answered()
		first = mark(ctx, masters, first, marks)
		// After a failover, an old connection would keep the former master competing for its seat.
		for i := range quorum.Where(first.Statuses, func(s quorum.Status) bool { return s.Contested }).Each() {
			masters.Redial(ctx, i)
		}
		second, _ := Survey(ctx, masters, await, patient)
		progress = Progress{Survey: second, Plan: quorum.Choose(first, second, force, time.Now().UnixMicro())}
		if len(progress.Plan.Admissions) > 0 {
			progress.Err = carryOut(ctx, masters, progress.Plan, second)
		} else if len(second.Marks(force)) == 0 && first.Used() == second.Used() {
			break
		}
		if ctx.Err() != nil || progress.Err != nil && !errors.Is(progress.Err, master.ErrMoved) {
			break
		}
	}
	return progress
}

// mark returns the survey with the marks in it.
func mark(ctx context.Context, masters *master.Group, survey quorum.Survey, marks []quorum.Mark) quorum.Survey {
	statuses := slices.Clone(survey.Statuses)
	var calls sync.WaitGroup
	for _, m := range marks {
		calls.Go(func() {
			if status := masters.Mark(ctx, survey, m); status.Err == nil {
				statuses[m.Master] = status
			}
		})
	}
	calls.Wait()
	return quorum.NewSurvey(statuses, masters.Memory())
}

func carryOut(ctx context.Context, masters *master.Group, plan quorum.Plan, survey quorum.Survey) error {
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
	refs := make([]master.Ref, len(survey.Statuses))
	for i, status := range survey.Statuses {
		refs[i] = master.RefTo(i, status)
	}
	admission := master.Admission{Seats: plan.Seats, Floor: plan.Floor, MaxTTL: survey.LongestLease(), Cohort: plan.Cohort}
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
		c := copier{masters: masters, refs: refs, config: survey.Config, sources: plan.Sources, targets: plan.Targets}
		if plan.Case != quorum.Recover {
			c.members = plan.Sources
		}
		if err := c.run(ctx); err != nil {
			// The next try may fail too, and must not keep out a client that can copy.
			stopRenewing()
			for _, target := range reserved(plan, survey) {
				_ = masters.Reserve(ctx, target, 0) // or it ends by itself
			}
			return err
		}
	}
	if err := apply(plan.Dismissals); err != nil {
		return err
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

func keepReserved(ctx context.Context, masters *master.Group, target int) {
	for sleep(ctx, reservation/4) == nil {
		_ = masters.Reserve(ctx, target, reservation) // two repairers only waste work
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
