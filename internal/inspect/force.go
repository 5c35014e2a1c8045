package inspect

import (
	"context"
	"fmt"
	"slices"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// Forced is what a forced release found.
type Forced struct {
	// First is the first of the name's slots that was held, as Inspect shows a slot.
	First engine.Reading
	// Released has each holder that was released.
	Released []engine.Reading
}

// ForceRelease releases the holder of name whose ID is id, or with an empty id all its holders.
func ForceRelease(ctx context.Context, c *engine.Client, name, id string) (Forced, error) {
	return engine.In(c, name, func(g *engine.Group) (found Forced, err error) {
		slots, err := g.ReadHolders(ctx, name)
		if err != nil {
			return found, err
		}
		found.First = slots[max(0, slices.IndexFunc(slots, engine.Reading.Held))]
		if found.First.Value == script.NoText && id == "" {
			return found, fmt.Errorf("redlock: %q is held by another library, under a key that names no holder to release", name)
		}
		for i := range slots {
			slots[i].Holders = slices.DeleteFunc(slots[i].Holders, func(holder quorum.Sight) bool {
				return holder.Value == script.NoText || (id != "" && script.IDOf(holder.Value) != id)
			})
		}
		found.Released = eachHolder(slots)
		return found, g.Force(ctx, slots)
	})
}
