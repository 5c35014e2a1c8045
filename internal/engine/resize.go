package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/address"
	"github.com/redfence/redfence/internal/engine/quorum"
)

// Resize makes the masters at addrs the ones that vote. It checks and rehearses
// every group before it seals any, and then tells expect of the longest pause.
func (c *Client) Resize(ctx context.Context, addrs []string, expect func(pause time.Duration)) error {
	next, err := c.find(addrs)
	if err != nil {
		return err
	}
	if !c.config.Membership {
		return errors.New("redlock: Resize needs the membership that WithoutMembership turns off")
	}
	if err := c.Each(func(g *Group) error {
		return g.untilClosed(ctx, func(ctx context.Context) error { return g.repairer.CheckResize(ctx, next) })
	}); err != nil {
		return err
	}
	pauses, err := Gather(c, func(g *Group) ([]time.Duration, error) {
		var pause time.Duration
		err := g.untilClosed(ctx, func(ctx context.Context) (err error) {
			pause, err = g.repairer.RehearseResize(ctx, next)
			return err
		})
		return []time.Duration{pause}, err
	})
	if err != nil {
		return err
	}
	expect(slices.Max(pauses))
	return c.Each(func(g *Group) error {
		return g.untilClosed(ctx, func(ctx context.Context) error { return g.repairer.Resize(ctx, next) })
	})
}

// find returns the masters that addrs name.
func (c *Client) find(addrs []string) (masters quorum.Set, err error) {
	for i, name := range addrs {
		if !slices.Contains(c.names, name) && !slices.Contains(c.config.Names, name) {
			parsed, err := address.Read(name, address.Defaults{})
			if err != nil {
				return 0, fmt.Errorf("redlock: master %d of %d: %w", i+1, len(addrs), err)
			}
			name = parsed.Addr
		}
		is := func(listed string) bool { return listed == name }
		found := quorum.Where(c.names, is) | quorum.Where(c.config.Names, is)
		switch {
		case found == 0:
			return 0, fmt.Errorf("redlock: %s is not one of the client's masters, which must include the old ones and the new", name)
		case masters&found != 0:
			return 0, fmt.Errorf("redlock: master %s is listed twice", name)
		}
		masters |= found
	}
	if masters == 0 {
		return 0, errors.New("redlock: no masters: give at least one")
	}
	return masters, nil
}
