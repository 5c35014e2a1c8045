// Package master is the client's side of Redis: the keys, the Lua, and one
// batching lane to each master. It decides nothing; package quorum does.
package master

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/quorum"
)

// While closing, a lane gets closeLimit in all, and stallLimit for one call.
const (
	closeLimit = 3 * time.Second
	stallLimit = 500 * time.Millisecond
)

// Config describes a group. The callbacks must not block.
type Config struct {
	Layout     Layout
	ClientID   string
	Membership bool
	// OnHealth is told when a master starts to vote (nil), catch up or fail.
	OnHealth func(master string, cause error)
	// OnOutsider is told of every answer from a non-member.
	OnOutsider func()
}

// Group is the lanes to a list of masters.
type Group struct {
	layout      Layout
	clientID    string
	checkedSize int // the number of masters, or 0 with no membership check
	lanes       []*lane
	health      health

	closing chan struct{}
	ctx     context.Context // ends when the lanes have had their time to drain
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// Open checks the list of masters and starts their lanes. It sends nothing.
func Open(clients []redis.UniversalClient, config Config) (*Group, error) {
	names, err := nameAll(clients, config.Layout)
	if err != nil {
		return nil, err
	}
	n := len(clients)
	g := &Group{layout: config.Layout, clientID: config.ClientID, closing: make(chan struct{})}
	g.health = health{
		config: &config, names: names, allHeard: make(chan struct{}), runs: make([]string, n), causes: make([]error, n),
	}
	if config.Membership {
		g.checkedSize = n
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	for i, client := range clients {
		l := newLane(g, i, client)
		g.lanes = append(g.lanes, l)
		g.workers.Go(func() { l.run(g.ctx) })
	}
	return g, nil
}

func nameAll(clients []redis.UniversalClient, layout Layout) ([]string, error) {
	if len(clients) == 0 {
		return nil, errors.New("no masters: give at least one")
	}
	if len(clients) > quorum.MaxMasters {
		return nil, fmt.Errorf("%d masters: the limit is %d", len(clients), quorum.MaxMasters)
	}
	names := make([]string, len(clients))
	for i, client := range clients {
		value := reflect.ValueOf(client)
		if client == nil || value.Kind() == reflect.Pointer && value.IsNil() {
			return nil, fmt.Errorf("master %d is nil", i+1)
		}
		name, sharded := describe(client)
		if name == "" {
			name = fmt.Sprintf("master %d", i+1)
		}
		if sharded && !layout.hasHashTag() {
			return nil, fmt.Errorf(`%s is a Cluster or Ring client, so the prefix needs a hash tag: use WithPrefix("{lock}:")`, name)
		}
		if slices.Contains(names[:i], name) || value.Comparable() && slices.Contains(clients[:i], client) {
			return nil, fmt.Errorf("master %s is listed twice: a duplicate is not an independent master", name)
		}
		names[i] = name
	}
	return names, nil
}

// describe returns a master's address, if its client shows one.
func describe(client redis.UniversalClient) (name string, sharded bool) {
	switch client := client.(type) {
	case *redis.Client:
		const sentinelPlaceholder = "FailoverClient"
		if addr := client.Options().Addr; addr != sentinelPlaceholder {
			return addr, false
		}
	case *redis.ClusterClient:
		return strings.Join(client.Options().Addrs, "+"), true
	case *redis.Ring:
		return "", true
	}
	return "", false
}

// Len is the number of masters.
func (g *Group) Len() int { return len(g.lanes) }

// Name is a master's address, without credentials.
func (g *Group) Name(master int) string { return g.health.names[master] }

// Cause is why a master did not vote when last heard of, or nil.
func (g *Group) Cause(master int) error { return g.health.cause(master) }

// Stalled reports whether each of masters has failed, or has been working on
// one call for longer than limit.
func (g *Group) Stalled(masters quorum.Set, limit time.Duration) bool {
	for i := range masters.Each() {
		if g.Cause(i) == nil && g.lanes[i].callAge() <= limit {
			return false
		}
	}
	return true
}

// AllHeard is closed once every master has answered or failed.
func (g *Group) AllHeard() <-chan struct{} { return g.health.allHeard }

// Twins is an error if two masters last answered as the same server.
func (g *Group) Twins() error {
	if err := g.health.twins.Load(); err != nil {
		return *err
	}
	return nil
}

// Send queues requests for every master. It never blocks.
func (g *Group) Send(requests ...*Request) { g.SendTo(quorum.All(len(g.lanes)), requests...) }

// SendTo queues requests for some masters. A reply may be delivered before it returns.
func (g *Group) SendTo(masters quorum.Set, requests ...*Request) {
	for _, r := range requests {
		// Set before any lane looks, so that each has either sent the claim or never will.
		if r.Op.endsClaim() {
			r.Claim.ended.Store(true)
		}
	}
	for master := range masters.Each() {
		g.lanes[master].push(requests)
	}
}

// Close sends what is queued, within a bound, and stops the lanes. It then
// calls disconnect, which may close the clients to end reads that hang.
func (g *Group) Close(disconnect func()) {
	for _, l := range g.lanes {
		l.close()
	}
	close(g.closing)
	deadline := time.Now().Add(closeLimit)
	for _, l := range g.lanes {
		l.drain(deadline)
	}
	g.cancel()
	disconnect()

	// A read from a frozen master ends only with its client's timeout.
	stopped := make(chan struct{})
	go func() {
		g.workers.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(stallLimit / 5):
	}
}

func (l *lane) drain(deadline time.Time) {
	for {
		patience := min(stallLimit-l.callAge(), time.Until(deadline))
		if patience <= 0 {
			return
		}
		select {
		case <-l.done:
			return
		case <-time.After(patience):
		}
	}
}
