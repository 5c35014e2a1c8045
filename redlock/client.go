package redlock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/address"
	"github.com/redfence/redfence/internal/master"
)

// MaxNameLength is the longest name of a lock, in bytes.
const MaxNameLength = 1024

// Client takes locks on one group of masters. It is safe for concurrent use,
// and fastest when a process shares one.
type Client struct {
	n         int
	id        string
	origin    string
	layout    master.Layout
	masters   *master.Group
	owned     []redis.UniversalClient // made by Dial
	observers []func(context.Context, Event)

	watchdog *watchdog
	repairer *repairer
	lines    lines
	bells    sync.Pool

	sequence atomic.Uint64
	greeted  atomic.Bool  // every master has had its chance to show who it is
	calls    sync.RWMutex // read-held by calls that may have something to clean up
	closed   chan struct{}
	closing  sync.Once
}

// New returns a client for independent masters, each given as a go-redis
// client. The caller keeps those clients, and closes them after Close. New
// sends nothing, so the masters need not be up.
func New(masters []redis.UniversalClient, opts ...Option) (*Client, error) {
	s := settings{prefix: "lock:", membership: true}
	for _, apply := range opts {
		if apply == nil {
			return nil, errors.New("redlock: an option is nil")
		}
		apply(&s)
	}
	if err := checkKeyPart("prefix", s.prefix); err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // only a label for people
	c := &Client{
		n: len(masters), id: rand.Text()[:master.ClientIDLength], origin: master.Origin(os.Getpid(), host),
		layout: master.NewLayout(s.prefix), observers: s.observers, closed: make(chan struct{}),
	}
	c.lines.client, c.bells.New = c, newBell
	c.watchdog, c.repairer = newWatchdog(c), newRepairer(c)
	var err error
	c.masters, err = master.Open(masters, master.Config{
		Layout: c.layout, ClientID: c.id, Membership: s.membership, OnHealth: c.observeHealth, OnOutsider: c.repairer.notice,
	})
	if err != nil {
		return nil, fmt.Errorf("redlock: %w", err)
	}
	c.watchdog.start()
	go c.repairer.run()
	return c, nil
}

// Dial connects to independent masters, each given as host:port or as a URL:
// redis://, rediss://, valkey://, valkeys://, unix://,
// redis+sentinel://s1?master_name=main&addr=s2:26379 or
// redis+cluster://n1?addr=n2:6379. A master may be down: it is used once it
// answers. ctx bounds only the first contact, which takes at most a second.
func Dial(ctx context.Context, addrs []string, opts ...Option) (*Client, error) {
	var clients []redis.UniversalClient
	for i, addr := range addrs {
		_, client, err := address.Open(addr)
		if err != nil {
			_ = closeAll(clients) // none has connected
			return nil, fmt.Errorf("redlock: master %d of %d: %w", i+1, len(addrs), err)
		}
		clients = append(clients, client)
	}
	c, err := New(clients, opts...)
	if err != nil {
		return nil, errors.Join(err, closeAll(clients))
	}
	c.owned = clients
	answered := c.masters.Greet(ctx)
	c.greeted.Store(true)
	if err = c.twins(); err == nil && !answered {
		err = ctx.Err()
	}
	if err != nil {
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
		close(c.closed)
		c.calls.Lock() // and never unlocked, so that no new call starts
		c.lines.stopListening()
		c.watchdog.stop()
		c.repairer.stop()
		c.masters.Close(func() { err = closeAll(c.owned) })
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

// enter starts a call that Close must wait for. The caller ends it with leave.
func (c *Client) enter(ctx context.Context) error {
	if ctx.Err() != nil {
		return interrupted(ctx, nil)
	}
	if !c.calls.TryRLock() {
		return ErrClosed
	}
	return nil
}

func (c *Client) leave() { c.calls.RUnlock() }

func (c *Client) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

// sleep returns early, with an error, when ctx ends or the client is closed.
func (c *Client) sleep(ctx context.Context, d time.Duration, reason error) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return interrupted(ctx, reason)
	case <-c.closed:
		return ErrClosed
	}
}

// newID returns an id that no client has used. It starts with stem, which is
// the client's own random id or a waiter's.
func (c *Client) newID(stem string) string {
	var digits [16]byte
	return stem + "." + string(strconv.AppendUint(digits[:0], c.sequence.Add(1), 36))
}

func (c *Client) twins() error {
	if err := c.masters.Twins(); err != nil {
		return fmt.Errorf("redlock: %w", err)
	}
	return nil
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
