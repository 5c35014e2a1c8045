package master

import (
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/engine/lane"
)

// Purpose is what a call beside the lane is for. Each has its own share of a route, because
// users can make any number of inspections and calls of Status, and a repair that queued
// behind them would never finish.
type Purpose int

// The purposes.
const (
	ForRepair Purpose = iota
	ForStatus
	ForInspection
	// purposes is the number of purposes.
	purposes
)

// Patience is how long a call is waited for.
type Patience struct {
	// Limit ends the wait. One that has ended after Stall or later casts doubt on the connections.
	Limit, Stall time.Duration
}

// Aside runs call on a goroutine of its own, once the route has room for its purpose. It returns
// ErrSilent when ctx or the patience ends, and leaves go-redis to finish the call, whose own context ends then too.
func Aside[T any](ctx context.Context, s *Server, purpose Purpose, patience Patience, call func(context.Context) (T, error)) (T, error) {
	r, start := s.current(), time.Now()
	answeredBefore := r.stepsAnswered.Load()
	ctx, cancel := context.WithTimeout(ctx, patience.Limit)
	defer cancel()
	result, err := inTurn(ctx, s.crew, r.steps[purpose], func() (T, error) {
		result, err := call(ctx)
		if err == nil {
			r.stepsAnswered.Add(1)
		}
		return result, err
	})
	// An inspection that only queued behind others says nothing against the route that they all use.
	crowdedOut := purpose == ForInspection && r.stepsAnswered.Load() != answeredBefore
	if errors.Is(err, ErrSilent) && !crowdedOut && time.Since(start) >= patience.Stall {
		s.crew.Start(func() { s.goRound(s.crew.Context(), r, false, "") })
	}
	return result, err
}

// inTurn starts call once underWay has room, and waits for it until ctx ends.
func inTurn[T any](ctx context.Context, crew *Crew, underWay chan struct{}, call func() (T, error)) (none T, _ error) {
	select {
	case underWay <- struct{}{}:
	case <-ctx.Done():
		return none, ErrSilent
	}
	var result T
	var err error
	done := make(chan struct{})
	if !crew.Start(func() {
		result, err = call()
		<-underWay
		close(done)
	}) {
		<-underWay
		return none, lane.ErrClosed
	}
	select {
	case <-done:
		return result, err
	case <-ctx.Done():
		return none, ErrSilent
	}
}
