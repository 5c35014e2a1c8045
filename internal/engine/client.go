package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/lockopt"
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
	Events     *event.Bus
	Publish    func(round.Outage) error // makes the API's error
	// Dialled is the address of each master, if the client owns their go-redis clients.
	Dialled []string
}

// Client is the groups that names are spread over: one, or several on a Redis
// Cluster. Each is opened by its first use.
type Client struct {
	config   Config
	masters  []redis.UniversalClient
	names    []string
	prefixes []string
	groups   []atomic.Pointer[Group]
	scans    *master.Scans // nil if there is one group
	closing  sync.Once

	mu    sync.Mutex
	final bool // no more groups are opened
}

// New checks the list of masters. It sends nothing.
func New(masters []redis.UniversalClient, config Config) (*Client, error) {
	names, err := master.NameAll(masters)
	if err != nil {
		return nil, fmt.Errorf("redlock: %w", err)
	}
	prefixes, err := master.Prefixes(masters, config.Prefix, config.Shards)
	if err != nil {
		return nil, fmt.Errorf("redlock: %w", err)
	}
	c := &Client{config: config, masters: slices.Clone(masters), names: names, prefixes: prefixes, groups: make([]atomic.Pointer[Group], len(prefixes))}
	if len(prefixes) == 1 {
		c.groups[0].Store(c.open(prefixes[0]))
	} else {
		c.scans = master.NewScans(config.Prefix)
	}
	return c, nil
}

// Group checks name, and returns the group that has it.
func (c *Client) Group(name string) (*Group, error) {
	if err := lockopt.CheckName(name); err != nil {
		return nil, err
	}
	if len(c.groups) == 1 {
		return c.group(0)
	}
	return c.group(master.ShardOf(name, len(c.groups)))
}

func (c *Client) group(i int) (*Group, error) {
	if g := c.groups[i].Load(); g != nil {
		return g, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.final {
		return nil, round.ErrClosed
	}
	if c.groups[i].Load() == nil {
		c.groups[i].Store(c.open(c.prefixes[i]))
	}
	return c.groups[i].Load(), nil
}

// Greet connects to the masters.
func (c *Client) Greet(ctx context.Context) error {
	g, err := c.group(0)
	if err != nil {
		return err
	}
	return g.Greet(ctx)
}

// Gather asks all groups at once. It returns their answers in order, and the first one's error.
func Gather[T any](c *Client, ask func(*Group) ([]T, error)) ([]T, error) {
	answers, errs := make([][]T, len(c.groups)), make([]error, len(c.groups))
	var calls sync.WaitGroup
	for i := range c.groups {
		calls.Go(func() {
			var g *Group
			if g, errs[i] = c.group(i); g != nil {
				answers[i], errs[i] = ask(g)
			}
		})
	}
	calls.Wait()
	return slices.Concat(answers...), cmp.Or(errs...)
}

// Each is Gather for a call with no answer.
func (c *Client) Each(call func(*Group) error) error {
	_, err := Gather(c, func(g *Group) ([]struct{}, error) { return nil, call(g) })
	return err
}

// finish opens no more groups, and calls end for those that are open, all at once.
func (c *Client) finish(end func(*Group)) {
	c.mu.Lock()
	c.final = true
	c.mu.Unlock()
	_ = c.Each(func(g *Group) error { // the error is for those that are not open
		end(g)
		return nil
	})
}

// Shutdown refuses new locks, waits for the held ones until ctx ends, and closes.
func (c *Client) Shutdown(ctx context.Context) error {
	var cut atomic.Bool
	c.finish(func(g *Group) {
		released := make(chan struct{})
		go func() {
			defer close(released)
			g.refuse()
			g.leases.Wait() // which Close ends
		}()
		select {
		case <-released:
		case <-ctx.Done():
			cut.CompareAndSwap(false, g.leases.Any())
		}
	})
	if cut.Load() {
		return errors.Join(fmt.Errorf("redlock: locks were still held, and are lost: %w", ctx.Err()), c.Close())
	}
	return c.Close()
}

// Close gives up every lock. A second call does nothing.
func (c *Client) Close() (err error) {
	c.closing.Do(func() {
		c.finish((*Group).close)
		for i := range c.config.Dialled {
			err = errors.Join(err, c.masters[i].Close())
		}
		c.finish(func(g *Group) { g.masters.Wait() })
		c.config.Events.Flush(time.Second)
	})
	return err
}
