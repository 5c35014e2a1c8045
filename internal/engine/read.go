package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
	"github.com/redfence/redfence/internal/engine/view"
	"github.com/redfence/redfence/internal/lockopt"
)

// Reading is what the masters show of one key, whichever library has set it.
type Reading struct {
	Name             string
	Slot             int
	Waiters, Readers int
	// Sight is of the value that most masters show. That is a placeholder if the key has several holders.
	quorum.Sight
	// Holders has each holder that any master shows, if only a minority. Only ReadHolders gives them.
	Holders []quorum.Sight

	view *view.View
}

// Masters is the addresses of the masters that show the value.
func (r Reading) Masters() (addrs []string) {
	for i := range r.On.Each() {
		addrs = append(addrs, r.view.Name(i))
	}
	return addrs
}

// Read reads keys on every master. It changes nothing, and founds no group.
func (g *Group) Read(ctx context.Context, keys []string) ([]Reading, error) {
	shown, err := askAll(ctx, g, g.viewsOf(keys), nil)
	return g.tally(keys, shown), err
}

// Glance is Read that waits for no further master once the answers leave no doubt.
func (g *Group) Glance(ctx context.Context, keys []string) ([]Reading, error) {
	shown, err := askAll(ctx, g, g.viewsOf(keys), func(shown [][]step.KeyView) bool {
		return !slices.ContainsFunc(g.tally(keys, shown), func(r Reading) bool { return r.Verdict == quorum.Doubtful })
	})
	return g.tally(keys, shown), err
}

func (g *Group) viewsOf(keys []string) func(context.Context, int) ([]step.KeyView, error) {
	return func(ctx context.Context, i int) ([]step.KeyView, error) { return g.masters.Ledgers.Views(ctx, i, keys) }
}

// tally takes each master's views of keys, which are nil if it does not count.
func (g *Group) tally(keys []string, shown [][]step.KeyView) []Reading {
	readings, answered := make([]Reading, len(keys)), answeredIn(shown)
	for k, key := range keys {
		r, values := &readings[k], make(quorum.Holdings, len(shown))
		r.Name, r.Slot = g.masters.Layout.ParseKey(key)
		r.view = g.masters.View
		for i := range answered.Each() {
			r.Waiters = max(r.Waiters, shown[i][k].Waiters)
			if value := shown[i][k].Holder; value != "" {
				values[i] = []quorum.Holder{{Value: value, Left: shown[i][k].Left}}
			}
		}
		if sights := values.Sights(answered, r.view.Electorate().Config); len(sights) > 0 && sights[0].Held() {
			r.Sight = sights[0]
		}
		for i := range r.On.Each() {
			r.Readers = max(r.Readers, shown[i][k].Readers)
		}
	}
	return readings
}

func answeredIn[T any](answers [][]T) quorum.Set {
	return quorum.Where(answers, func(answer []T) bool { return answer != nil })
}

// ReadHolders reads the name's own key, and then those of its other slots that are taken, with the holders of each.
func (g *Group) ReadHolders(ctx context.Context, name string) ([]Reading, error) {
	slots, err := askAll(ctx, g, func(ctx context.Context, i int) ([]string, error) {
		return g.masters.Ledgers.TakenSlots(ctx, i, name, lockopt.MaxLimit)
	}, nil)
	if err != nil {
		return nil, err
	}
	keys := append([]string{g.masters.Layout.Key(name)}, union(slots)...)
	shown, err := askAll(ctx, g, g.viewsOf(keys), nil)
	if err != nil {
		return nil, err
	}
	holders, err := askAll(ctx, g, func(ctx context.Context, i int) ([][]quorum.Holder, error) {
		return g.holdersBehind(ctx, i, keys, shown[i])
	}, nil)
	if err != nil {
		return nil, err
	}
	readings, answered := g.tally(keys, shown), answeredIn(shown)&answeredIn(holders)
	for k := range readings {
		holdings := make(quorum.Holdings, len(holders))
		for i := range answered.Each() {
			holdings[i] = holders[i][k]
		}
		readings[k].Holders = holdings.Sights(answered, g.masters.View.Electorate().Config)
	}
	return readings, nil
}

// holdersBehind returns the holders behind one master's views of keys.
func (g *Group) holdersBehind(ctx context.Context, index int, keys []string, views []step.KeyView) ([][]quorum.Holder, error) {
	holders := make([][]quorum.Holder, len(keys))
	for k, view := range views {
		switch view.Holder {
		case "":
		case script.Shared, script.Blocked:
			listed, err := g.masters.Ledgers.Holders(ctx, step.Ref{Master: index}, keys[k:k+1])
			if err != nil {
				return nil, err
			}
			holders[k] = listed[0]
		default:
			holders[k] = []quorum.Holder{{Value: view.Holder, Left: view.Left}}
		}
	}
	return holders, nil
}

// Keys returns the keys that any master's ledger has for the names that match pattern: those
// that are held, and those that callers wait for.
func (g *Group) Keys(ctx context.Context, pattern string) ([]string, error) {
	found, err := askAll(ctx, g, func(ctx context.Context, i int) (keys []string, err error) {
		patterns := script.Patterns(pattern)
		for at, pattern := range patterns {
			isLast := at == len(patterns)-1
			err = errors.Join(err, g.masters.Ledgers.Entries(ctx, step.Ref{Master: i}, pattern, func(page step.Page) error {
				for _, key := range page.Locks {
					if _, slot := g.masters.Layout.ParseKey(key); slot == 0 || isLast {
						keys = append(keys, key)
					}
				}
				if isLast {
					keys = append(keys, page.Waited...)
				}
				return nil
			}))
		}
		return keys, err
	}, nil)
	return union(found), err
}

func union(lists [][]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
