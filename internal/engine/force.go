package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

// ForcedRelease is what a forced release found.
type ForcedRelease struct {
	// First is the first of the name's slots that was held, as Inspect shows a slot.
	First Info
	// Released has each holder that was released.
	Released []Info
}

// ForceRelease releases the holder of name whose ID is id, or with an empty id all its holders.
//
// A release is sent until each master has it, and so may arrive at any later
// time. It therefore names each holder that was seen, and never a placeholder
// that later holders would share (P1).
func (g *Group) ForceRelease(ctx context.Context, name, id string) (found ForcedRelease, err error) {
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		c, err := g.takeCensus(ctx, name)
		if err != nil {
			return err
		}
		for k := range c.keys {
			if slot := g.summarize(c.keys, c.views, k); k == 0 || (slot.Held && !found.First.Held) {
				found.First = slot
			}
		}
		if found.First.Holder == script.NoText && id == "" {
			return fmt.Errorf("redlock: %q is held by another library, under a key that names no holder to release", name)
		}
		maps.DeleteFunc(c.lefts, func(t tenant, _ map[int]time.Duration) bool {
			return t.holder.Value == script.NoText || (id != "" && Info{Holder: t.holder.Value}.ID() != id)
		})
		found.Released = g.holders(c)
		return g.releaseAll(ctx, c)
	})
	return found, err
}

// releaseAll releases each tenant on every master, and waits for a majority.
func (g *Group) releaseAll(ctx context.Context, c census) error {
	var releases []*round.Release
	var ops []*script.Release
	for t := range c.lefts {
		claim := script.ExistingClaim(c.keys[t.key], t.holder.Value)
		if t.holder.Reader {
			claim.Mode = script.Reader
		}
		release := g.rounds.NewRelease(script.Release{Request: script.Request{Claim: claim, Start: time.Now()}, Force: true})
		releases, ops = append(releases, release), append(ops, &release.Op)
	}
	g.queue.Release(ops...)
	for _, release := range releases {
		if err := release.Await(ctx); err != nil && !errors.Is(err, round.ErrGone) {
			return err
		}
	}
	return nil
}
