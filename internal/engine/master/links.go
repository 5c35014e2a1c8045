// Package master is the client's side of Redis: a lane and the go-redis
// clients for each master, and what their replies have shown. It decides
// nothing: package quorum says who may vote, and package lane when to send what.
package master

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// closeLimit is how long the lanes get to send what is queued.
const closeLimit = 3 * time.Second

// Config describes a group. The callbacks must not block.
type Config struct {
	Layout script.Layout
	// OtherLayout has the state keys that the same prefix would have in the other key layout.
	OtherLayout []string
	ClientID    string
	Membership  bool
	Existing    bool // the group is never new
	NewServers  bool // it is known to be new, if its masters are blank
	// RecoveryWait, unless it is 0, replaces quorum.DefaultRecoveryWait.
	RecoveryWait time.Duration
	// Shown has the masters' names for people, where those differ from the names that NameAll gave.
	Shown []string
	// OnHealth is told of a master's first health, and when it starts to vote, catch up or fail.
	OnHealth func(master string, health Health)
	// OnDamage is told of every answer to a lane from a master that may need a repair.
	OnDamage func()
	// OnChange is told whenever a master's answer or failure differs from its last.
	OnChange func(Change)
}

// Links is the lanes and the connections to the masters of one group.
type Links struct {
	config  Config
	caller  *script.Caller
	servers []*server
	lanes   []*lane.Lane
	// overloaded is the set of the masters whose lanes are overloaded.
	overloaded atomic.Uint64
	view       *view
	watching   atomic.Bool

	longestLease, highestToken atomic.Int64

	ctx     context.Context // ends when the lanes have had their time to drain
	cancel  context.CancelFunc
	workers sync.WaitGroup
	gate    sync.Mutex // orders the start of a worker against closing
	closing bool
}

// Open takes the names that NameAll gave the clients. It sends nothing.
func Open(clients []redis.UniversalClient, names []string, config Config) *Links {
	g := &Links{config: config, caller: script.NewCaller(config.Layout, config.ClientID, config.Membership)}
	g.view = newView(&g.config, names)
	g.ctx, g.cancel = context.WithCancel(context.Background())
	for i, client := range clients {
		s := newServer(client, config.Layout.State)
		s.greet = func(r *route) {
			g.start(func() {
				defer s.tried()
				// The result is not needed, since the call itself tells the routes whether this one works.
				_, _ = s.runOn(g.ctx, r, script.Step{Name: "status"}.Encode(g.caller), time.Time{})
			})
		}
		g.servers, g.lanes = append(g.servers, s), append(g.lanes, lane.New(i, s.mostCalls(), transport{g, i}, &g.workers))
	}
	return g
}

// Layout names the group's keys.
func (g *Links) Layout() *script.Layout { return &g.caller.Layout }

// Name is a master's address, without credentials.
func (g *Links) Name(master int) string { return g.view.names[master] }

// Electorate is the group as it stands now.
func (g *Links) Electorate() Electorate { return *g.view.electorate.Load() }

// MayBeNew reports whether nothing has shown yet that the group has been founded.
func (g *Links) MayBeNew() bool {
	g.view.mu.Lock()
	defer g.view.mu.Unlock()
	return g.view.isNew()
}

// Stands reports whether votes, cast since e, may be counted together: nothing
// that any reply has shown since then takes a vote from one of them.
func (g *Links) Stands(e Electorate, votes quorum.Set) bool { return g.view.stands(e, votes) }

// Confirmed returns the latest time from which a majority has shown that it
// stands as it did at e, counted from the send of each call. It is zero if none has.
func (g *Links) Confirmed(e Electorate) time.Time { return g.view.confirmed(e) }

// Paused reports whether a resize kept the group from renewing leases when it was last heard of.
func (g *Links) Paused() bool { return g.view.paused.Load() }

// Cause is why a master did not vote when last heard of, or nil.
func (g *Links) Cause(master int) error {
	g.view.mu.Lock()
	defer g.view.mu.Unlock()
	return g.view.told[master].Cause
}

// Memory is what the client has seen of the group.
func (g *Links) Memory() quorum.Memory {
	g.view.mu.Lock()
	memory := g.view.memory.Clone()
	g.view.mu.Unlock()
	memory.MaxTTL, memory.Peak = max(memory.MaxTTL, time.Duration(g.longestLease.Load())), g.highestToken.Load()
	return memory
}

// Remember makes a lease and its token part of the client's memory.
func (g *Links) Remember(ttl time.Duration, token int64) {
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
// waiting for limit longer than is usual for it.
func (g *Links) Stalled(masters quorum.Set, limit time.Duration) bool {
	for i := range masters.Each() {
		if distance, waited := g.lanes[i].Pace(); g.Cause(i) == nil && waited <= limit+2*distance.Least {
			return false
		}
	}
	return true
}

// RoundTrip is the time that the farthest of masters takes to answer, of those that are not stalled.
func (g *Links) RoundTrip(masters quorum.Set) (longest time.Duration) {
	for i := range masters.Each() {
		if distance, waited := g.lanes[i].Pace(); g.Cause(i) == nil && waited <= 2*distance.Least {
			longest = max(longest, distance.Least)
		}
	}
	return longest
}

// stall is the time after which a call to master counts as slow.
func (g *Links) stall(master int) time.Duration {
	distance, _ := g.lanes[master].Pace()
	return distance.Stall()
}

// Shedding returns the masters that are too overloaded for an attempt that must
// finish by deadline, if no majority can be had without them.
func (g *Links) Shedding(deadline time.Time) (shedding quorum.Set) {
	for i := range quorum.Set(g.overloaded.Load()).Each() {
		if g.lanes[i].Sheds(deadline) {
			shedding |= quorum.Only(i)
		}
	}
	if shedding == 0 {
		return 0
	}
	electorate, out := g.Electorate(), shedding
	for i := range (electorate.All() &^ shedding).Each() {
		if _, waited := g.lanes[i].Pace(); g.Cause(i) != nil || waited > lane.MinStall {
			out |= quorum.Only(i)
		}
	}
	if !electorate.Hopeless(out) {
		return 0
	}
	return shedding
}

// AllHeard is closed once every master has answered or failed.
func (g *Links) AllHeard() <-chan struct{} { return g.view.allHeard }

// Twins is an error if two masters last answered as the same server.
func (g *Links) Twins() error {
	if err := g.view.twins.Load(); err != nil {
		return *err
	}
	return nil
}

// Watched reports whether Watch has been called, so that what the client knows of the masters is fresh.
func (g *Links) Watched() bool { return g.watching.Load() }

// Watch has each master asked how it stands about once a second, from now on.
func (g *Links) Watch() {
	if !g.watching.Load() && !g.watching.Swap(true) {
		for _, l := range g.lanes {
			l.Watch()
		}
	}
}

// Send queues operations for every master. It never blocks.
func (g *Links) Send(ops ...script.Op) { g.SendTo(quorum.All(len(g.lanes)), ops...) }

// SendTo queues operations for some masters. A reply may be delivered before it returns.
func (g *Links) SendTo(masters quorum.Set, ops ...script.Op) {
	g.Watch()
	for _, op := range ops {
		// The claim is ended before any lane looks, so that each lane has either sent the claim or never will.
		if _, ends := op.(script.Ending); ends {
			op.Base().Claim.Ended.Store(true)
		}
	}
	now := time.Now()
	for master := range masters.Each() {
		g.lanes[master].Push(now, ops)
	}
}

// Drain sends what is queued, within a bound, and stops the lanes.
func (g *Links) Drain() {
	g.gate.Lock()
	g.closing = true
	g.gate.Unlock()
	var drains sync.WaitGroup
	deadline := time.Now().Add(closeLimit)
	for _, l := range g.lanes {
		drained := l.Close()
		drains.Go(func() {
			for {
				// A master gets time for one call on a dead connection and one on a new one.
				distance, waited := l.Pace()
				patience := min(2*distance.Stall()-waited, time.Until(deadline))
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
	for i, l := range g.lanes {
		l.Stop()
		g.servers[i].close()
	}
}

// Wait follows Drain, and gives the goroutines a moment to end. A read from a
// frozen master ends only with its client's timeout, or when that is closed.
func (g *Links) Wait() {
	stopped := make(chan struct{})
	go func() {
		g.workers.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(lane.MinStall / 5):
	}
}

// start runs work on a goroutine that Wait waits for, unless the group is closing.
func (g *Links) start(work func()) bool {
	g.gate.Lock()
	defer g.gate.Unlock()
	if !g.closing {
		g.workers.Go(work)
	}
	return !g.closing
}

// ChecksMembership reports whether masters must be members to vote.
func (g *Links) ChecksMembership() bool { return g.config.Membership }
