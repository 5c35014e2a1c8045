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
// The answers of the masters that do not count are nil.
func askAll[T any](ctx context.Context, g *Group, ask func(context.Context, int) ([]T, error)) ([][]T, error) {
	answers, errs := askEach(ctx, g, ask)
	counted := quorum.Where(errs, func(err error) bool { return err == nil })
	memory := g.masters.Memory()
	if memory.Seats == 0 && counted != 0 {
		// Masters that are blank in this layout may have the locks in the other.
		if survey, _ := repair.Survey(ctx, g.masters, counted, true); survey.InOtherLayout() {
			return nil, repair.LayoutError(survey)
		}
	}
	var catchingUp quorum.Set
	if memory.Seats > 0 || memory.Existing {
		for i := range counted.Each() {
			errs[i] = master.StandingError(memory.Membership, i, memory.Last[i])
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
		for i := range (config.All() &^ counted).Each() {
			answers[i] = nil
		}
		return answers, nil
	}
	err := g.rounds.QuorumError(func(i int) error { return errs[i] })
	if ctx.Err() != nil {
		return nil, round.Interrupted(ctx, err)
	}
	return nil, err
}

// askEach asks all masters at once. Once a majority of members has answered, the rest get only a grace.
func askEach[T any](ctx context.Context, g *Group, ask func(context.Context, int) ([]T, error)) ([][]T, []error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	listed, start := g.masters.Electorate().Listed, time.Now()
	answers, errs := make([][]T, listed), make([]error, listed)
	var mu sync.Mutex
	var answered quorum.Set
	var grace *time.Timer
	var calls sync.WaitGroup
	for i := range listed {
		calls.Go(func() {
			answers[i], errs[i] = ask(ctx, i)
			if errs[i] != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			answered |= quorum.Only(i)
			if grace == nil && g.masters.Electorate().IsMajority(answered&g.masters.Memory().Membership.Voters) {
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
