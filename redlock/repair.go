package redlock

import (
	"context"
	"fmt"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
)

// Repair returns once every master is a member or a spare, and drives their
// repair meanwhile. Call it between the steps of a rolling restart. Locks do not need
// it: any client that meets a non-member repairs it in the background.
func (c *Client) Repair(ctx context.Context) error {
	return c.engine().Each(func(g *engine.Group) error { return g.Repair(ctx) })
}

// ForceRecover restarts a group that no repair can, on the masters that answer,
// and returns once a majority votes. It first waits for the longest lease known,
// at most a minute or WithRecoveryWait. A lock that only the missing masters know of
// can get a second holder, a job can repeat a slot, and tokens rise only if this
// machine's clock is right. If the list shows two groups, it stops both, waits
// for the leases of both, and makes them one.
//
// If too few of the voters answer, spares or the old masters of a resize take
// their seats. Stop the missing masters for good first, or they may go on
// granting to other clients as a second group.
func (c *Client) ForceRecover(ctx context.Context) error {
	return c.engine().Each(func(g *engine.Group) error { return g.ForceRecover(ctx) })
}

// Resize makes those of the client's masters that addrs names the ones that
// vote, and the rest spares. Every client must list the old masters and the new
// first. Locks stay held, while grants pause for the copy.
//
// It tries the copy first, while the group still grants. It is refused, with the
// voters unchanged, unless every new master and a majority of the old ones answer,
// that trial succeeds, and the held leases would outlast the pause. If it is cut
// short later, any client finishes it.
func (c *Client) Resize(ctx context.Context, addrs []string) error {
	return c.engine().Resize(ctx, addrs, func(time.Duration) {})
}

// RaiseTokens makes every later token of the group higher than above. Held locks stay held, with
// the tokens that they have. Call it when guards refuse every token as stale, as after a move to
// another Redis, with the highest mark that any guard has stored.
//
// It cannot be undone, and refuses more than 8,000,000,000,000,000, which would leave too
// few tokens. The masters keep the raise through restarts and repairs, as far as any of them
// or a running client remembers it. It is safe to repeat, and does not wait for a missing quorum.
func (c *Client) RaiseTokens(ctx context.Context, above fencing.Token) error {
	if above < 0 || above > engine.MostRaised {
		return fmt.Errorf("redlock: tokens cannot be raised above %d: it must be from 0 to %d, so that enough are left", int64(above), int64(engine.MostRaised))
	}
	return c.engine().Each(func(g *engine.Group) error { return g.RaiseTokens(ctx, int64(above)) })
}
