package lane

import (
	"errors"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/script"
)

// Heartbeat is the longest that a client goes without asking a master how it stands.
const Heartbeat = time.Second

// sweepAfter is fewer acquires than one sweep can remove entries.
const sweepAfter = 2000

// Why the lane itself gives an operation up.
var (
	// ErrSilent means that the master has not answered.
	ErrSilent = errors.New("no answer")
	// ErrOverloaded means that more is asked of the master than it can do in time.
	ErrOverloaded = errors.New("overloaded: more locks are asked for than it can grant in time")
	// ErrLate means that an acquire has waited for its call until no answer could come before its deadline.
	ErrLate = errors.New("not asked, since no time was left for an answer: the master or this process is overloaded")
	// ErrClosed means that the lane takes no more operations.
	ErrClosed = errors.New("the client is closed")
)

// Call is one batch on its way to a master and back.
type Call struct {
	script.Batch
	// Probe says that it is empty, and only asks whether the master answers.
	Probe bool
	// Fresh says that it must go on a new connection, since those in use may be dead.
	Fresh bool
	// SlowAt is when it stops being normal to wait for it. A probe is then given up.
	SlowAt time.Time

	entries  []entry
	bytes    int
	suspects bool
	// measures says that it is to show the distance, so that no other call may get ahead of it.
	measures bool
	// load is the operations that were in flight once it had begun.
	load  int
	start time.Time
	// slow says that SlowAt has passed. deadAt is set once a later call has been answered.
	slow   bool
	deadAt time.Time
	// transfer is how long a narrow link could take to carry it, and the calls in flight beside it.
	transfer time.Duration
}

// Reply is a master's answer to a call.
type Reply struct {
	// Results has one item for each of the call's operations, which is an error if the master refused that one.
	Results []any
	// Examined says that the master showed how it stands. The rest is known only then.
	Examined bool
	// RefusesWrites says that it could not store a lock.
	RefusesWrites bool
	// Barred and Caretaker are as in script.Result.
	Barred    error
	Caretaker bool
}

// Outcome is an operation that the lane has given up, and why.
type Outcome struct {
	Op     script.Op
	Result script.Result
}

// Output is what a Machine asks for, beside the calls that Next returns.
type Output struct {
	GivenUp []Outcome
	// Down, if it is set, is why the master cannot be used.
	Down error
}

// Machine is the state of the path to one master. After each event, its user
// takes the Output, sends what Next returns, and calls Tick at WakeAt.
type Machine struct {
	mostCalls int
	backlog   backlog
	distance  Distance
	output    Output
	closing   bool

	// calls are in flight and not given up, oldest first. The probe is not among them.
	calls      []*Call
	reusable   []*Call
	lastNumber int64
	lastStart  time.Time
	lastLoad   int
	// givenUp is the last call that must not run, while the master has yet to be told.
	givenUp int64
	// lastHeard is when the master was last examined, or failed to be. It is zero until Watch.
	lastHeard     time.Time
	refusesWrites bool
	// examined says that the master has passed an examination.
	examined bool
	// unswept counts the acquires since the last call that examined it.
	unswept int

	trouble
	load
	// suspectsWentLast makes the suspects and the other operations take turns.
	suspectsWentLast bool
}

// NewMachine returns the machine for the master with this index, which may have mostCalls in flight.
func NewMachine(master, mostCalls int) *Machine {
	m := &Machine{mostCalls: mostCalls}
	m.backlog.master, m.budget = master, mostCalls*script.MaxBatch
	return m
}

// Push queues an operation.
func (m *Machine) Push(now time.Time, op script.Op) {
	if release, ok := op.(*script.Release); ok && release.Token != 0 {
		m.backlog.raise(release.Claim.Counter, release.Token)
	}
	switch {
	case m.closing:
		m.giveUp(op, script.Result{Err: ErrClosed})
	case needless(op, m.backlog.master):
		m.giveUp(op, script.Result{Unsent: true})
	case !m.backlog.push(op):
		m.giveUp(op, script.Result{Err: ErrOverloaded})
	}
}

func (m *Machine) giveUp(op script.Op, result script.Result) {
	m.output.GivenUp = append(m.output.GivenUp, Outcome{op, result})
}

// Output returns what the events since its last call have asked for.
func (m *Machine) Output() (out Output) {
	out, m.output = m.output, Output{}
	return out
}

// Watch starts the heartbeat.
func (m *Machine) Watch(now time.Time) {
	if m.lastHeard.IsZero() {
		m.lastHeard = now
	}
}

// Close has the machine send what it has, each at most once more, and take nothing new.
func (m *Machine) Close() {
	m.closing = true
	m.resumeDeferred()
}

// Drained reports whether nothing is left to send or to wait for.
func (m *Machine) Drained() bool { return len(m.calls) == 0 && m.probe == nil && !m.backlog.ready() }

// nextCall is when the next call may start, if one is wanted.
func (m *Machine) nextCall(now time.Time) (at time.Time, wanted bool) {
	window := m.window(now)
	switch {
	case m.probe != nil:
		return at, false
	case m.probing && !m.silent && len(m.calls) > 0:
		// Their answers will do as well as a probe's, which would need one more connection.
		return at, false
	case m.probing && (m.backlog.ready() || len(m.calls) > 0):
		if m.closing && len(m.calls) == 0 {
			return at, true
		}
		return m.nextProbe, true
	case len(m.calls) >= window || m.inFlight() >= m.budget || (len(m.calls) > 0 && (m.mustMeasure(now) || m.calls[0].measures)):
		return at, false
	case !m.backlog.ready():
		return m.lastHeard.Add(Heartbeat), len(m.calls) == 0 && !m.lastHeard.IsZero() && !m.closing
	case len(m.calls) > window/2:
		return m.lastStart.Add(m.distance.spacing(window)), true
	default:
		return at, true
	}
}

// mustMeasure reports whether the next call is to be empty, and alone. A call that is small shows the distance too.
func (m *Machine) mustMeasure(now time.Time) bool {
	return m.distance.isStale(now) && m.backlog.sendable()+m.inFlight() > smallBatch && m.lastLoad > smallBatch && !m.closing
}

// Due reports whether Next may have a call to send.
func (m *Machine) Due(now time.Time) bool {
	at, wanted := m.nextCall(now)
	return wanted && !at.After(now)
}

// WakeAt is the next time after now at which something falls due, or zero if nothing will.
func (m *Machine) WakeAt(now time.Time) (at time.Time) {
	consider := func(t time.Time) {
		if at.IsZero() || t.Before(at) {
			at = t
		}
	}
	if next, wanted := m.nextCall(now); wanted && next.After(now) {
		consider(next)
	}
	if m.probe != nil {
		consider(m.probe.SlowAt)
	}
	if len(m.backlog.deferred) > 0 {
		consider(m.resumeAt)
	}
	for _, c := range m.calls {
		if !c.deadAt.IsZero() {
			consider(c.deadAt)
		} else if !c.slow {
			consider(c.SlowAt)
		}
	}
	return at
}

// Next returns a call to send now, or nil. Its end is reported with Answered or Failed.
func (m *Machine) Next(now time.Time) *Call {
	for m.Due(now) {
		c := m.newCall()
		c.measures = m.mustMeasure(now)
		if m.probing {
			c.Probe, c.Fresh, m.probe = true, m.silent, c
		} else if m.backlog.ready() && !c.measures && !m.fill(c, now) {
			m.Recycle(c)
			continue
		} else {
			m.calls = append(m.calls, c)
		}
		m.lastNumber++
		c.Number, c.GivenUp = m.lastNumber, m.givenUp
		m.examine(c, now)
		c.start, c.load = now, m.inFlight()
		m.lastStart, m.lastLoad = now, c.load
		m.setLimits(c)
		return c
	}
	return nil
}

// examine has the first call examine the master, and then one a second, however busy the lane is.
// Since that also sweeps the ledger, it comes sooner if many entries may have been added.
func (m *Machine) examine(c *Call, now time.Time) {
	for _, op := range c.Ops {
		if _, adds := op.(*script.Acquire); adds {
			m.unswept++
		}
	}
	due := !m.lastHeard.IsZero() && now.Sub(m.lastHeard) >= Heartbeat
	if c.Examine = c.Probe || m.refusesWrites || !m.examined || due || m.unswept > sweepAfter; c.Examine {
		m.unswept = 0
	}
}

// fill moves operations from the backlog into c. It reports false if all that waited is obsolete or blocked.
func (m *Machine) fill(c *Call, now time.Time) bool {
	suspects := len(m.backlog.suspects)
	c.suspects = suspects > 0 && (!m.suspectsWentLast || suspects == m.backlog.sendable())
	m.suspectsWentLast = c.suspects
	m.backlog.fill(c, min(script.MaxBatch, max(m.budget-m.inFlight(), leastBudget)), now, m.distance.Least(), func(e entry) { m.giveUp(e.Op, script.Result{Err: ErrLate}) })
	return len(c.Ops)+len(c.Raises) > 0
}

func (m *Machine) newCall() *Call {
	last := len(m.reusable) - 1
	if last < 0 {
		return &Call{}
	}
	c := m.reusable[last]
	m.reusable = m.reusable[:last]
	return c
}

// Recycle takes back a call that has ended, and whose results have been delivered.
func (m *Machine) Recycle(c *Call) {
	c.Reset()
	clear(c.entries)
	*c = Call{Batch: c.Batch, entries: c.entries[:0]}
	m.reusable = append(m.reusable, c)
}

// land takes c out of flight, and reports false if it was given up before.
func (m *Machine) land(c *Call) bool {
	if c == m.probe {
		m.probe = nil
		return true
	}
	at := slices.Index(m.calls, c)
	if at < 0 {
		return false
	}
	m.calls = slices.Delete(m.calls, at, at+1)
	m.backlog.land(c)
	return true
}

// Answered takes in the reply to a call. One that was given up for dead may
// still be answered, and its results count as those of a repeat.
func (m *Machine) Answered(now time.Time, c *Call, reply Reply) {
	awaited := m.land(c)
	m.distance.observe(now, now.Sub(c.start), c.load)
	m.adapt(now, c)
	m.alive(now, c)
	// The master now knows which calls are void, unless it refuses writes and so could not store that.
	if c.GivenUp == m.givenUp && !reply.RefusesWrites {
		m.givenUp = 0
	}
	if reply.Examined {
		m.refusesWrites = reply.RefusesWrites
	}
	if c.Examine {
		m.examined = true
		m.heard(now)
	}
	for i := range c.entries {
		e := &c.entries[i]
		switch result := reply.Results[i].(type) {
		case int64:
			if acquire, ok := e.Op.(*script.Acquire); ok {
				m.backlog.known[acquire.Claim.Counter] = max(m.backlog.known[acquire.Claim.Counter], result)
			}
		case error:
			if awaited && ends(e.Op) {
				m.postpone(now, *e)
			}
		}
		e.resent = e.resent || !awaited
	}
	m.backlog.putBack(nil)
}

// Deliver gives each operation of an answered call its result.
func (c *Call) Deliver(master int, reply Reply) {
	for i, e := range c.entries {
		e.Deliver(master, script.Result{Value: reply.Results[i], Barred: reply.Barred, Caretaker: reply.Caretaker, Resent: e.resent})
	}
}

func (m *Machine) heard(now time.Time) {
	if !m.lastHeard.IsZero() {
		m.lastHeard = now
	}
}

// Waited is how long the master has kept the lane waiting.
func (m *Machine) Waited(now time.Time) time.Duration {
	switch {
	case m.probing:
		return now.Sub(m.troubledSince)
	case len(m.calls) > 0:
		return now.Sub(m.calls[0].start)
	default:
		return 0
	}
}
