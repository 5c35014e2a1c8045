package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/repair"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/view"
)

// askGrace is the least time that slow masters get once a majority has answered.
const askGrace = 250 * time.Millisecond

type partialKey struct{}

// AllowPartial lets the inspections under the returned context answer from masters
// that have lost data and wait for their repair. partial reports whether one did.
func AllowPartial(ctx context.Context) (_ context.Context, partial func() bool) {
	var was atomic.Bool
	return context.WithValue(ctx, partialKey{}, &was), was.Load
}

// askAll asks every master, and fails unless a majority of members answers. A
// master that has lost its data would pass for one that has no locks.
// The answers of the masters that do not count are nil. enough, unless it is nil, says whether those of a majority will do.
func askAll[T any](ctx context.Context, g *Group, ask func(context.Context, int) ([]T, error), enough func([][]T) bool) (answers [][]T, err error) {
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		var errs []error
		answers, errs = askEach(ctx, g, ask, enough)
		counted, err := g.countable(ctx, errs)
		for i := range answers {
			if !counted.Has(i) {
				answers[i] = nil
			}
		}
		return err
	})
	return answers, err
}

// countable returns those masters without an error whose answers count, if they are a majority.
func (g *Group) countable(ctx context.Context, errs []error) (quorum.Set, error) {
	counted := quorum.Where(errs, func(err error) bool { return err == nil })
	memory := g.masters.View.Memory()
	if memory.Seats == 0 && counted != 0 {
		// Masters that are blank in this layout may have the locks in the other.
		if survey, _ := repair.Survey(ctx, g.masters.Membership, counted, true); survey.InOtherLayout() {
			return 0, repair.LayoutError(survey)
		}
	}
	var catchingUp quorum.Set
	if memory.Seats > 0 || memory.Existing {
		for i := range counted.Each() {
			errs[i] = view.StandingError(memory.Membership, i, memory.Last[i])
			if errs[i] != nil {
				counted &^= quorum.Only(i)
			}
			if errors.Is(errs[i], master.ErrOutsider) {
				catchingUp |= quorum.Only(i)
			}
		}
	}
	config := memory.Membership.Config
	if partial, allowed := ctx.Value(partialKey{}).(*atomic.Bool); allowed && !config.IsMajority(counted) && config.IsMajority(counted|catchingUp) {
		counted |= catchingUp
		partial.Store(true)
	}
	if config.IsMajority(counted) {
		return counted, nil
	}
	err := g.rounds.QuorumError(func(i int) error { return errs[i] })
	if ctx.Err() != nil {
		return 0, round.Interrupted(ctx, err)
	}
	return 0, err
}

// askEach asks all masters at once. Once a majority of members has answered, the rest get only a grace.
func askEach[T any](ctx context.Context, g *Group, ask func(context.Context, int) ([]T, error), enough func([][]T) bool) ([][]T, []error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	listed, start := g.masters.View.Electorate().Listed, time.Now()
	answers, errs := make([][]T, listed), make([]error, listed)
	var mu sync.Mutex
	var answered quorum.Set
	var grace *time.Timer
	var calls sync.WaitGroup
	for i := range listed {
		calls.Go(func() {
			answer, err := ask(ctx, i)
			mu.Lock()
			defer mu.Unlock()
			if errs[i] = err; err != nil {
				return
			}
			answers[i], answered = answer, answered|quorum.Only(i)
			voters := g.masters.View.Memory().Membership.Voters
			switch {
			case !g.masters.View.Electorate().IsMajority(answered & voters):
			case enough != nil && answered&^voters == 0 && enough(answers):
				cancel()
			case grace == nil:
				grace = time.AfterFunc(max(askGrace, time.Since(start)), cancel)
			}
		})
	}
	calls.Wait()
	if grace != nil {
		grace.Stop()
	}
	return answers, errs
}
