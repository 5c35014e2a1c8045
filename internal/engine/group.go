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
	"github.com/redfence/redfence/internal/engine/link"
	"github.com/redfence/redfence/internal/engine/listen"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/repair"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
	"github.com/redfence/redfence/internal/engine/upgrade"
	"github.com/redfence/redfence/internal/engine/view"
	"github.com/redfence/redfence/internal/engine/waiting"
)

// Group is a client's side of one group.
type Group struct {
	id, origin string
	shard      string // its prefix, if the client has several groups
	sequence   atomic.Uint64
	events     *event.Bus
	outages    outages
	// shared has what recipes keep for the group, by its type.
	shared sync.Map

	masters  *link.Masters
	rounds   *round.Asker
	queue    *waiting.Queue
	leases   *lease.Keeper
	repairer *repair.Repairer
	// joinSiblings has the other groups of a Cluster go through what this one has to, and not each at its first use.
	joinSiblings func()

	// ballot is the highest of any register that the client has used or seen, and registerCalls has an item for each call on one.
	ballot        atomic.Int64
	registerCalls chan struct{}
	// granting is as the last news of a master had it.
	granting               atomic.Bool
	resumptions, farewells callbacks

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
		events: c.events, repairer: repair.New(upgrade.Run), registerCalls: make(chan struct{}, mostRegisterCalls),
	}
	if len(l.prefixes) > 1 {
		g.shard = prefix
	}
	g.joinSiblings = func() { l.repairAll.Do(func() { c.demandAll(l) }) }
	g.outages.events, g.outages.shard, g.outages.cause = g.events, g.shard, g.outage
	g.masters = link.Open(c.masters, c.names, link.Config{
		Layout: script.NewLayout(prefix), OtherLayout: l.otherStates, ClientID: g.id, OnDamage: g.repairer.Notice,
		Config: view.Config{
			Membership: c.config.Membership, Existing: c.config.Existing, NewServers: c.config.NewServers,
			RecoveryWait: c.config.RecoveryWait, Shown: c.config.Names, OnHealth: g.reportHealth, OnChange: g.changed,
		},
	})
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.rounds = round.NewAsker(g.masters, g.ctx.Done(), c.config.Publish, g.repairer.Explain)
	g.accepting, g.refuse = context.WithCancel(g.ctx)
	if c.refusing {
		g.refuse()
	}
	g.queue, g.activity = waiting.NewQueue(g.rounds, g), c.activity
	g.OnResumption(g.queue.Resume)
	g.leases = lease.NewKeeper(g.id, g.activity, g.rounds, g.events, g.queue.Release, quorum.SilenceLimit(c.config.RecoveryWait))
	g.repairer.Start(g.rounds, g.masters.Membership, g.masters.Ledgers, func(cause string, wait time.Duration) {
		g.leases.RenewAll()
		g.outages.recovering(cause, wait)
	})
	return g
}

// Prefix is that of the group's keys.
func (g *Group) Prefix() string { return g.masters.Layout.Prefix }

// Layout names the group's keys and channels.
func (g *Group) Layout() *script.Layout { return g.masters.Layout }

// Holds reports whether ctx carries the group's live lock on name.
func (g *Group) Holds(ctx context.Context, name string) bool { return g.leases.Held(ctx, name) != nil }

// Report gives the client's observers an event, on the caller's goroutine.
func (g *Group) Report(ctx context.Context, e event.Event) { g.events.Report(ctx, e) }

// Closed is closed when Close begins.
func (g *Group) Closed() <-chan struct{} { return g.ctx.Done() }

// Shared returns the group's one T, which the first call makes.
func Shared[T any](g *Group, create func() *T) *T {
	kept, _ := g.shared.LoadOrStore((*T)(nil), create())
	return kept.(*T)
}

// Listen signals news for each message on channel, and whenever one may have been missed, until stop is called.
func (g *Group) Listen(channel string, news chan<- struct{}) (stop func()) {
	return g.masters.Subscriptions.Listen(channel, listen.Listener{
		Heard: func(int, string) { round.Signal(news) },
		Subscribed: func(_ int, live bool) {
			if live {
				round.Signal(news)
			}
		},
	})
}

func (g *Group) reportHealth(addr string, health view.Health) {
	g.events.Post(context.Background(), event.Event{
		Kind: event.Master, Start: time.Now(), Master: addr, Group: g.shard,
		Seats: health.Seats, Err: health.Cause, Blind: health.Blind, New: health.New,
	})
}

func (g *Group) changed(change view.Change) {
	if change.Restarted {
		g.leases.RenewAll()
	}
	if granted := g.granting.Swap(change.Grants); change.Grants && !granted {
		for resumed := range g.resumptions.each {
			resumed()
		}
	}
	g.outages.changed(change)
}

// outage is why the group does not grant. It is nil for a client that has only
// looked at the masters, since what that one knows may be out of date.
func (g *Group) outage() error {
	if !g.masters.Lanes.Watched() {
		return nil
	}
	return errors.Join(g.rounds.Twins(), g.rounds.QuorumError(g.masters.View.Cause))
}

// Greet connects to the masters, and waits for a majority and a moment more.
func (g *Group) Greet(ctx context.Context) error {
	reports := g.masters.Membership.Reports(ctx, func(answered, _ quorum.Set) bool { return g.masters.View.Electorate().IsMajority(answered) })
	g.rounds.Greeted()
	if err := repair.LayoutError(repair.SurveyOf(reports, g.masters.Membership)); err != nil {
		return err
	}
	// Looking at blank masters must not found a group, and a shard costs nothing until it is used.
	if g.shard == "" && slices.ContainsFunc(reports, func(r step.Report) bool { return r.Seats > 0 }) {
		g.masters.Lanes.Watch()
	}
	if err := g.rounds.Twins(); err != nil || slices.ContainsFunc(reports, func(r step.Report) bool { return r.Err == nil }) {
		return err
	}
	return ctx.Err()
}

// close ends all waits, releases every lock and sends what is queued.
func (g *Group) close() {
	var farewells sync.WaitGroup
	for last := range g.farewells.each {
		farewells.Go(last)
	}
	farewells.Wait()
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

// ListenForTurns implements waiting.Host.
func (g *Group) ListenForTurns(listener listen.Listener) (stop func()) {
	return g.masters.Subscriptions.Listen(g.masters.Layout.Channel(g.id), listener)
}

// Origin implements waiting.Host.
func (g *Group) Origin() string { return g.origin }

// Grants implements waiting.Host.
func (g *Group) Grants() bool { return g.granting.Load() }

// AwaitRepair implements waiting.Host.
func (g *Group) AwaitRepair(ctx context.Context) bool {
	if g.shard != "" && (g.isOutdated() || g.masters.View.Memory().Seats == 0) {
		g.joinSiblings()
	}
	return g.repairer.Demand(ctx)
}

// FoundingSince implements waiting.Host.
func (g *Group) FoundingSince(start time.Time) bool {
	// A very short wait can be over before the client has had a look at the masters.
	const firstLook = 500 * time.Millisecond
	return g.repairer.FoundingSince(start) || (time.Since(start) < firstLook && g.masters.View.MayBeNew())
}

// isOutdated reports whether a master was last seen in an earlier format.
func (g *Group) isOutdated() bool {
	for i := range g.masters.View.Electorate().Listed {
		if errors.Is(g.masters.View.Cause(i), master.ErrOutdated) {
			return true
		}
	}
	return false
}
