package master

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Channels is one subscription on each master, to a set of channels that changes.
type Channels struct {
	group *Links
	hear  func(channel string)
	// changed has a signal for each master.
	changed []chan struct{}

	mu     sync.Mutex
	wanted map[string]struct{}
	// pending has, for each master, the channels in which its subscription may differ from wanted.
	pending []map[string]struct{}
}

// ListenToMany subscribes to first, and to the channels that are added, until ctx
// ends. It calls hear for each message, and when a channel's subscription begins,
// since earlier messages are lost. hear must not block.
func (g *Links) ListenToMany(ctx context.Context, first string, hear func(channel string)) *Channels {
	c := &Channels{group: g, hear: hear, wanted: map[string]struct{}{first: {}}}
	for range g.lanes {
		c.changed = append(c.changed, make(chan struct{}, 1))
		c.pending = append(c.pending, map[string]struct{}{})
	}
	g.keepSubscribed(ctx, func(master int) (bool, error) { return c.listen(ctx, master) })
	return c
}

// Add subscribes to channel. It does not wait for the masters.
func (c *Channels) Add(channel string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted[channel] = struct{}{}
	for master := range c.pending {
		c.note(master, channel)
	}
}

// Remove unsubscribes from channel. It does not wait for the masters, so channel may still be heard.
func (c *Channels) Remove(channel string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.wanted, channel)
	for master := range c.pending {
		c.note(master, channel)
	}
}

// note has master's subscription brought up to date for channel. The caller holds mu.
func (c *Channels) note(master int, channel string) {
	c.pending[master][channel] = struct{}{}
	select {
	case c.changed[master] <- struct{}{}:
	default:
	}
}

// takeAll returns the channels for a new subscription on master.
func (c *Channels) takeAll(master int) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.pending[master])
	return slices.Sorted(maps.Keys(c.wanted))
}

// takeChanges returns the channels that were added or removed since master last took any.
func (c *Channels) takeChanges(master int) (added, removed []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, channel := range slices.Sorted(maps.Keys(c.pending[master])) {
		if _, wanted := c.wanted[channel]; wanted {
			added = append(added, channel)
		} else {
			removed = append(removed, channel)
		}
	}
	clear(c.pending[master])
	return added, removed
}

// listen runs one subscription until it fails or ctx ends.
func (c *Channels) listen(ctx context.Context, master int) (subscribed bool, err error) {
	channels := c.takeAll(master)
	if len(channels) == 0 {
		return false, nil
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	subscription := c.group.servers[master].given.client.Subscribe(ctx, channels...)
	c.group.start(func() {
		defer end()
		c.update(ctx, master, subscription)
	})
	return c.group.receive(ctx, master, subscription, func(message any) {
		switch message := message.(type) {
		case *redis.Subscription:
			if message.Kind == "subscribe" {
				c.hear(message.Channel)
			}
		case *redis.Message:
			c.hear(message.Channel)
		}
	})
}

// update keeps a subscription to the wanted channels until it fails or ctx ends.
func (c *Channels) update(ctx context.Context, master int, subscription *redis.PubSub) {
	for {
		added, removed := c.takeChanges(master)
		if len(added) > 0 && subscription.Subscribe(ctx, added...) != nil {
			return
		}
		if len(removed) > 0 && subscription.Unsubscribe(ctx, removed...) != nil {
			return
		}
		select {
		case <-c.changed[master]:
		case <-ctx.Done():
			return
		}
	}
}
