package lane

import (
	"math"
	"time"

	"github.com/redfence/redfence/internal/engine/script"
)

const (
	// crowdedDelay is how much longer than the fastest a large call may take before less is kept in flight.
	crowdedDelay = 200 * time.Millisecond
	// leastBudget keeps what a call costs by itself small beside its operations.
	leastBudget = script.MaxBatch / 8
	// A lane is overloaded once every answer for burstLength has found an acquire that
	// has waited longer than targetDelay. It stays so until none has for calmLength.
	targetDelay = 200 * time.Millisecond
	burstLength = 500 * time.Millisecond
	calmLength  = time.Second
	// regrowth is the time in which the calls in flight may double again, after one has failed.
	regrowth = 500 * time.Millisecond
	// speedMemory is the age at which an answer has lost most of its weight in a master's speed.
	speedMemory = time.Second
)

// load is what the latest answers have shown of a master's room. Each answer renews it.
type load struct {
	// budget is the most operations in flight.
	budget int
	speed  speed
	// The oldest acquire has been over the target at each answer from aboveSince, and was last at aboveAt.
	aboveSince, aboveAt time.Time
	overloaded          bool
	// failedAt is when a call last failed.
	failedAt time.Time
}

// speed is the work that a master has done lately, and the time that it took. One answer would not do:
// a master that works in bursts, as under a CPU quota, gives quick answers between its slow ones.
type speed struct {
	busy, operations float64
	answeredAt       time.Time
}

func (s *speed) observe(now time.Time, c *Call) {
	sinceLast := now.Sub(s.answeredAt)
	kept := math.Exp(-float64(sinceLast) / float64(speedMemory))
	// Calls overlap, so only the time since the last answer is this one's.
	s.busy = kept*s.busy + float64(min(sinceLast, now.Sub(c.start)))
	s.operations = kept*s.operations + float64(len(c.Ops))
	s.answeredAt = now
}

func (s *speed) perOperation() time.Duration { return time.Duration(s.busy / max(s.operations, 1)) }

// window is how many calls may be in flight. After a failure it begins again with one, since
// the server may have refused a further connection, and the first is enough to go on with.
func (m *Machine) window(now time.Time) int {
	const enough = 8 // doublings
	return m.distance.window(min(m.mostCalls, 1<<min(max(now.Sub(m.failedAt), 0)/regrowth, enough)))
}

// inFlight counts the operations of the calls that are under way.
func (m *Machine) inFlight() (operations int) {
	for _, c := range m.calls {
		operations += len(c.Ops)
	}
	return operations
}

// adapt follows the answer to a call. What a slow master has yet to run is a queue in which a renewal cannot
// go first and nothing can be shed. So while calls wait there, the budget halves, and the queue stands in the backlog.
func (m *Machine) adapt(now time.Time, c *Call) {
	took := now.Sub(c.start)
	switch queued := took - m.distance.Least(); {
	case c.load > smallBatch && queued > crowdedDelay:
		m.budget = max(leastBudget, min(m.budget, c.load/2))
	case queued < crowdedDelay/2:
		m.budget = min(m.budget+max(len(c.Ops), leastBudget), m.mostCalls*script.MaxBatch)
	}
	if len(c.Ops) > 0 {
		m.speed.observe(now, c)
	}
	if m.backlog.oldestArrival(now) <= targetDelay+m.distance.Least() {
		m.aboveSince, m.overloaded = time.Time{}, m.overloaded && now.Sub(m.aboveAt) < calmLength
		return
	}
	if m.aboveAt = now; m.aboveSince.IsZero() {
		m.aboveSince = now
	}
	m.overloaded = m.overloaded || now.Sub(m.aboveSince) >= burstLength
}

// Overloaded reports whether Sheds may be true.
//
// As in CoDel, a queue is bad only if it stands while answers arrive: a burst drains by itself,
// and a master that is silent, or a connection that is being opened, is another matter. Overload
// then outlasts the queue, since the callers that were shed are about to come back, and are no new burst.
func (m *Machine) Overloaded() bool { return m.overloaded }

// Sheds reports whether a new attempt should not be made, whose caller waits
// until deadline unless that is zero. An overloaded lane keeps its queue short,
// and keeps it for attempts that have time to finish, which are mostly the newest.
//
// The lane does not shed attempts itself. Each lane would pick others, and few
// would keep a majority, so the client asks the lanes before it sends to any.
func (m *Machine) Sheds(now, deadline time.Time) bool {
	if !m.overloaded || !m.Healthy() {
		return false
	}
	perOperation := m.speed.perOperation()
	// Each acquire that is sent will need room for its release too.
	delay := perOperation * time.Duration(m.backlog.sendable()+len(m.backlog.arrivals))
	// An attempt needs time for the call in flight, its own, a second round, and one more as a margin.
	const calls = 4
	hurried := !deadline.IsZero() && deadline.Sub(now) < delay+calls*max(m.distance.Least(), perOperation*time.Duration(m.inFlight()))
	sheds := delay > targetDelay || hurried
	// Shedding keeps the queue short, and so hides the overload. But a caller whose time is too short even for an empty lane shows none.
	if sheds && delay > targetDelay/4 {
		m.aboveAt = now
	}
	return sheds
}
