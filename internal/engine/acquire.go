package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/event"
	"github.com/redfence/redfence/internal/lease"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/round"
	"github.com/redfence/redfence/internal/waiting"
)

// Acquire takes a lock, or re-enters the one that ctx carries.
func (g *Group) Acquire(ctx context.Context, name string, o lockopt.Options) (*lease.Handle, error) {
	if inner, err := g.reenter(ctx, name, o); inner != nil || err != nil {
		return inner, err
	}
	return g.begin(ctx, name, o, func() (round.Grant, error) { return g.queue.Take(ctx, name, o) })
}

// Resume takes over the lock that has the value holder.
func (g *Group) Resume(ctx context.Context, name, holder string, token int64, o lockopt.Options) (*lease.Handle, error) {
	return g.begin(ctx, name, o, func() (round.Grant, error) {
		layout := g.masters.Layout()
		// A swap cannot be repeated, so it must not be the round that learns the group's size.
		if g.masters.Memory().Seats == 0 {
			_ = g.Greet(ctx) // the round says what is wrong
		}
		claim := layout.NewClaim(name, layout.HolderValue(g.NewID(""), g.origin, o.Label), master.Exclusive, time.Now())
		grant, err := g.rounds.Transfer(ctx, claim, holder, o.TTL)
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
	g.events.Report(ctx, event.Event{Kind: event.Acquire, Name: name, Start: start, Token: grant.Token, Rounds: grant.Rounds, Err: err})
}

// reenter returns another handle on the lock that ctx carries, or nil if it
// carries none. Asking for more than that lock gives would wait for oneself.
func (g *Group) reenter(ctx context.Context, name string, o lockopt.Options) (*lease.Handle, error) {
	outer := g.leases.Held(ctx, name)
	if outer == nil || ctx.Err() != nil {
		return nil, nil
	}
	if held := outer.Mode(); held != master.Exclusive && held != waiting.ModeOf(o) {
		return nil, fmt.Errorf("redlock: %q is held under this context as a shared or limited lock, which can be re-entered only as the same kind", name)
	}
	return outer.Reenter(ctx), nil
}

// Tries is one attempt for each of several names, which have been sent together.
type Tries struct {
	group    *Group
	names    []string
	options  lockopt.Options
	handles  []*lease.Handle
	attempts []*round.Attempt
}

// TryEach sends an attempt for each name that ctx does not carry. The caller must call Await.
func (g *Group) TryEach(ctx context.Context, names []string, o lockopt.Options) (*Tries, error) {
	if err := g.enter(ctx); err != nil {
		return nil, err
	}
	t := &Tries{group: g, names: names, options: o, handles: make([]*lease.Handle, len(names)), attempts: make([]*round.Attempt, len(names))}
	ops := make([]master.Op, 0, len(names))
	for i, name := range names {
		var err error
		// A name that cannot be re-entered is missed, and acquiring it says why.
		if t.handles[i], err = g.reenter(ctx, name, o); t.handles[i] == nil && err == nil {
			t.attempts[i] = g.queue.NewAttempt(name, o)
			ops = append(ops, &t.attempts[i].Op)
		}
	}
	g.masters.Send(ops...)
	return t, nil
}

// Await returns a handle for each name that was won, and nil for the others. An
// error says that trying again would be in vain; the caller then releases the handles.
func (t *Tries) Await(ctx context.Context) ([]*lease.Handle, error) {
	g := t.group
	var grants []round.Grant
	if g.events != nil {
		grants = make([]round.Grant, len(t.names))
	}
	var missed error
	for i, a := range t.attempts {
		if a == nil {
			continue
		}
		grant, err := a.Await(ctx, round.MinGrace)
		if err == nil {
			t.handles[i] = g.leases.Begin(ctx, t.names[i], t.options, grant)
		} else if missed == nil {
			missed = err
		}
		if grants != nil {
			grants[i] = grant
		}
	}
	g.leave()
	for i, grant := range grants {
		if grant.Claim != nil {
			g.reportAcquire(ctx, t.names[i], t.attempts[i].Op.Start, grant, nil)
		}
	}
	switch {
	case missed == nil || errors.Is(missed, ctx.Err()):
		return t.handles, missed
	case g.rounds.IsClosed():
		return t.handles, round.ErrClosed
	case ctx.Err() != nil:
		return t.handles, round.Interrupted(ctx, missed)
	case t.options.NoWait() && errors.Is(missed, round.ErrNoQuorum) && !errors.Is(missed, master.ErrOutsider) && !errors.Is(missed, round.ErrChanged):
		return t.handles, missed
	default:
		return t.handles, nil
	}
}
