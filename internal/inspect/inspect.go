// Package inspect says who holds what, now and whenever that changes, and releases a holder by force. It is
// a recipe on the kernel's read and release. What it shows may be out of date, so nothing bases exclusion on it.
package inspect

import (
	"cmp"
	"context"
	"slices"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/script"
)

// Inspect returns who holds name.
func Inspect(ctx context.Context, c *engine.Client, name string) (engine.Reading, error) {
	return engine.In(c, name, func(g *engine.Group) (engine.Reading, error) {
		readings, err := g.Read(ctx, []string{g.Layout().Key(name)})
		if err != nil {
			return engine.Reading{}, err
		}
		return readings[0], nil
	})
}

// List returns the held locks whose names match pattern, by name and slot.
func List(ctx context.Context, c *engine.Client, pattern string) ([]engine.Reading, error) {
	held, err := engine.Gather(c, func(g *engine.Group) ([]engine.Reading, error) {
		keys, err := g.Keys(ctx, pattern)
		if err != nil {
			return nil, err
		}
		readings, err := g.Read(ctx, keys)
		return slices.DeleteFunc(readings, func(r engine.Reading) bool { return !r.Held() }), err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(held, func(a, b engine.Reading) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Slot-b.Slot) })
	return held, nil
}

// Holders returns a reading for each holder of name, by slot and then oldest first.
func Holders(ctx context.Context, c *engine.Client, name string) ([]engine.Reading, error) {
	slots, err := engine.In(c, name, func(g *engine.Group) ([]engine.Reading, error) { return g.ReadHolders(ctx, name) })
	return eachHolder(slots), err
}

// eachHolder leaves out the holders that no majority can show.
func eachHolder(slots []engine.Reading) (holders []engine.Reading) {
	for _, slot := range slots {
		for _, sight := range slot.Holders {
			if !sight.Held() {
				continue
			}
			holder := slot
			holder.Sight, holder.Holders, holder.Waiters, holder.Readers = sight, nil, slots[0].Waiters, 0
			if sight.Reader {
				holder.Readers = max(slot.Readers, 1) // a key that a repair has blocked shows no count
			}
			if sight.IsUnnamed() {
				holder.Value = slot.Value
			}
			holders = append(holders, holder)
		}
	}
	slices.SortFunc(holders, func(a, b engine.Reading) int {
		first, _ := script.ParseHolder(a.Value)
		second, _ := script.ParseHolder(b.Value)
		return cmp.Or(a.Slot-b.Slot, first.Began().Compare(second.Began()), cmp.Compare(a.Value, b.Value))
	})
	return holders
}
