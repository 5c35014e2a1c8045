package engine

import (
	"context"

	"github.com/redfence/redfence/internal/engine/script"
)

// MostRaised leaves a thousand million million tokens below the limit of 2^53. A Recover
// takes tokens on by the microseconds that have passed, so those last for about thirty years.
const MostRaised = 8_000_000_000_000_000

// RaiseTokens makes every later token higher than above. A token is the highest count of
// a majority, and every majority has one of the masters whose floor this has raised.
func (g *Group) RaiseTokens(ctx context.Context, above int64) error {
	return g.inTurn(ctx, func() error {
		_, err := g.rounds.Ask(ctx, script.RaiseTokens(g.Layout().Waiters, above), registerGrace)
		return err
	})
}
