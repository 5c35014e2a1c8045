package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

// lookInterval is how often an observer looks by itself, for a change that was
// not announced or whose announcement was lost.
const lookInterval = time.Second

// takeLead takes a lock, and then writes its token into its value: no master
// knows which token won.
func (g *Group) takeLead(ctx context.Context, name string, o lockopt.Options) (round.Grant, error) {
	layout := g.masters.Layout()
	for {
		won, err := g.queue.Take(ctx, name, o)
		if err != nil {
			return won, err
		}
		value := layout.HolderValue(script.LeaderID(g.NewID(""), won.Token), g.origin, o.Label)
		claim := layout.NewClaim(name, value, script.Exclusive, time.Now())
		claim.Channel = layout.LeaderChannel(name)
		grant, err := g.rounds.Transfer(ctx, claim, won.Claim, o.TTL)
		if err == nil {
			grant.Token, grant.Rounds = won.Token, won.Rounds+1
			return grant, nil
		}
		g.masters.Send(&script.Release{Request: script.Request{Claim: won.Claim, After: claim, Start: time.Now()}, TTL: o.TTL, Won: true})
		if ctx.Err() != nil || errors.Is(err, round.ErrClosed) {
			return grant, err
		}
	}
}

// Observe calls see with the holder of name, now and whenever it may have
// changed, until ctx ends or the client is closed. While the masters cannot
// say, the last holder stands until its lease would have ended.
func (c *Client) Observe(ctx context.Context, name string, see func(context.Context, script.Holder)) {
	_, _ = In(c, name, func(g *Group) (struct{}, error) { return struct{}{}, g.observe(ctx, name, see) }) // it has nobody to tell
}

func (g *Group) observe(ctx context.Context, name string, see func(context.Context, script.Holder)) error {
	return g.untilClosed(ctx, func(ctx context.Context) error {
		changed := make(changeListener, 1)
		g.masters.Listen(ctx, g.masters.Layout().LeaderChannel(name), changed)
		var holder script.Holder
		var until time.Time
		for {
			info, err := g.Inspect(ctx, name)
			switch {
			case ctx.Err() != nil || errors.Is(err, round.ErrClosed) || errors.Is(err, master.ErrLayout):
				return cmp.Or(err, ctx.Err())
			case err == nil:
				holder, _ = script.ParseHolder(info.Holder)
				until = time.Now().Add(info.Left)
			case time.Now().After(until):
				holder = script.Holder{}
			}
			see(ctx, holder)
			pause := lookInterval
			if left := time.Until(until); holder.ID != "" && left > -time.Millisecond {
				pause = min(pause, left+2*time.Millisecond)
			}
			select {
			case <-changed:
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
	})
}

type changeListener chan struct{}

func (l changeListener) Woken(int, string, int) { round.Signal(l) }

func (l changeListener) Subscribed(_ int, live bool) {
	if live {
		round.Signal(l)
	}
}
