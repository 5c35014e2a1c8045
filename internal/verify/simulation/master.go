package simulation

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/testbed"
)

// What the simulation knows of the stored format.
const (
	prefix       = "lock:"
	stateKey     = prefix + "__redfence__state"
	recordSuffix = "__redfence__once"
	entryField   = "entry:" + prefix // with a name after it
	forcedInfix  = "__redfence__forced:"
	sharedValue  = "rf1 shared"
	blockedValue = "rf1 blocked"
	counters     = 4096
)

func nonce(s *testbed.Server) string { return s.Field(stateKey, "nonce") }

func marked(s *testbed.Server) bool { return s != nil && s.Field(stateKey, "run") == s.RunID() }

func admitted(s *testbed.Server) bool { return marked(s) && s.Field(stateKey, "member") == "1" }

func spare(s *testbed.Server) bool { return marked(s) && s.Field(stateKey, "standing") == "spare" }

func sealed(s *testbed.Server) bool { return admitted(s) && s.Field(stateKey, "standing") == "sealed" }

func seating(s *testbed.Server) string { return s.Field(stateKey, "seating") }

// master is a machine that runs one server after another.
type master struct {
	world         *world
	name, address string
	drift         float64      // of its clock's rate
	offset        atomic.Int64 // of its clock, in nanoseconds

	server   *testbed.Server // nil while it is down
	conns    []*conn
	snapshot testbed.Snapshot
	// voidNonce is that of a membership whose writes were lost without a restart.
	voidNonce string
	standing  string            // as last traced
	seating   string            // likewise
	keys      map[string]string // likewise

	costs    []time.Duration // of a key in a request, for each fault that slows it
	queued   int             // requests that wait for their turn
	freeAt   time.Duration   // when the last of them will have run
	refusals int             // faults that have it refuse writes
	trouble  period          // it is slow, or refuses writes
}

// newMaster starts a blank server, at an address of its own unless one is given.
func (w *world) newMaster(address string) *master {
	m := &master{world: w, address: address, drift: oneOf(w.random, -0.004, 0, 0.004), standing: "blank", keys: map[string]string{}}
	m.offset.Store(int64(oneOf(w.random, 0, 0, w.upTo(second), w.upTo(2*time.Minute)-time.Minute)))
	w.locked(func() {
		m.name = fmt.Sprint("m", len(w.masters))
		w.masters = append(w.masters, m)
	})
	if address == "" {
		m.address = m.name + ".invalid:6379"
	}
	m.server = must(testbed.NewServer(nil, m.clock))
	return m
}

func (m *master) String() string { return m.name }

func (m *master) clock() time.Time {
	return time.Now().Add(time.Duration(m.offset.Load()) + time.Duration(m.drift*float64(m.world.now())))
}

// memberLocked is what the promises' conditions mean by a member.
func (m *master) memberLocked() bool { return admitted(m.server) && nonce(m.server) != m.voidNonce }

// observeLocked traces what has changed on the master, and tells the judge.
func (m *master) observeLocked(cause string) {
	w := m.world
	standing := "blank"
	switch {
	case m.server == nil:
		standing = "down"
	case spare(m.server):
		standing = "a spare"
	case sealed(m.server):
		standing = "sealed"
	case m.memberLocked():
		standing = "a member"
	case marked(m.server):
		standing = "marked"
	}
	if standing != m.standing {
		m.standing = standing
		w.logLocked("%s is %s (%s)", m, standing, cause)
		w.countMembersLocked()
	}
	if m.server == nil {
		return
	}
	if text := seating(m.server); text != m.seating {
		m.seating = text
		w.logLocked("    %s: seating %s (%s)", m, w.abridgeLocked(text), cause)
	}
	for _, name := range w.names {
		value := m.server.Get(prefix + name)
		if value == m.keys[name] {
			continue
		}
		m.keys[name] = value
		if value == "" {
			w.logLocked("    %s: %q is free", m, name)
			continue
		}
		if value != sharedValue && value != blockedValue {
			value = w.numberLocked(value)
		}
		w.logLocked("    %s: %q has value %s (%s)", m, name, value, cause)
	}
}

// numberLocked gives a random value a short name, which is the same in a replay.
func (w *world) numberLocked(value string) string {
	if w.numbers[value] == 0 {
		w.numbers[value] = len(w.numbers) + 1
	}
	return fmt.Sprint("#", w.numbers[value])
}

var randomInSeating = regexp.MustCompile(`"\w{16,}"`)

func (w *world) abridgeLocked(seating string) string {
	return strings.ReplaceAll(randomInSeating.ReplaceAllStringFunc(seating, w.numberLocked), `"`, "")
}

// suffer applies a fault to the master.
func (m *master) suffer(fault Milestone, apply func()) {
	w := m.world
	w.locked(func() {
		w.logLocked("%s: %s", m, fault)
		w.result.Reached[fault]++
		apply()
		m.trouble.set(w.now(), len(m.costs)+m.refusals > 0)
		m.observeLocked(string(fault))
	})
}

// slowDown has the master take so long for each lock in a request, one request at a time, until resume.
func (m *master) slowDown(cost time.Duration) (resume func()) {
	m.suffer("slow master", func() { m.costs = append(m.costs, cost) })
	return func() { m.suffer("fast master", func() { m.costs = withoutOne(m.costs, cost) }) }
}

// queueLocked calls run once the master has had the time for request, and for all that came before it.
func (m *master) queueLocked(request []string, run func()) {
	w := m.world
	if len(m.costs)+m.queued == 0 {
		run()
		return
	}
	m.freeAt = max(m.freeAt, w.now()) + 1 // timers of one instant fire in any order
	if len(m.costs) > 0 {
		m.freeAt += slices.Max(m.costs) * time.Duration(1+len(namesIn(request)))
	}
	m.queued++
	m.trouble.touch(m.freeAt)
	time.AfterFunc(m.freeAt-w.now(), func() { w.locked(func() { m.queued--; run() }) })
}

// refuseWrites lasts until resume, or until the master restarts.
func (m *master) refuseWrites() (resume func()) {
	change := func(fault Milestone, by int) {
		m.suffer(fault, func() {
			m.refusals += by
			if m.server != nil {
				m.server.RefuseWrites(m.refusals > 0)
			}
		})
	}
	change("writes refused", 1)
	return func() { change("writes accepted", -1) }
}

func (m *master) save() { m.suffer("snapshot", func() { m.snapshot = must(m.server.Snapshot()) }) }

func (m *master) kill() {
	m.suffer("kill", func() {
		for _, c := range slices.Clone(m.conns) {
			c.resetLocked()
			c.hangUpLocked()
		}
		if m.server != nil {
			m.server.Close()
			m.server = nil
		}
	})
}

func (m *master) restartEmpty() {
	m.kill()
	m.suffer("empty restart", func() { m.server = must(testbed.NewServer(nil, m.clock)) })
}

func (m *master) restartFromSnapshot() {
	m.kill()
	m.suffer("restart from a snapshot", func() { m.server = must(testbed.NewServer(m.snapshot, m.clock)) })
}

func (m *master) flush() {
	m.suffer("flush", func() {
		check(m.server.Load(nil))
	})
}

// evict deletes some of the keys that have a TTL, as a full cache under a volatile policy does.
func (m *master) evict(choose func() bool) {
	m.suffer("eviction", func() {
		if m.server == nil {
			return
		}
		m.server.SetPolicy("volatile-lru")
		m.server.Evict(func(key string, expires bool) bool {
			if !expires || !choose() {
				return false
			}
			m.world.result.Reached[evicted(key, m.server.Field(stateKey, "entry:"+key))]++
			return true
		})
	})
}

// evicted names what a key was for. entry is what the ledger has of it.
func evicted(key, entry string) Milestone {
	switch {
	case entry == "" || strings.Contains(key, "__redfence__queue"):
		return "other key evicted"
	case strings.HasSuffix(entry, sharedValue):
		return "readers' key evicted"
	case strings.Contains(key, "__redfence__slot"):
		return "slot's key evicted"
	default:
		return "lock's key evicted"
	}
}

func (m *master) loseData(r random) { oneOf(r, m.restartEmpty, m.restartFromSnapshot, m.flush)() }

func (m *master) jumpClock(by time.Duration) {
	fault := Milestone("clock set back")
	if by > 0 {
		fault = "clock set forward"
	}
	m.suffer(fault, func() {
		m.offset.Add(int64(by))
		if by > 0 {
			m.world.judge.forwardJump.touch(m.world.now())
		}
	})
}

// replicate starts a replica that has the master's keys, and gets no later write.
func (m *master) replicate() *master {
	replica := m.world.newMaster(m.address)
	replica.offset.Store(m.offset.Load()) // or its keys, whose ends are times of day, would last much longer
	replica.suffer("replica", func() { check(replica.server.Follow(m.server)) })
	return replica
}

// failOver promotes replica and moves the address to it, for all clients but
// the stale ones. Open connections still lead to m.
func (m *master) failOver(replica *master, stale ...*client) {
	w := m.world
	replica.suffer("promotion", func() {
		replica.server.Promote()
		w.group = slices.Clone(w.group)
		w.group[slices.Index(w.group, m)] = replica
		for _, c := range w.clients {
			for _, l := range c.links {
				if l.master == m && !slices.Contains(stale, c) {
					l.master = replica
					l.trouble.touch(w.now())
				}
			}
		}
		w.countMembersLocked()
	})
}

// follow makes m a replica of primary. It keeps its run_id and its connections.
func (m *master) follow(primary *master) {
	m.suffer("demotion", func() {
		check(m.server.Follow(primary.server))
		m.voidNonce = nonce(m.server)
	})
}

func (m *master) promote() { m.suffer("promotion", func() { m.server.Promote() }) }
