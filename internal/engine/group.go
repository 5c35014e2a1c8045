package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/repair"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/upgrade"
	"github.com/redfence/redfence/internal/engine/waiting"
)

// Group is a client's side of one group.
type Group struct {
	id, origin      string
	shard           string // its prefix, if the client has several groups
	sequence        atomic.Uint64
	events, notices *event.Bus
	outages         outages
	onJob           []func(JobEvent)

	masters  *master.Links
	rounds   *round.Asker
	queue    *waiting.Queue
	leases   *lease.Keeper
	repairer *repair.Repairer
	// joinSiblings has the other groups of a Cluster go through what this one has to, and not each at its first use.
	joinSiblings func()

	gate     sync.RWMutex   // orders a call's start against Close
	calls    sync.WaitGroup // those that may win a lock
	activity *lease.Activity

	accepting context.Context // ends when Shutdown or Close begins
	refuse    context.CancelFunc

	ctx    context.Context // ends when Close begins
	cancel context.CancelFunc
}

func (c *Client) open(l *layout, prefix string) *Group {
	// The host is only a label for people, so an error does no harm.
	host, _ := os.Hostname()
	g := &Group{
		id: rand.Text()[:script.ClientIDLength], origin: script.Origin(os.Getpid(), host),
		events: c.config.Events, notices: c.config.Notices, onJob: c.config.OnJob, repairer: repair.New(upgrade.Run),
	}
	if len(l.prefixes) > 1 {
		g.shard = prefix
	}
	g.joinSiblings = func() { l.repairAll.Do(func() { c.demandAll(l) }) }
	g.outages.notices, g.outages.shard, g.outages.cause = g.notices, g.shard, g.outage
	config := master.Config{
		Layout: script.NewLayout(prefix), ClientID: g.id, Membership: c.config.Membership, Existing: c.config.Existing,
		NewServers: c.config.NewServers, RecoveryWait: c.config.RecoveryWait, Shown: c.config.Names, OtherLayout: l.otherStates,
		OnHealth: g.reportHealth, OnDamage: g.repairer.Notice, OnChange: g.changed,
	}
	g.masters = master.Open(c.masters, c.names, config)
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.rounds = round.NewAsker(g.masters, g.ctx.Done(), c.config.Publish, g.repairer.Explain)
	g.accepting, g.refuse = context.WithCancel(g.ctx)
	if c.refusing {
		g.refuse()
	}
	g.queue, g.activity = waiting.NewQueue(g.rounds, g), c.activity
	g.leases = lease.NewKeeper(g.id, g.activity, g.rounds, g.events, g.queue.Release, quorum.SilenceLimit(c.config.RecoveryWait))
	g.repairer.Start(g.rounds, func(cause string, wait time.Duration) {
		g.leases.RenewAll()
		g.outages.recovering(cause, wait)
	})
	return g
}

// Prefix is that of the group's keys.
func (g *Group) Prefix() string { return g.masters.Layout().Prefix }

func (g *Group) reportHealth(addr string, health master.Health) {
	e := event.Event{
		Kind: event.Master, Start: time.Now(), Master: addr, Group: g.shard, Seats: health.Seats, Err: health.Cause, Blind: health.Blind, New: health.New,
	}
	g.events.Post(context.Background(), e)
	g.notices.Post(context.Background(), e)
}

func (g *Group) changed(change master.Change) {
	if change.Restarted {
		g.leases.RenewAll()
	}
	g.outages.changed(change)
}

// outage is why the group does not grant. It is nil for a client that has only
// looked at the masters, since what that one knows may be out of date.
func (g *Group) outage() error {
	if !g.masters.Watched() {
		return nil
	}
	return errors.Join(g.rounds.Twins(), g.rounds.QuorumError(g.masters.Cause))
}

// Greet connects to the masters, and waits for a majority and a moment more.
func (g *Group) Greet(ctx context.Context) error {
	reports := g.masters.Reports(ctx, func(answered, _ quorum.Set) bool { return g.masters.Electorate().IsMajority(answered) })
	g.rounds.Greeted()
	if err := repair.LayoutError(repair.SurveyOf(reports, g.masters)); err != nil {
		return err
	}
	// Looking at blank masters must not found a group, and a shard costs nothing until it is used.
	if g.shard == "" && slices.ContainsFunc(reports, func(r master.Report) bool { return r.Seats > 0 }) {
		g.masters.Watch()
	}
	if err := g.rounds.Twins(); err != nil || slices.ContainsFunc(reports, func(r master.Report) bool { return r.Err == nil }) {
		return err
	}
	return ctx.Err()
}

// close ends all waits, releases every lock and sends what is queued.
func (g *Group) close() {
	g.gate.Lock()
	g.cancel()
	g.gate.Unlock()
	g.calls.Wait()
	g.queue.Unsubscribe()
	g.leases.Stop()
	g.repairer.Stop()
	g.masters.Drain()
	g.outages.stop()
}

// enter starts a call that Close must wait for. The caller ends it with leave.
func (g *Group) enter(ctx context.Context) error {
	if ctx.Err() != nil {
		return round.Interrupted(ctx, nil)
	}
	g.gate.RLock()
	defer g.gate.RUnlock()
	// It counts first, so that Shutdown either refuses it or waits for it.
	g.activity.Begin()
	if round.IsDone(g.accepting.Done()) && round.IsDone(g.Ending(ctx)) {
		g.activity.End()
		return round.ErrClosed
	}
	g.calls.Add(1)
	return nil
}

func (g *Group) leave() {
	g.activity.End()
	g.calls.Done()
}

// Ending implements waiting.Host. Work under a held lock may need further locks to finish, so Shutdown grants those.
func (g *Group) Ending(ctx context.Context) <-chan struct{} {
	if g.activity.Carried(ctx) {
		return g.ctx.Done()
	}
	return g.accepting.Done()
}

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

// NewID implements waiting.Host.
func (g *Group) NewID(stem string) string {
	if stem == "" {
		stem = g.id
	}
	var digits [16]byte
	return stem + "." + string(strconv.AppendUint(digits[:0], g.sequence.Add(1), 36))
}

// Origin implements waiting.Host.
func (g *Group) Origin() string { return g.origin }

// AwaitRepair implements waiting.Host.
func (g *Group) AwaitRepair(ctx context.Context) bool {
	if g.shard != "" && (g.isOutdated() || g.masters.Memory().Seats == 0) {
		g.joinSiblings()
	}
	return g.repairer.Demand(ctx)
}

// FoundingSince implements waiting.Host.
func (g *Group) FoundingSince(start time.Time) bool {
	// A very short wait can be over before the client has had a look at the masters.
	const firstLook = 500 * time.Millisecond
	return g.repairer.FoundingSince(start) || (time.Since(start) < firstLook && g.masters.MayBeNew())
}

// isOutdated reports whether a master was last seen in an earlier format.
func (g *Group) isOutdated() bool {
	for i := range g.masters.Electorate().Listed {
		if errors.Is(g.masters.Cause(i), master.ErrOutdated) {
			return true
		}
	}
	return false
}
