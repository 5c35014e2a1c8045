package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// Info is what the masters show of one key.
type Info struct {
	Name    string
	Slot    int
	Held    bool
	Holder  string // the key's value
	Readers int
	Left    time.Duration
	Masters []string
	Waiters int
}

// maxForeignID bounds what is shown of a value that another library has written.
const maxForeignID = 64

// ID names the holder to a person. It is empty for a placeholder, and for a key that has no text.
func (i Info) ID() string {
	if holder, ours := script.ParseHolder(i.Holder); ours {
		return holder.ShortID()
	}
	if i.Holder == script.Shared || i.Holder == script.Blocked || i.Holder == script.NoText {
		return ""
	}
	return i.Holder[:min(len(i.Holder), maxForeignID)]
}

// Inspect returns who holds name.
func (g *Group) Inspect(ctx context.Context, name string) (info Info, err error) {
	keys := []string{g.masters.Layout().Key(name)}
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		views, err := g.view(ctx, keys)
		if err == nil {
			info = g.summarize(keys, views, 0)
		}
		return err
	})
	return info, err
}

// List returns the held locks whose names match pattern.
func (g *Group) List(ctx context.Context, pattern string) (held []Info, err error) {
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		found, err := askAll(ctx, g, func(ctx context.Context, i int) (keys []string, err error) {
			patterns := script.Patterns(pattern)
			for at, pattern := range patterns {
				err = errors.Join(err, g.masters.Entries(ctx, master.Ref{Master: i}, pattern, func(page master.Page) error {
					for _, key := range page.Locks {
						if _, slot := g.masters.Layout().ParseKey(key); slot == 0 || at == len(patterns)-1 {
							keys = append(keys, key)
						}
					}
					if at == len(patterns)-1 {
						keys = append(keys, page.Waited...)
					}
					return nil
				}))
			}
			return keys, err
		})
		if err != nil {
			return err
		}
		keys := union(found)
		views, err := g.view(ctx, keys)
		for k := 0; err == nil && k < len(keys); k++ {
			if info := g.summarize(keys, views, k); info.Held {
				held = append(held, info)
			}
		}
		return err
	})
	return held, err
}

func union(lists [][]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// view reads keys on every master. The views of one that did not answer, or may not vote, are nil.
func (g *Group) view(ctx context.Context, keys []string) ([][]master.KeyView, error) {
	return askAll(ctx, g, func(ctx context.Context, i int) ([]master.KeyView, error) { return g.masters.Views(ctx, i, keys) })
}

// holdersOf returns the masters that show each holder of one key.
func holdersOf(views [][]master.KeyView, key int) map[string]quorum.Set {
	holders := map[string]quorum.Set{}
	for i, view := range views {
		if view != nil && view[key].Holder != "" {
			holders[view[key].Holder] |= quorum.Only(i)
		}
	}
	return holders
}

func (g *Group) summarize(keys []string, views [][]master.KeyView, key int) (info Info) {
	config := g.masters.Electorate().Config
	info.Name, info.Slot = g.masters.Layout().ParseKey(keys[key])
	silent := config.Seats
	for _, view := range views {
		if view != nil {
			silent, info.Waiters = silent-1, max(info.Waiters, view[key].Waiters)
		}
	}
	var value string
	var agreeing quorum.Set
	for holder, masters := range holdersOf(views, key) {
		if masters.Len() > agreeing.Len() {
			value, agreeing = holder, masters
		}
	}
	if agreeing == 0 || agreeing.Len()+silent < config.Majority() {
		return info
	}
	lefts := map[int]time.Duration{}
	for i := range agreeing.Each() {
		lefts[i], info.Readers = views[i][key].Left, max(info.Readers, views[i][key].Readers)
	}
	return g.heldBy(info, value, lefts)
}

// heldBy adds a holder to info, which has these times left on these masters.
func (g *Group) heldBy(info Info, value string, lefts map[int]time.Duration) Info {
	for _, i := range slices.Sorted(maps.Keys(lefts)) {
		info.Masters = append(info.Masters, g.masters.Name(i))
	}
	left := slices.Sorted(maps.Values(lefts))
	info.Held, info.Holder, info.Left = true, value, left[max(0, len(left)-g.masters.Electorate().Majority())]
	return info
}
