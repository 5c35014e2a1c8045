package engine

import (
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

// Force releases the Holders of readings for an operator, on every master, and waits for a majority.
//
// A release is sent until each master has it, and so may arrive at any later
// time. It therefore names each holder that was seen, and never a placeholder
// that later holders would share (P1).
func (g *Group) Force(ctx context.Context, readings []Reading) error {
	var releases []*round.Release
	var ops []*script.Release
	for _, r := range readings {
		for _, holder := range r.Holders {
			claim := script.ExistingClaim(g.masters.Layout.Key(script.SlotName(r.Name, r.Slot)), holder.Value)
			if holder.Reader {
				claim.Mode = script.Reader
			}
			release := g.rounds.NewRelease(script.Release{Request: script.Request{Claim: claim, Start: time.Now()}, Force: true})
			releases, ops = append(releases, release), append(ops, &release.Op)
		}
	}
	g.queue.Release(ops...)
	for _, release := range releases {
		if err := release.Await(ctx); err != nil && !errors.Is(err, round.ErrGone) {
			return err
		}
	}
	return nil
}
