package simulation

import (
	"context"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redfence/redfence/internal/testbed"
)

// quality is how the network treats a packet when no fault is in the way.
type quality struct {
	latency time.Duration // one way: from this to twice this
	slow    float64       // the chance that it takes up to lag longer
	lag     time.Duration
	broken  float64 // the chance that its connection is reset while it travels
}

// link is one client's way to one address.
type link struct {
	client   *client
	master   *master // where new connections lead
	random   random
	conns    []*conn
	distance time.Duration // added to the latency
	refused  bool
	stalls   int // faults that hold its requests
	mutes    int // faults that hold its replies
	trap     *trap
	calls    int
	trouble  period
	ledger   *ledger // nil unless a scenario counts what is sent

	uplinks   []int         // the bytes a second of each fault that narrows it
	busyUntil time.Duration // of the uplink
}

// dial takes no time, and neither does the handshake. go-redis holds a mutex
// through those of a subscription, and a goroutine that waits for a mutex stops
// the virtual clock.
func (l *link) dial(context.Context, string, string) (net.Conn, error) {
	w := l.client.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if l.refused || l.master.server == nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	c := &conn{world: w, link: l, master: l.master, readable: make(chan struct{}, 1)}
	c.session = l.master.server.Connect(&c.output)
	c.output.published = func() { w.locked(c.sendRepliesLocked) }
	l.conns, l.master.conns = append(l.conns, c), append(l.master.conns, c)
	return c, nil
}

func (l *link) String() string { return l.client.name + "-" + l.master.name }

// delayLocked draws the time that a packet takes.
func (l *link) delayLocked() time.Duration {
	w := l.client.world
	delay := l.distance + w.quality.latency + l.random.upTo(w.quality.latency)
	if l.random.chance(w.quality.slow) {
		delay += l.random.upTo(w.quality.lag)
		l.trouble.touch(w.now() + delay)
	}
	return delay
}

// suffer applies a fault to the link, or ends one, and moves what can then move.
func (l *link) suffer(fault Milestone, apply func()) {
	w := l.client.world
	w.locked(func() {
		w.logLocked("%s: %s", l, fault)
		w.result.Reached[fault]++
		apply()
		l.trouble.set(w.now(), l.refused || l.stalls+l.mutes+len(l.uplinks) > 0 || l.trap != nil)
		l.trouble.touch(w.now())
		for _, c := range slices.Clone(l.conns) {
			c.serveLocked()
			c.wake()
		}
	})
}

// stall holds requests until resume, even if their connection is closed meanwhile.
func (l *link) stall() (resume func()) {
	l.suffer("requests held", func() { l.stalls++ })
	return func() { l.suffer("requests flow", func() { l.stalls-- }) }
}

// mute holds replies until resume.
func (l *link) mute() (resume func()) {
	l.suffer("replies held", func() { l.mutes++ })
	return func() { l.suffer("replies flow", func() { l.mutes-- }) }
}

// narrow has the link's connections share an uplink of so many bytes a second until resume.
func (l *link) narrow(rate int) (resume func()) {
	l.suffer("narrow link", func() { l.uplinks = append(l.uplinks, rate) })
	return func() { l.suffer("wide link", func() { l.uplinks = withoutOne(l.uplinks, rate) }) }
}

func withoutOne[T comparable](values []T, value T) []T {
	at := slices.Index(values, value)
	return slices.Delete(values, at, at+1)
}

// refuse resets the connections, and refuses new ones until resume.
func (l *link) refuse() (resume func()) {
	l.suffer("refused", func() { l.refused = true; l.resetLocked() })
	return l.accept
}

func (l *link) accept() { l.suffer("accepted", func() { l.refused = false }) }

func (l *link) reset() { l.suffer("reset", l.resetLocked) }

func (l *link) resetLocked() {
	for _, c := range slices.Clone(l.conns) {
		c.resetLocked()
	}
}

// drop makes the open connections go silent for good, as when a firewall forgets them.
func (l *link) drop() {
	l.suffer("silent drop", func() {
		for _, c := range slices.Clone(l.conns) {
			c.dropped = true
			c.hangUpLocked()
		}
	})
}

// effect says whether a request, which took a master from before to after, is one to catch.
type effect func(before, after *testbed.Server) bool

func sets(name string) effect {
	return func(before, after *testbed.Server) bool {
		return before.Get(prefix+name) == "" && after.Get(prefix+name) != ""
	}
}

func deletes(name string) effect {
	return func(before, after *testbed.Server) bool { return sets(name)(after, before) }
}

func lengthens(name string) effect {
	left := func(s *testbed.Server) time.Duration {
		var reply strings.Builder
		session := s.Connect(&reply)
		defer session.Close()
		session.Do("PTTL", prefix+name)
		return time.Duration(must(strconv.Atoi(strings.Trim(reply.String(), ":\r\n")))) * ms
	}
	return func(before, after *testbed.Server) bool { return left(after) > left(before)+second }
}

func marks(before, after *testbed.Server) bool { return !marked(before) && marked(after) }

func admits(before, after *testbed.Server) bool { return !admitted(before) && admitted(after) }

func reseats(before, after *testbed.Server) bool { return seating(before) != seating(after) }

func seals(before, after *testbed.Server) bool { return !sealed(before) && sealed(after) }

// skipping lets the first n requests that have an effect pass.
func skipping(n int, e effect) effect {
	return func(before, after *testbed.Server) bool {
		if !e(before, after) {
			return false
		}
		n--
		return n < 0
	}
}

func changesRecord(job, field string) effect {
	return func(before, after *testbed.Server) bool {
		return before.Field(prefix+job+recordSuffix, field) != after.Field(prefix+job+recordSuffix, field)
	}
}

// trap holds the requests that would have an effect. It finds them by trying
// each on a copy of the master, and so need not know how they are written.
type trap struct {
	link   *link
	effect effect
	caught []*conn
}

func (l *link) catch(e effect) *trap {
	t := &trap{link: l, effect: e}
	l.suffer("trap set", func() { l.trap = t })
	return t
}

func (t *trap) catchesLocked(c *conn, request []string) bool {
	after := must(c.master.server.Clone())
	defer after.Close()
	session := after.Connect(io.Discard)
	defer session.Close()
	session.Do(request...)
	if !t.effect(c.master.server, after) {
		return false
	}
	t.caught = append(t.caught, c)
	c.world.logLocked("%s: request caught", t.link)
	return true
}

// orphan resets the connections of the caught requests, and catches no more.
func (t *trap) orphan() {
	t.link.suffer("request outlives its connection", func() {
		t.link.trap = nil
		for _, c := range t.caught {
			c.resetLocked()
		}
	})
}

// open lets the caught requests run.
func (t *trap) open() {
	t.link.suffer("trap opened", func() {
		t.link.trap = nil
		for _, c := range t.caught {
			c.trapped = false
		}
	})
}

// traps are set together, on several links of one client.
type traps []*trap

func (c *client) catch(e effect, masters ...*master) (all traps) {
	for _, m := range masters {
		all = append(all, c.link(m).catch(e))
	}
	return all
}

// sprung reports whether each trap caught a request in time.
func (all traps) sprung(limit time.Duration) bool {
	return all[0].link.client.world.within(limit, func() bool {
		return !slices.ContainsFunc(all, func(t *trap) bool { return t.caught == nil })
	})
}

// anySprung reports whether some trap caught a request in time.
func (all traps) anySprung(limit time.Duration) bool {
	return all[0].link.client.world.within(limit, func() bool {
		return slices.ContainsFunc(all, func(t *trap) bool { return t.caught != nil })
	})
}

func (all traps) orphan() {
	for _, t := range all {
		t.orphan()
	}
}

func (all traps) open() {
	for _, t := range all {
		t.open()
	}
}
