package history

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/redlock"
)

// settings is how a process is configured.
type settings struct {
	list   set
	layout layout
	// aliased says that it knows the servers by other names, and lists them in reverse.
	aliased bool
}

func (s settings) String() string {
	text := "lists " + s.list.String()
	if s.layout == sharded {
		text += " as Clusters"
	}
	if s.aliased {
		text += " under other names"
	}
	return text
}

// client is a process with one redlock.Client.
type client struct {
	*redlock.Client
	settings
	world *world
	pools []redis.UniversalClient
	// reach is the servers that its packets get to. The world's mutex guards it.
	reach set
	// The names of the servers in misled lead to misledTo. The world's mutex guards these too.
	misled   set
	misledTo int
}

func (w *world) newClient(s settings) *client {
	c := &client{settings: s, world: w, reach: everyServer}
	for server := range s.list.each() {
		c.pools = append(c.pools, c.connect(server))
	}
	if s.aliased {
		slices.Reverse(c.pools)
	}
	config := engine.Config{Prefix: prefix, Shards: maxGroups, Membership: true, Publish: func(o round.Outage) error { return o }}
	if w.start.shortWait {
		config.RecoveryWait = shortWait
	}
	c.Client = (*redlock.Client)(must(engine.New(c.pools, config)))
	return c
}

func (c *client) address(server int) string {
	address := only(c.world.addresses[server]).String() + ".invalid:6379"
	if c.aliased {
		return "alias-" + address
	}
	return address
}

func (c *client) connect(server int) redis.UniversalClient {
	// A full pool waits on a timer that all bubbles share, which is fatal.
	const poolSize, bufferSize = 32, 512
	address, quiet := c.address(server), &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	dial := func(context.Context, string, string) (net.Conn, error) { return c.dial(server) }
	if c.layout == oneGroup {
		return redis.NewClient(&redis.Options{
			Addr: address, Dialer: dial, DialerRetries: 1, DisableIdentity: true, MaintNotificationsConfig: quiet,
			PoolSize: poolSize, ReadBufferSize: bufferSize, WriteBufferSize: bufferSize,
		})
	}
	return redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{address}, Dialer: dial, DialerRetries: 1, DisableIdentity: true, MaintNotificationsConfig: quiet,
		PoolSize: poolSize, ReadBufferSize: bufferSize, WriteBufferSize: bufferSize, MaxRedirects: -1,
		ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
			return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: address}}}}, nil
		},
	})
}

func (c *client) reachOnly(servers set) {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	c.reach = servers
}

// vanish ends the process with no word to the servers, so its locks stay until they expire.
func (c *client) vanish() {
	c.reachOnly(0)
	for _, pool := range c.pools {
		check(pool.Close())
	}
	c.world.closing.Go(func() { check(c.Close()) })
}

// within runs one of an operator's commands, with a time limit.
func within(limit time.Duration, command func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return command(ctx)
}
