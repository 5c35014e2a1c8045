package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

// target is one holder of one key.
type target struct {
	key, value string
	mode       script.Mode
}

// sighting is a target on a master, which was in the stay with this nonce.
type sighting struct {
	target
	stay string
}

// ForceRelease frees name and each of its slots, and returns the first holder that it found.
//
// A release is sent until each master has it, and so may arrive at any later
// time. It therefore names each holder that was seen, and never a placeholder
// that later holders would share.
func (g *Group) ForceRelease(ctx context.Context, name string) (info Info, err error) {
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		slots, err := askAll(ctx, g, func(ctx context.Context, i int) ([]string, error) {
			return g.masters.TakenSlots(ctx, i, name, lockopt.MaxLimit)
		})
		if err != nil {
			return err
		}
		keys := append([]string{g.masters.Layout().Key(name)}, union(slots)...)
		views, err := g.view(ctx, keys)
		if err != nil {
			return err
		}
		for k := range keys {
			if found := g.summarize(keys, views, k); k == 0 || found.Held && !info.Held {
				info = found
			}
		}
		if info.Holder == script.NoText {
			return fmt.Errorf("redlock: %q is held by another library, under a key that names no holder to release", name)
		}
		sightings, err := askAll(ctx, g, func(ctx context.Context, i int) ([]sighting, error) { return g.sight(ctx, i, keys, views[i]) })
		if err != nil {
			return err
		}
		return g.evict(ctx, slices.Concat(sightings...))
	})
	return info, err
}

// sight returns the holders behind one master's views of keys.
func (g *Group) sight(ctx context.Context, index int, keys []string, views []master.KeyView) (seen []sighting, err error) {
	stay := g.masters.Memory().Last[index].Nonce
	for k, view := range views {
		switch view.Holder {
		case "", script.NoText:
		case script.Shared, script.Blocked:
			holders, err := g.masters.Holders(ctx, master.Ref{Master: index}, keys[k:k+1])
			if err != nil {
				return nil, err
			}
			for _, holder := range holders[0] {
				mode := script.Exclusive
				if holder.Reader {
					mode = script.Reader
				}
				seen = append(seen, sighting{target{keys[k], holder.Value, mode}, stay})
			}
		default:
			seen = append(seen, sighting{target{keys[k], view.Holder, script.Exclusive}, stay})
		}
	}
	return seen, nil
}

// evict releases each target on every master, and waits for a majority.
func (g *Group) evict(ctx context.Context, sightings []sighting) error {
	stays := map[target]string{}
	for _, s := range sightings {
		stays[s.target] += s.stay + " "
	}
	var releases []*round.Release
	var ops []*script.Release
	for t, seenIn := range stays {
		claim := script.ExistingClaim(t.key, t.value)
		claim.Mode = t.mode
		release := g.rounds.NewRelease(script.Release{Request: script.Request{Claim: claim, Start: time.Now()}, Force: &script.Force{Stays: seenIn}})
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
