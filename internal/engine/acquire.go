package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/waiting"
	"github.com/redfence/redfence/internal/lockopt"
)

// Acquire takes a lock, or re-enters the one that ctx carries.
func (g *Group) Acquire(ctx context.Context, name string, o lockopt.Options) (*lease.Handle, error) {
	if inner, err := g.reenter(ctx, name, o); inner != nil || err != nil {
		return inner, err
	}
	return g.begin(ctx, name, o, func() (round.Grant, error) {
		if o.Leads {
			return g.takeLead(ctx, name, o)
		}
		return g.queue.Take(ctx, name, o)
	})
}

// Resume takes over the lock that has the value holder, and was taken under prefix.
func (g *Group) Resume(ctx context.Context, prefix, name, holder string, token int64, o lockopt.Options) (*lease.Handle, error) {
	// A swap cannot be repeated, so it must not be the round that learns the group's size or layout.
	if g.masters.View.Memory().Seats == 0 {
		// Of anything else that is wrong, the round says more.
		if err := g.Greet(ctx); errors.Is(err, master.ErrLayout) {
			return nil, err
		}
	}
	if g.isOutdated() {
		g.AwaitRepair(ctx)
	}
	if prefix != g.Prefix() {
		return nil, fmt.Errorf("redlock: the lock was taken under the prefix %q, and this client has %q", prefix, g.Prefix())
	}
	return g.begin(ctx, name, o, func() (round.Grant, error) {
		layout := g.masters.Layout
		claim := layout.NewClaim(name, script.HolderValue(script.Stamped(g.NewID(""), time.Now()), g.origin, o.Label), script.Exclusive, time.Now())
		grant, err := g.rounds.Transfer(ctx, claim, script.ExistingClaim(claim.Key, holder), o.TTL)
		grant.Token = token
		return grant, err
	})
}

// begin keeps the lock that win returns, and reports the outcome.
func (g *Group) begin(ctx context.Context, name string, o lockopt.Options, win func() (round.Grant, error)) (handle *lease.Handle, err error) {
	start := g.events.Now()
	var grant round.Grant
	if err = g.enter(ctx); err == nil {
		if grant, err = win(); err == nil {
			handle = g.leases.Begin(ctx, name, o, grant)
		}
		g.leave()
	}
	g.reportAcquire(ctx, name, start, grant, err)
	return handle, err
}

func (g *Group) reportAcquire(ctx context.Context, name string, start time.Time, grant round.Grant, err error) {
	if err != nil {
		grant = round.Grant{}
	}
	g.events.Report(ctx, event.Event{Kind: event.Acquire, Name: name, Start: start, Token: grant.Token, Rounds: grant.Rounds, Queued: grant.Queued, Err: err})
}

// reenter returns another handle on the lock that ctx carries, or nil if it
// carries none. Asking for more than that lock gives would wait for oneself.
func (g *Group) reenter(ctx context.Context, name string, o lockopt.Options) (*lease.Handle, error) {
	outer := g.leases.Held(ctx, name)
	if outer == nil || ctx.Err() != nil {
		return nil, nil
	}
	if held := outer.Mode(); held != script.Exclusive && held != waiting.ModeOf(o) {
		return nil, fmt.Errorf("redlock: %q is held under this context as a shared or limited lock, which can be re-entered only as the same kind", name)
	}
	return outer.Reenter(ctx), nil
}
