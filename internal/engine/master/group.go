// Package master is the client's side of Redis: the keys, the Lua, and one
// batching lane to each master. It decides nothing; package quorum does.
package master

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// closeLimit is how long the lanes get to send what is queued.
const closeLimit = 3 * time.Second

// Config describes a group. The callbacks must not block.
type Config struct {
	Layout Layout
	// OtherLayout has the state keys that the same prefix would have in the other key layout.
	OtherLayout []string
	ClientID    string
	Membership  bool
	Existing    bool // the group is never new
	// Scans is common to the groups of a client that has several, and else nil.
	Scans *Scans
	// OnHealth is told of a master's first health, and when it starts to vote, catch up or fail.
	OnHealth func(master string, health Health)
	// OnDamage is told of every answer to a lane from a master that may need a repair.
	OnDamage func()
}

// Group is the lanes to a list of masters.
type Group struct {
	config    Config
	layout    Layout
	listed    string // the length of the list, or "0" with no membership check
	voidField string
	lanes     []*lane
	view      *view
	watching  atomic.Bool

	longestLease, highestToken atomic.Int64

	ctx     context.Context // ends when the lanes have had their time to drain
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// Open takes the names that NameAll gave the clients. It sends nothing.
func Open(clients []redis.UniversalClient, names []string, config Config) *Group {
	g := &Group{config: config, layout: config.Layout, listed: "0", voidField: "void:" + config.ClientID}
	if config.Membership {
		g.listed = strconv.Itoa(len(clients))
	}
	g.view = newView(&g.config, names)
	g.ctx, g.cancel = context.WithCancel(context.Background())
	for i, client := range clients {
		g.lanes = append(g.lanes, newLane(g, i, newServer(client, &g.layout)))
	}
	return g
}

// Layout names the group's keys.
func (g *Group) Layout() *Layout { return &g.layout }

// Name is a master's address, without credentials.
func (g *Group) Name(master int) string { return g.view.names[master] }

// Electorate is the group as it stands now.
func (g *Group) Electorate() Electorate { return *g.view.electorate.Load() }

// Stands reports whether votes, cast since e, may be counted together: nothing
// that any reply has shown since then takes a vote from one of them.
func (g *Group) Stands(e Electorate, votes quorum.Set) bool { return g.view.stands(e, votes) }

// Paused reports whether a resize kept the group from renewing leases when it was last heard of.
func (g *Group) Paused() bool { return g.view.paused.Load() }

// Cause is why a master did not vote when last heard of, or nil.
func (g *Group) Cause(master int) error {
	g.view.mu.Lock()
	defer g.view.mu.Unlock()
	return g.view.told[master].Cause
}

// Memory is what the client has seen of the group.
func (g *Group) Memory() quorum.Memory {
	g.view.mu.Lock()
	memory := g.view.memory.Clone()
	g.view.mu.Unlock()
	memory.MaxTTL, memory.Peak = max(memory.MaxTTL, time.Duration(g.longestLease.Load())), g.highestToken.Load()
	return memory
}

// Remember makes a lease and its token part of the client's memory.
func (g *Group) Remember(ttl time.Duration, token int64) {
	// The masters keep it in whole milliseconds, and must be able to know as much as the client.
	raise(&g.longestLease, int64((ttl + time.Millisecond - 1).Truncate(time.Millisecond)))
	raise(&g.highestToken, token)
}

func raise(number *atomic.Int64, to int64) {
	for old := number.Load(); old < to && !number.CompareAndSwap(old, to); {
		old = number.Load()
	}
}

// Stalled reports whether each of masters has failed, or has kept its lane
// waiting for longer than limit.
func (g *Group) Stalled(masters quorum.Set, limit time.Duration) bool {
	for i := range masters.Each() {
		if g.Cause(i) == nil && g.lanes[i].callAge() <= limit {
			return false
		}
	}
	return true
}

// AllHeard is closed once every master has answered or failed.
func (g *Group) AllHeard() <-chan struct{} { return g.view.allHeard }

// Twins is an error if two masters last answered as the same server.
func (g *Group) Twins() error {
	if err := g.view.twins.Load(); err != nil {
		return *err
	}
	return nil
}

// Watch has each master asked how it stands about once a second, from now on.
func (g *Group) Watch() {
	if !g.watching.Load() && !g.watching.Swap(true) {
		for _, l := range g.lanes {
			l.watch()
		}
	}
}

// Send queues operations for every master. It never blocks.
func (g *Group) Send(ops ...Op) { g.SendTo(quorum.All(len(g.lanes)), ops...) }

// SendTo queues operations for some masters. A reply may be delivered before it returns.
func (g *Group) SendTo(masters quorum.Set, ops ...Op) {
	g.Watch()
	for _, op := range ops {
		// Set before any lane looks, so that each has either sent the claim or never will.
		if _, ends := op.(ending); ends {
			op.request().Claim.ended.Store(true)
		}
	}
	for master := range masters.Each() {
		g.lanes[master].push(ops)
	}
}

// Drain sends what is queued, within a bound, and stops the lanes.
func (g *Group) Drain() {
	var drains sync.WaitGroup
	deadline := time.Now().Add(closeLimit)
	for _, l := range g.lanes {
		drained := l.close()
		drains.Go(func() {
			for {
				// A master gets time for one call on a dead connection and one on a new one.
				patience := min(2*l.measured().stall()-l.callAge(), time.Until(deadline))
				if patience <= 0 {
					return
				}
				select {
				case <-drained:
					return
				case <-time.After(patience):
				}
			}
		})
	}
	drains.Wait()
	g.cancel()
	for _, l := range g.lanes {
		l.stop()
	}
}

// Wait follows Drain, and gives the goroutines a moment to end. A read from a
// frozen master ends only with its client's timeout, or when that is closed.
func (g *Group) Wait() {
	stopped := make(chan struct{})
	go func() {
		g.workers.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(minStall / 5):
	}
}

// start runs work on a goroutine that Wait waits for, unless the lane is closing.
func (l *lane) start(work func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closing {
		l.group.workers.Go(work)
	}
	return !l.closing
}
