package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

// tenant is one holder of one of a name's keys.
type tenant struct {
	key    int // its place in census.keys
	holder quorum.Holder
}

// census is every holder of a name that any master shows, if only a minority.
type census struct {
	// keys has the name's own key first, and then those of its other slots that are taken.
	keys  []string
	views [][]master.KeyView
	// lefts has each tenant's time left, by master.
	lefts map[tenant]map[int]time.Duration
}

// takeCensus reads the name's keys.
func (g *Group) takeCensus(ctx context.Context, name string) (c census, err error) {
	slots, err := askAll(ctx, g, func(ctx context.Context, i int) ([]string, error) {
		return g.masters.TakenSlots(ctx, i, name, lockopt.MaxLimit)
	})
	if err != nil {
		return c, err
	}
	c.keys = append([]string{g.masters.Layout().Key(name)}, union(slots)...)
	if c.views, err = g.view(ctx, c.keys); err != nil {
		return c, err
	}
	seen, err := askAll(ctx, g, func(ctx context.Context, i int) ([]tenant, error) { return g.tenants(ctx, i, c.keys, c.views[i]) })
	c.lefts = map[tenant]map[int]time.Duration{}
	for i, tenants := range seen {
		for _, t := range tenants {
			id := tenant{t.key, t.holder.ID()}
			if c.lefts[id] == nil {
				c.lefts[id] = map[int]time.Duration{}
			}
			c.lefts[id][i] = t.holder.Left
		}
	}
	return c, err
}

// tenants returns the holders behind one master's views of keys.
func (g *Group) tenants(ctx context.Context, index int, keys []string, views []master.KeyView) (seen []tenant, err error) {
	for k, view := range views {
		switch view.Holder {
		case "":
		case script.Shared, script.Blocked:
			holders, err := g.masters.Holders(ctx, master.Ref{Master: index}, keys[k:k+1])
			if err != nil {
				return nil, err
			}
			for _, holder := range holders[0] {
				seen = append(seen, tenant{k, holder})
			}
		default:
			seen = append(seen, tenant{k, quorum.Holder{Value: view.Holder, Left: view.Left}})
		}
	}
	return seen, nil
}

// holders describes the tenants that a majority shows, or could if every master answered.
func (g *Group) holders(c census) (holders []Info) {
	config, summaries := g.masters.Electorate().Config, make([]Info, len(c.keys))
	for k := range c.keys {
		summaries[k] = g.summarize(c.keys, c.views, k)
	}
	silent := config.Seats - quorum.Where(c.views, func(views []master.KeyView) bool { return views != nil }).Len()
	for t, lefts := range c.lefts {
		if all := summaries[t.key]; len(lefts)+max(silent, 0) >= config.Majority() {
			info := Info{Name: all.Name, Slot: all.Slot, Waiters: summaries[0].Waiters}
			if t.holder.Reader {
				info.Readers = max(all.Readers, 1) // a key that a repair has blocked shows no count
			}
			value := t.holder.Value
			if t.holder.IsUnnamed() {
				value = all.Holder
			}
			holders = append(holders, g.heldBy(info, value, lefts))
		}
	}
	slices.SortFunc(holders, func(a, b Info) int {
		first, _ := script.ParseHolder(a.Holder)
		second, _ := script.ParseHolder(b.Holder)
		return cmp.Or(a.Slot-b.Slot, first.Began().Compare(second.Began()), cmp.Compare(a.Holder, b.Holder))
	})
	return holders
}

// Holders returns each holder of name, by slot and then oldest first.
func (g *Group) Holders(ctx context.Context, name string) (holders []Info, err error) {
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		c, err := g.takeCensus(ctx, name)
		if err == nil {
			holders = g.holders(c)
		}
		return err
	})
	return holders, err
}
