package simulation

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/redlock"
)

const (
	ms     = time.Millisecond
	second = time.Second
)

// Scenario is a family of schedules, of which a seed picks one.
type Scenario struct {
	Name string
	// Weight is its share of the schedules.
	Weight int
	play   func(*world)
}

// Result is what one schedule showed.
type Result struct {
	Violations []Violation
	// Reached counts what happened, since a schedule in which nothing does keeps every promise.
	Reached map[Milestone]int
	Trace   []string
}

// Milestone is something that a schedule can reach: a fault, a call that
// succeeded, or OnTarget.
type Milestone string

// OnTarget means that a scenario brought about the situation that it is for.
const OnTarget Milestone = "on target"

// world is one schedule. Its random belongs to the scenario's own goroutine.
type world struct {
	random
	began   time.Time
	wire    bool
	options []redlock.Option // of every client; set before the first
	tasks   sync.WaitGroup   // callers, and faults that have yet to end

	mu      sync.Mutex
	group   []*master // where the right addresses lead now
	masters []*master // those, and all others that ever ran
	clients []*client
	names   []string // of every lock that was asked for
	longest time.Duration
	numbers map[string]int // stand for random values in the trace
	quality quality
	judge   judge
	result  Result
}

// Play runs one schedule. Call it in a synctest bubble. With wire, the trace
// also shows every command and reply.
func (s Scenario) Play(seed uint64, wire bool) Result {
	w := &world{
		random: newRandom(seed, uint64(crc32.ChecksumIEEE([]byte(s.Name)))), began: time.Now(), wire: wire,
		numbers: map[string]int{}, judge: newJudge(), result: Result{Reached: map[Milestone]int{}},
	}
	w.quality = quality{latency: oneOf(w.random, ms/10, ms, 4*ms)}
	s.play(w)
	w.tasks.Wait()
	if !w.violated() {
		w.checkHealing()
	}
	w.shutDown()
	return w.result
}

func (w *world) now() time.Duration { return time.Since(w.began) }

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) log(format string, args ...any) { w.locked(func() { w.logLocked(format, args...) }) }

func (w *world) logLocked(format string, args ...any) {
	w.result.Trace = append(w.result.Trace, fmt.Sprintf("%10.6f  ", w.now().Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) reach(m Milestone) { w.locked(func() { w.result.Reached[m]++ }) }

// within reports whether condition, which runs under mu, came true in time.
func (w *world) within(limit time.Duration, condition func() bool) (met bool) {
	for end := w.now() + limit; ; time.Sleep(10 * ms) {
		w.locked(func() { met = condition() })
		if met || w.now() >= end {
			return met
		}
	}
}

// start makes n blank masters the group.
func (w *world) start(n int) {
	for range n {
		m := w.newMaster("")
		w.locked(func() { w.group = append(w.group, m) })
	}
}

// found starts n masters and makes them all members.
func (w *world) found(n int) {
	w.start(n)
	w.repair()
}

// startOrFound sometimes leaves the founding to the workload, so that faults meet it too.
// Its wait takes a third of such a schedule, in which no lock is held.
func (w *world) startOrFound(n int) {
	if w.start(n); w.chance(0.7) {
		w.repair()
	}
}

// foundingWait is how long blank masters wait before they become a group.
const foundingWait = 3 * second

// newServers skips that wait. It is only for the first founding of a schedule.
var newServers = engine.Option[redlock.Option](func(c *engine.Config) { c.NewServers = true })

// repair has an operator's client make every master a member.
func (w *world) repair() { w.expectRepaired(w.tryRepair()) }

const repairLimit = 90 * second // a Recover waits a minute at most

func (w *world) tryRepair(opts ...redlock.Option) error {
	operator := w.newClient(w.random, w.group, opts...)
	defer operator.close()
	ctx, cancel := context.WithTimeout(context.Background(), repairLimit)
	defer cancel()
	return operator.Repair(ctx)
}

func (w *world) expectRepaired(err error) {
	w.expect(Heals, err == nil, "the group is not whole after %v of repair: %v", repairLimit, err)
}

// foundKnowing founds a group whose clients never take it for a new one, and
// whose masters all know of a lease of longest. A Recover then waits long enough.
func (w *world) foundKnowing(n int, longest time.Duration) {
	w.found(n)
	w.options = []redlock.Option{redlock.WithExistingGroup()}
	c := w.clientOn(w.group...)
	held := c.acquire(mainName, lease{ttl: longest}, patience)
	time.Sleep(50 * ms)
	held.release()
	c.close()
	for _, m := range w.group {
		m.save()
	}
}

// checkHealing ends the faults, and expects a whole group and free names.
func (w *world) checkHealing() {
	w.log("the faults end")
	var strangers []*client
	w.locked(func() {
		w.quality.slow, w.quality.broken = 0, 0
		for _, c := range w.clients {
			if !slices.Equal(c.mastersLocked(), w.group) {
				strangers = append(strangers, c)
			}
		}
	})
	for _, c := range strangers {
		c.crash()
	}
	for _, c := range w.liveClients() {
		c.reachOnly(w.group...)
	}
	err := w.tryRepair()
	if err != nil && w.needsReplacedMaster() {
		w.recoverWithoutStrays()
		err = w.tryRepair()
	}
	w.expectRepaired(err)
	// A clock that was set back keeps its keys for longer.
	w.expectFree(NamesFree, w.longest+20*second, w.names...)
	w.expect(Heals, w.within(30*second, func() bool {
		return !slices.ContainsFunc(w.group, func(m *master) bool { return !admitted(m.server) && !spare(m.server) })
	}), "a master is no member, though Repair has returned")
}

// needsReplacedMaster reports whether the group has too few members for a rejoin, and too few others for
// a Recover without a master whose seat a server at another address has taken. That server may be granting
// with the members, so the group must stop until an operator acts.
func (w *world) needsReplacedMaster() (needs bool) {
	w.locked(func() {
		outsiders, replaced, n := outsidersLocked(w.group), 0, len(w.group)
		for _, m := range w.group {
			if !m.memberLocked() && w.judge.displaced[m.address] {
				replaced++
			}
		}
		needs = n-outsiders < majority(n) && outsiders >= majority(n) && outsiders-replaced < majority(n)
	})
	return needs
}

// recoverWithoutStrays is what that operator does: stop the servers that are not listed, and force a recovery.
func (w *world) recoverWithoutStrays() {
	w.reach("a replaced master needs an operator")
	for _, m := range w.masters {
		if !slices.Contains(w.group, m) {
			m.kill()
		}
	}
	operator := w.newClient(w.random, w.group)
	defer operator.close()
	operator.forceRecover(repairLimit)
}

// expectFree has a new client take and release each name.
func (w *world) expectFree(check Check, limit time.Duration, names ...string) {
	c := w.newClient(w.random, w.group)
	defer c.close()
	for _, name := range names {
		h := c.acquire(name, lease{ttl: second}, limit)
		w.expect(check, h != nil, "no one holds %q, and it could not be had in %v", name, limit)
		h.release()
	}
}

// expectAbsent looks for the key and the entry of a name that has been released.
func (w *world) expectAbsent(check Check, m *master, name string) {
	w.locked(func() {
		if m.server.Get(prefix+name) != "" || m.server.Field(stateKey, entryField+name) != "" {
			w.violateLocked(check, "%s has the released lock %q", m, name)
		}
	})
}

func (w *world) shutDown() {
	w.log("the schedule ends")
	steps := len(w.result.Trace)
	for _, c := range w.liveClients() {
		c.crash()
	}
	w.tasks.Wait()
	for _, m := range w.masters {
		m.kill()
	}
	time.Sleep(time.Minute) // the bubble must outlast go-redis's timeouts and the late packets
	w.locked(func() { w.result.Trace = w.result.Trace[:steps] })
}

// must stops at a fault of the simulation itself.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
