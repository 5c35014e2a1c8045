package redlocktest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/redlock"
)

// Group is a set of running masters, all of which vote from the start.
// It is safe for concurrent use.
//
// Nothing here returns an error. A failure to start or control a master fails
// the test given to [New], or panics if the Group came from [Start].
type Group struct {
	Client  *redlock.Client
	Masters []*Master
	Addrs   []string // of Masters, for code that dials by itself
	// Embedded says that no server was found, and the masters are imitations.
	Embedded bool

	servers  *testbed.Group
	opts     []redlock.Option
	fail     func(error)
	stateKey string // of Client

	mu      sync.Mutex
	clients []*redlock.Client
	closed  bool
}

// newServers spares a client the wait of a founding, which is for holders whose masters have lost their data.
var newServers = engine.Option[redlock.Option](func(c *engine.Config) { c.NewServers = true })

// New starts n masters and a client with opts, and closes them when t ends.
func New(t testing.TB, n int, opts ...redlock.Option) *Group {
	t.Helper()
	g := start(n, opts, func(err error) { t.Fatal(err) })
	t.Cleanup(g.Close)
	return g
}

// Start is New for code that has no test. The caller must call Close.
func Start(n int, opts ...redlock.Option) *Group {
	return start(n, opts, func(err error) { panic(err) })
}

func start(n int, opts []redlock.Option, fail func(error)) *Group {
	ctx, cancel := context.WithTimeout(context.Background(), testbed.StartTimeout)
	defer cancel()
	backend := testbed.Local()
	g := &Group{Embedded: backend == testbed.Embedded, opts: slices.Clone(opts), fail: fail}
	var err error
	g.servers, err = testbed.Start(ctx, backend, n, testbed.Config{})
	g.check("start the masters", err)
	g.Addrs = g.servers.Addrs()
	for _, server := range g.servers.Masters {
		g.Masters = append(g.Masters, &Master{group: g, server: server})
	}
	// Without Repair, a master that a test breaks at once might never have joined.
	if g.Client, err = g.dial([]redlock.Option{newServers}); err == nil {
		err = g.Client.Repair(ctx)
	}
	if err == nil {
		err = g.noteStays(ctx)
	}
	if err != nil {
		g.check("start the client", errors.Join(err, g.close()))
	}
	return g
}

// NewClient returns another client, which competes for locks as one in another
// process would. It has the group's options and then opts, and is closed with
// the group.
//
// The first lock under another prefix does not wait the three seconds that it
// would in production, unless a master was restarted or flushed before this call.
func (g *Group) NewClient(opts ...redlock.Option) *redlock.Client {
	if !slices.ContainsFunc(g.Masters, (*Master).hasLostData) {
		opts = append([]redlock.Option{newServers}, opts...)
	}
	client, err := g.dial(opts)
	g.check("make a client", err)
	return client
}

// noteStays reads what hasLostData compares with.
func (g *Group) noteStays(ctx context.Context) error {
	return (*engine.Client)(g.Client).Each(func(group *engine.Group) (err error) {
		g.stateKey = script.NewLayout(group.Prefix()).State
		for _, m := range g.Masters {
			if m.stay, err = m.readStay(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

func (g *Group) dial(opts []redlock.Option) (*redlock.Client, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, errors.New("the group is closed")
	}
	client, err := redlock.Dial(context.Background(), g.servers.Addrs(), slices.Concat(g.opts, opts)...)
	if err != nil {
		return nil, err
	}
	g.clients = append(g.clients, client)
	return client, nil
}

// Close closes the clients, stops the masters and removes their files.
// A second call does nothing.
func (g *Group) Close() { g.check("close", g.close()) }

func (g *Group) close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil
	}
	g.closed = true
	var errs []error
	for _, server := range g.servers.Masters {
		errs = append(errs, server.Resume()) // or each client would wait for a frozen one
	}
	for _, client := range g.clients {
		errs = append(errs, client.Close())
	}
	return errors.Join(append(errs, g.servers.Close())...)
}

func (g *Group) check(action string, err error) {
	if err != nil {
		g.fail(fmt.Errorf("redlocktest: %s: %w", action, err))
	}
}
