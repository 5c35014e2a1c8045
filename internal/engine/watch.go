package engine

import (
	"math"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/redfence/redfence/internal/engine/listen"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
)

// Watch hears of the changes of a register, so that nobody has to poll it.
type Watch struct {
	group *Group
	stop  []func()
	news  chan struct{}
	// highest is the highest ballot that has been announced since Rearm, or the most there is if one may have been missed.
	highest atomic.Int64
	live    atomic.Uint64 // the masters whose subscription works
}

// WatchRegister does not wait for the masters. The caller ends the watch with Stop.
func (g *Group) WatchRegister(name string) *Watch {
	w := &Watch{group: g, news: make(chan struct{}, 1)}
	w.stop = []func(){
		g.resumptions.add(func() { w.hear(math.MaxInt64) }),
		g.masters.Subscriptions.Listen(g.Layout().RegisterChannel(name), listen.Listener{
			Subscribed: w.subscribed,
			Heard: func(_ int, message string) {
				ballot, _ := strconv.ParseInt(message, 10, 64) // anything else is no news
				w.hear(ballot)
			},
		}),
	}
	return w
}

func (w *Watch) hear(ballot int64) {
	for old := w.highest.Load(); old < ballot && !w.highest.CompareAndSwap(old, ballot); {
		old = w.highest.Load()
	}
	round.Signal(w.news)
}

func (w *Watch) subscribed(master int, live bool) {
	only, config := uint64(quorum.Only(master)), w.group.masters.View.Electorate()
	var before, after uint64
	if live {
		before = w.live.Or(only)
		after = before | only
	} else {
		before = w.live.And(^only)
		after = before &^ only
	}
	// A new subscription has missed what came before it, and a watch that ceases to hear has to poll.
	if before != after && (live || !config.Blocks(quorum.Set(after))) {
		w.hear(math.MaxInt64)
	}
}

// Hears reports whether a change by any majority would be heard.
func (w *Watch) Hears() bool {
	return w.group.masters.View.Electorate().Blocks(quorum.Set(w.live.Load()))
}

// News has a signal when HasNewsAbove may have changed.
func (w *Watch) News() <-chan struct{} { return w.news }

// HasNewsAbove reports whether the register may have changed since Rearm, other than by the writes up to ballot.
// That includes a loss of data, once the group grants again.
func (w *Watch) HasNewsAbove(ballot int64) bool { return w.highest.Load() > ballot }

// Rearm comes before a read of the register, which will find whatever has been announced.
func (w *Watch) Rearm() { w.highest.Store(0) }

// Stop ends the watch.
func (w *Watch) Stop() {
	for _, stop := range w.stop {
		stop()
	}
}

// callbacks is a set of functions that changes.
type callbacks struct{ all sync.Map }

func (c *callbacks) add(call func()) (remove func()) {
	c.all.Store(&call, nil)
	return func() { c.all.Delete(&call) }
}

func (c *callbacks) each(yield func(func()) bool) {
	c.all.Range(func(call, _ any) bool { return yield(*call.(*func())) })
}

// OnResumption calls resumed whenever the group grants again, after which it may have lost data. resumed must not block.
func (g *Group) OnResumption(resumed func()) (stop func()) { return g.resumptions.add(resumed) }

// BeforeClose has Close wait for last, while the group still works.
func (g *Group) BeforeClose(last func()) (stop func()) { return g.farewells.add(last) }
