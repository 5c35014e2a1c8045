package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/round"
)

// Config describes a client.
type Config struct {
	Prefix string
	// Shards is the number of groups on a Redis Cluster. The stored format has
	// master.ShardCount, and the history search lets two stand for them.
	Shards     int
	Membership bool
	Existing   bool
	// RecoveryWait, unless it is 0, replaces quorum.DefaultRecoveryWait.
	RecoveryWait time.Duration
	// Names has the masters' names for people, if their go-redis clients may not show them.
	Names []string
	// NewServers says that the caller has just started the masters, so that a founding need not wait for earlier holders.
	NewServers bool
	// Observers are told of every event, and OfLocks says that any of them wants those of single locks.
	Observers []func(context.Context, event.Event)
	OfLocks   bool
	// OnClient is told of the client once it is made.
	OnClient []func(*Client)
	Publish  func(round.Outage) error // makes the API's error
	// OwnsMasters says that Close closes the go-redis clients.
	OwnsMasters bool
}

// Option makes a redlock.Option for the module's own packages, which can set more than users can.
// It is generic because the type that such an option works on is private to package redlock.
func Option[O ~func(Settings), Settings interface{ Engine() *Config }](set func(*Config)) O {
	return func(settings Settings) { set(settings.Engine()) }
}

// Client is the groups that names are spread over.
type Client struct {
	config   Config
	events   *event.Bus
	masters  []redis.UniversalClient
	names    []string
	layout   atomic.Pointer[layout]
	closing  sync.Once
	activity *lease.Activity
	// leaving counts the groups that are still closing after the client has gone over to the other layout.
	leaving sync.WaitGroup

	mu sync.Mutex
	// fallback is the other layout, while the client could still go over to it.
	fallback *layout
	// refusing says that Shutdown has begun.
	refusing bool
	// final says that no more groups are opened.
	final bool
}

// New checks the list of masters. It sends nothing.
func New(masters []redis.UniversalClient, config Config) (*Client, error) {
	names, err := master.NameAll(masters)
	if err != nil {
		return nil, fmt.Errorf("redlock: %w", err)
	}
	usual, other, err := master.Layouts(masters, config.Prefix, config.Shards)
	if err != nil {
		return nil, fmt.Errorf("redlock: %w", err)
	}
	c := &Client{config: config, masters: slices.Clone(masters), names: names, activity: lease.NewActivity()}
	c.events = event.NewBus(func(ctx context.Context, e event.Event) {
		for _, observe := range config.Observers {
			observe(ctx, e)
		}
	}, config.OfLocks)
	c.layout.Store(newLayout(usual, other))
	if other != nil && master.CanHoldOneGroup(masters) {
		c.fallback = newLayout(other, usual)
	}
	for _, tell := range config.OnClient {
		tell(c)
	}
	return c, nil
}

// Greet connects to the masters.
func (c *Client) Greet(ctx context.Context) error {
	_, err := In(c, "any name", func(g *Group) (struct{}, error) { return struct{}{}, g.Greet(ctx) })
	if errors.Is(err, master.ErrLayout) {
		return nil // each call will say so, and Status can show it
	}
	return err
}

// Load is what a client's callers are doing now.
type Load struct {
	OldestHold time.Duration
	// Waiters counts the calls that are in line for a lock, or wait for a quorum.
	Waiters int
}

// Load asks no master.
func (c *Client) Load() (load Load) {
	for _, g := range c.layout.Load().open() {
		load.OldestHold = max(load.OldestHold, g.leases.OldestHold())
		load.Waiters += g.queue.Waiters()
	}
	return load
}

// finish opens no more groups, and calls end for those that are open, all at once.
func (c *Client) finish(end func(*Group)) {
	c.mu.Lock()
	c.final = true
	c.mu.Unlock()
	var calls sync.WaitGroup
	for _, g := range c.layout.Load().open() {
		calls.Go(func() { end(g) })
	}
	calls.Wait()
	c.leaving.Wait()
}

// Shutdown refuses new work, waits for the held locks until ctx ends, and closes.
func (c *Client) Shutdown(ctx context.Context) error {
	c.mu.Lock()
	c.refusing = true
	for _, g := range c.layout.Load().open() {
		g.refuse()
	}
	c.mu.Unlock()
	if !c.activity.AwaitIdle(ctx) && slices.ContainsFunc(c.layout.Load().open(), func(g *Group) bool { return g.leases.Any() }) {
		return errors.Join(fmt.Errorf("redlock: locks were still held, and are lost: %w", ctx.Err()), c.Close())
	}
	return c.Close()
}

// Close gives up every lock. A second call does nothing.
func (c *Client) Close() (err error) {
	c.closing.Do(func() {
		c.finish((*Group).close)
		for _, client := range c.masters {
			if c.config.OwnsMasters {
				err = errors.Join(err, client.Close())
			}
		}
		c.finish(func(g *Group) { g.masters.Wait() })
		c.events.Flush(time.Second)
	})
	return err
}
