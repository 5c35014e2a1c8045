package redlock

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/address"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/event"
	"github.com/redfence/redfence/internal/master"
)

// MaxNameLength is the longest name of a lock, in bytes.
const MaxNameLength = 1024

// Client takes locks on one group of masters. It is safe for concurrent use,
// and fastest when a process shares one.
type Client struct {
	group   *engine.Group
	prefix  string
	events  *event.Bus
	owned   []redis.UniversalClient // made by Dial
	dialled []string                // their addresses
	closing sync.Once
}

// New returns a client for independent masters, each given as a go-redis
// client. The caller keeps those clients, and closes them after Close. New
// sends nothing, so the masters need not be up. From its first lock on, the
// client asks each idle master about once a second whether it has restarted.
func New(masters []redis.UniversalClient, opts ...Option) (*Client, error) {
	s := settings{prefix: "lock:", membership: true}
	for _, apply := range opts {
		if apply == nil {
			return nil, errors.New("redlock: an option is nil")
		}
		apply(&s)
	}
	if s.existing && !s.membership {
		return nil, errors.New("redlock: WithExistingGroup needs the membership that WithoutMembership turns off")
	}
	if err := checkKeyPart("prefix", s.prefix); err != nil {
		return nil, err
	}
	c := &Client{prefix: s.prefix, events: newBus(s.observers)}
	var err error
	c.group, err = engine.Open(masters, engine.Config{Prefix: s.prefix, Membership: s.membership, Existing: s.existing, Events: c.events})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Dial connects to independent masters, each given as host:port or as a URL:
// redis://, rediss://, valkey://, valkeys://, unix://,
// redis+sentinel://s1?master_name=main&addr=s2:26379 or
// redis+cluster://n1?addr=n2:6379. A master may be down: it is used once it
// answers. ctx bounds only the first contact, which takes at most a second.
func Dial(ctx context.Context, addrs []string, opts ...Option) (*Client, error) {
	var clients []redis.UniversalClient
	var names []string
	for i, addr := range addrs {
		name, client, err := address.Open(addr)
		if err != nil {
			_ = closeAll(clients) // none has connected
			return nil, fmt.Errorf("redlock: master %d of %d: %w", i+1, len(addrs), err)
		}
		clients, names = append(clients, client), append(names, name)
	}
	c, err := New(clients, opts...)
	if err != nil {
		return nil, errors.Join(err, closeAll(clients))
	}
	c.owned, c.dialled = clients, names
	if err := c.group.Greet(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close ends all waits with ErrClosed, ends the context of every lock that is
// still held, and releases those locks. It sends what is queued and finishes a
// repair whose wait is over, which takes a few seconds at most. A second call
// does nothing.
func (c *Client) Close() error {
	var err error
	c.closing.Do(func() {
		c.group.Close()
		err = closeAll(c.owned)
		c.group.Wait()
		c.events.Flush(time.Second)
	})
	return err
}

func closeAll(clients []redis.UniversalClient) error {
	var errs []error
	for _, client := range clients {
		errs = append(errs, client.Close())
	}
	return errors.Join(errs...)
}

func checkName(name string) error {
	if name == "" {
		return errors.New("redlock: the name is empty")
	}
	return checkKeyPart("name", name)
}

func checkKeyPart(what, text string) error {
	switch {
	case len(text) > MaxNameLength:
		return fmt.Errorf("redlock: the %s is too long: it has %d bytes, and the limit is %d", what, len(text), MaxNameLength)
	case strings.Contains(text, master.Reserved):
		return fmt.Errorf("redlock: the %s %q contains %q, which is reserved", what, text, master.Reserved)
	default:
		return nil
	}
}
