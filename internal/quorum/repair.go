package quorum

import (
	"context"
	"errors"
	"slices"
	"time"
)

var (
	// ErrMoved means that a master is no longer as a survey showed it: it was
	// admitted by another client, or lost its data again.
	ErrMoved = errors.New("its membership changed during the repair")
	// ErrBusy means that another client is copying to the master.
	ErrBusy = errors.New("another client is repairing it")
)

// Ref names a master as a survey showed it. A call with a Ref fails with
// ErrMoved, and does nothing, if the master's nonce or membership has changed.
type Ref struct {
	Master int
	Nonce  string
	Member bool
}

// Admission is what a master stores when it becomes a member.
type Admission struct {
	Floor  int64
	MaxTTL time.Duration
	Cohort []string
}

// Masters is the I/O of a repair.
type Masters interface {
	// Survey asks every master for its status. It gives those in await time to
	// answer, unless enough members for a Rejoin already have.
	Survey(ctx context.Context, await Set) []Status
	// Mark gives a non-member a new nonce, unless it has one from this run.
	Mark(ctx context.Context, master int) Status
	// Admit makes a marked master a member.
	Admit(ctx context.Context, target Ref, admission Admission) error

	// Scan reads one page of a master's keys. The cursor starts and ends empty.
	Scan(ctx context.Context, source Ref, cursor string) (page Page, next string, err error)
	// Leases reads the locks under keys; an absent one has no Holder.
	Leases(ctx context.Context, source Ref, keys []string) ([]Lease, error)
	// Counters reads every counter that a master has stored.
	Counters(ctx context.Context, source Ref) ([]Counter, error)
	// Merge adds a page to a marked master, lowering and shortening nothing.
	Merge(ctx context.Context, target Ref, page Page) error
	// Reserve keeps other clients from copying to target for a moment, or fails
	// with ErrBusy. It saves work; safety does not depend on it.
	Reserve(ctx context.Context, target Ref) error

	// Sleep waits for d.
	Sleep(ctx context.Context, d time.Duration) error
	// Clock is the wall clock in Unix microseconds.
	Clock() int64
}

// Progress is how a call of Repair left the group.
type Progress struct {
	Plan     Plan
	Statuses []Status
	Err      error // why the plan's targets were not admitted
}

// Repair does all that can be done now for n masters: it marks the
// non-members, and admits those whose wait is over.
func Repair(ctx context.Context, masters Masters, n int, force bool) Progress {
	// A pass that admits is followed by one that shows the result. Others may be
	// repairing too, so a few more passes may be needed.
	const maxPasses = 5
	await := All(n)
	var progress Progress
	for range maxPasses {
		first := masters.Survey(ctx, await)
		if !slices.ContainsFunc(first, Status.Outsider) {
			return Progress{Statuses: first}
		}
		await = markOutsiders(ctx, masters, first)
		second := masters.Survey(ctx, await)
		progress = Progress{Plan: Choose(first, second, force), Statuses: second}
		if progress.Plan.Targets == 0 {
			if unmarked(second) && ctx.Err() == nil {
				continue
			}
			break
		}
		progress.Err = carryOut(ctx, masters, progress.Plan, second)
		if progress.Err != nil && !errors.Is(progress.Err, ErrMoved) {
			break
		}
	}
	return progress
}

func needsMark(s Status) bool {
	// A mark from the future means that the master's clock was set back.
	return s.Outsider() && (s.Nonce == "" || s.MarkAge < 0)
}

func unmarked(statuses []Status) bool { return slices.ContainsFunc(statuses, needsMark) }

// markOutsiders updates statuses, and returns the masters that answered.
func markOutsiders(ctx context.Context, masters Masters, statuses []Status) (answered Set) {
	for i := range statuses {
		if statuses[i].Err == nil {
			answered |= Only(i)
		}
		if needsMark(statuses[i]) {
			statuses[i] = masters.Mark(ctx, i)
		}
	}
	return answered
}

func carryOut(ctx context.Context, masters Masters, plan Plan, statuses []Status) error {
	targets := refs(plan.Targets, statuses)
	var admission Admission
	for _, s := range statuses {
		admission.Floor = max(admission.Floor, s.Floor)
		admission.MaxTTL = max(admission.MaxTTL, s.MaxTTL)
	}
	if plan.Sources != 0 {
		transfer := transfer{masters: masters, n: len(statuses), sources: refs(plan.Sources, statuses), targets: targets}
		if err := transfer.run(ctx); err != nil {
			return err
		}
	}
	if plan.Case == Found || plan.Case == Recover {
		// The counters may be gone for good; the clock is ahead of them.
		admission.Floor = max(admission.Floor, masters.Clock())
		// Every target has its copy by now, so any client may admit the rest.
		for _, target := range targets {
			admission.Cohort = append(admission.Cohort, target.Nonce)
		}
	}
	var errs []error
	for _, target := range targets {
		errs = append(errs, masters.Admit(ctx, target, admission))
	}
	return errors.Join(errs...)
}

func refs(set Set, statuses []Status) []Ref {
	var all []Ref
	for i := range set.Each() {
		all = append(all, Ref{Master: i, Nonce: statuses[i].Nonce, Member: statuses[i].Member})
	}
	return all
}
