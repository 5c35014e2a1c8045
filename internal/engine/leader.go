package engine

import (
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

// takeLead takes a lock, and then writes its token into its value: no master
// knows which token won.
func (g *Group) takeLead(ctx context.Context, name string, o lockopt.Options) (round.Grant, error) {
	layout := g.masters.Layout
	for {
		won, err := g.queue.Take(ctx, name, o)
		if err != nil {
			return won, err
		}
		value := script.HolderValue(script.LeaderID(script.Stamped(g.NewID(""), won.At), won.Token), g.origin, o.Label)
		claim := layout.NewClaim(name, value, script.Exclusive, time.Now())
		claim.Channel = layout.LeaderChannel(name)
		grant, err := g.rounds.Transfer(ctx, claim, won.Claim, o.TTL)
		if err == nil {
			grant.Token, grant.Rounds, grant.Queued = won.Token, won.Rounds+1, won.Queued
			return grant, nil
		}
		request := script.Request{Claim: won.Claim, After: []*script.Claim{claim}, Start: time.Now()}
		g.rounds.GiveUp(&script.Release{Request: request, TTL: o.TTL, Won: true})
		if ctx.Err() != nil || errors.Is(err, round.ErrClosed) {
			return grant, err
		}
	}
}
