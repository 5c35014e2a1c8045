package master

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// spareChannels is by how many a subscription's unwanted channels may outnumber the wanted ones.
const spareChannels = 64

// Channels is one subscription on each master, to a set of channels that changes.
//
// The documented ACL does not allow UNSUBSCRIBE. So a channel that is removed stays
// subscribed, and a subscription that has gathered too many of them begins anew.
type Channels struct {
	group *Links
	hear  func(channel string)
	// changed has a signal for each master.
	changed []chan struct{}

	mu     sync.Mutex
	wanted map[string]struct{}
	// added has, for each master, the wanted channels that its subscription may lack.
	added []map[string]struct{}
}

// ListenToMany subscribes to first, and to the channels that are added, until ctx
// ends. It calls hear for each message, and when a channel's subscription begins,
// since earlier messages are lost. hear must not block.
func (g *Links) ListenToMany(ctx context.Context, first string, hear func(channel string)) *Channels {
	c := &Channels{group: g, hear: hear, wanted: map[string]struct{}{first: {}}}
	for range g.lanes {
		c.changed, c.added = append(c.changed, make(chan struct{}, 1)), append(c.added, map[string]struct{}{})
	}
	g.keepSubscribed(ctx, func(master int) (bool, error) { return c.listen(ctx, master) })
	return c
}

// Add subscribes to channel. It does not wait for the masters.
func (c *Channels) Add(channel string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted[channel] = struct{}{}
	for master, added := range c.added {
		added[channel] = struct{}{}
		select {
		case c.changed[master] <- struct{}{}:
		default:
		}
	}
}

// Remove says that channel is no longer wanted. It may still be heard.
func (c *Channels) Remove(channel string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.wanted, channel)
	for _, added := range c.added {
		delete(added, channel)
	}
}

// takeAll returns the channels for a new subscription on master.
func (c *Channels) takeAll(master int) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.added[master])
	return slices.Sorted(maps.Keys(c.wanted))
}

// takeAdded returns the channels that were added since master last took any, and how many are wanted in all.
func (c *Channels) takeAdded(master int) (added []string, wanted int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	added = slices.Sorted(maps.Keys(c.added[master]))
	clear(c.added[master])
	return added, len(c.wanted)
}

// listen runs one subscription until it fails or is due to begin anew.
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
		c.extend(ctx, master, subscription, len(channels))
	})
	count := 0
	return c.group.receive(ctx, master, subscription, channels[0], func(message any) {
		switch message := message.(type) {
		case *redis.Subscription:
			// A channel that is only subscribed to again leaves the count as it was, and has missed nothing.
			if message.Count != count {
				count = message.Count
				c.hear(message.Channel)
			}
		case *redis.Message:
			c.hear(message.Channel)
		}
	})
}

// extend gives a subscription that has count channels those that are added. It returns when the subscription is to end.
func (c *Channels) extend(ctx context.Context, master int, subscription *redis.PubSub, count int) {
	for {
		added, wanted := c.takeAdded(master)
		count += len(added)
		if count > 2*wanted+spareChannels {
			return
		}
		if len(added) > 0 && subscription.Subscribe(ctx, added...) != nil {
			return
		}
		select {
		case <-c.changed[master]:
		case <-ctx.Done():
			return
		}
	}
}
