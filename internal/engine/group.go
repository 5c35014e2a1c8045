// Package engine joins the parts that lock on one group of masters.
//
// # Goroutines
//
//   - A caller's goroutine makes attempts, waits for rounds and runs its own events.
//   - A lane's workers call a master and count its replies into rounds. Its timer
//     starts workers and gives up stalled calls. A step of a repair or an
//     inspection, and a subscription, each have a goroutine of their own.
//   - The watchdog of package lease sends renewals and ends leases. It waits for nothing but time.
//   - The repairer runs one pass of a repair at a time.
//   - The bus of package event calls observers for all of these but the caller.
//
// # Mutexes
//
// They are taken in this order, and none is held while waiting for a master or calling users' code:
//
//	waiting.Queue → a round → a lease → lease.Keeper, repair.Repairer, a lane, the view of package master → event.Bus
//
// Group.calls is not one of them. It only lets Close wait for the calls that may have something to clean up.
package engine

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/event"
	"github.com/redfence/redfence/internal/lease"
	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
	"github.com/redfence/redfence/internal/repair"
	"github.com/redfence/redfence/internal/round"
	"github.com/redfence/redfence/internal/waiting"
)

// Config describes a group.
type Config struct {
	Prefix     string
	Membership bool
	Existing   bool
	Events     *event.Bus
}

// Group is a client's side of one group.
type Group struct {
	id, origin string
	sequence   atomic.Uint64
	events     *event.Bus

	masters  *master.Group
	rounds   *round.Group
	queue    *waiting.Queue
	leases   *lease.Keeper
	repairer *repair.Repairer

	calls  sync.RWMutex
	ctx    context.Context // ends when Close begins
	cancel context.CancelFunc
}

// Open checks the list of masters. It sends nothing.
func Open(clients []redis.UniversalClient, config Config) (*Group, error) {
	host, _ := os.Hostname() // only a label for people
	g := &Group{id: rand.Text()[:master.ClientIDLength], origin: master.Origin(os.Getpid(), host), events: config.Events, rounds: &round.Group{}}
	g.repairer = repair.New(g.rounds)
	var err error
	g.masters, err = master.Open(clients, master.Config{
		Layout: master.NewLayout(config.Prefix), ClientID: g.id, Membership: config.Membership, Existing: config.Existing,
		OnHealth: g.reportHealth, OnDamage: g.repairer.Notice,
	})
	if err != nil {
		return nil, fmt.Errorf("redlock: %w", err)
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.rounds.Masters, g.rounds.Closed, g.rounds.Explain = g.masters, g.ctx.Done(), g.repairer.Explain
	g.queue = waiting.NewQueue(g.rounds, g)
	g.leases = lease.NewKeeper(g.id, g.rounds, g.events, g.queue.Release)
	g.repairer.Start(g.leases.RenewAll)
	return g, nil
}

func (g *Group) reportHealth(addr string, health master.Health) {
	g.events.Post(context.Background(), event.Event{Kind: event.Master, Start: time.Now(), Master: addr, Err: health.Cause, Blind: health.Blind})
}

// Greet connects to the masters, and waits for a majority and a moment more.
func (g *Group) Greet(ctx context.Context) error {
	reports := g.masters.Reports(ctx, func(answered, _ quorum.Set) bool { return g.masters.Electorate().IsMajority(answered) })
	g.rounds.Greeted()
	// Looking at blank masters must not found a group.
	if slices.ContainsFunc(reports, func(r master.Report) bool { return r.Seats > 0 }) {
		g.masters.Watch()
	}
	if err := g.rounds.Twins(); err != nil || slices.ContainsFunc(reports, func(r master.Report) bool { return r.Err == nil }) {
		return err
	}
	return ctx.Err()
}

// Close ends all waits, releases every lock and sends what is queued. Call it once.
func (g *Group) Close() {
	g.cancel()
	g.calls.Lock() // and never unlocked, so that no new call starts
	g.queue.Unsubscribe()
	g.leases.Stop()
	g.repairer.Stop()
	g.masters.Drain()
}

// Wait follows Close, and gives the goroutines a moment to end.
func (g *Group) Wait() { g.masters.Wait() }

// enter starts a call that Close must wait for. The caller ends it with leave.
func (g *Group) enter(ctx context.Context) error {
	if ctx.Err() != nil {
		return round.Interrupted(ctx, nil)
	}
	if !g.calls.TryRLock() {
		return round.ErrClosed
	}
	return nil
}

func (g *Group) leave() { g.calls.RUnlock() }

// untilClosed runs a call that leaves nothing to clean up, and cuts it short if the client is closed.
func (g *Group) untilClosed(ctx context.Context, call func(context.Context) error) error {
	if g.rounds.IsClosed() {
		return round.ErrClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.ctx, cancel)()
	if err := call(ctx); err == nil || !g.rounds.IsClosed() {
		return err
	}
	return round.ErrClosed
}

// NewID implements waiting.Group.
func (g *Group) NewID(stem string) string {
	if stem == "" {
		stem = g.id
	}
	var digits [16]byte
	return stem + "." + string(strconv.AppendUint(digits[:0], g.sequence.Add(1), 36))
}

// Origin implements waiting.Group.
func (g *Group) Origin() string { return g.origin }

// AwaitRepair implements waiting.Group.
func (g *Group) AwaitRepair(ctx context.Context) bool { return g.repairer.Demand(ctx) }

// Waiting is the number of this client's callers in line for name.
func (g *Group) Waiting(name string) int { return g.queue.Waiting(name) }

// Idle reports whether every master has answered the last call to it.
func (g *Group) Idle() bool {
	for i := range g.masters.Electorate().Listed {
		if g.masters.Stalled(quorum.Only(i), 0) {
			return false
		}
	}
	return true
}
