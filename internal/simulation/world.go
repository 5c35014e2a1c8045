package simulation

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

// Result is the outcome of one schedule.
type Result struct {
	Masters   int
	Reached   map[Milestone]int
	Violation *Violation // the first, or nil
}

// Simulator plays schedules, one at a time. The zero value is ready to use.
type Simulator struct{ scheduler scheduler }

// Close ends the simulator's coroutines.
func (s *Simulator) Close() {
	for _, p := range s.scheduler.spare {
		p.stop()
	}
	s.scheduler.spare = nil
}

// Run plays the schedule of seed. It writes every step to trace, unless that is nil.
func (s *Simulator) Run(seed uint64, flaw Flaw, trace io.Writer) Result {
	s.scheduler.now = 0
	w := newWorld(&s.scheduler, seed, flaw, trace)
	for _, c := range w.clients {
		w.spawn(c.run)
	}
	w.after(0, w.injectFaults)
	w.drain()
	w.spawn(w.heal)
	w.drain()
	return Result{Masters: len(w.masters), Reached: w.reached, Violation: w.checker.violation}
}

type world struct {
	*scheduler
	climate
	random  *rand.Rand
	flaw    Flaw
	trace   io.Writer
	masters []*master
	clients []*client
	checker *checker
	reached map[Milestone]int
}

func newWorld(s *scheduler, seed uint64, flaw Flaw, trace io.Writer) *world {
	w := &world{scheduler: s, random: rand.New(rand.NewPCG(seed, 0)), flaw: flaw, trace: trace, reached: map[Milestone]int{}}
	w.climate, w.checker = drawClimate(w.random), newChecker(w)
	// Any two clocks are just inside the 1% that quorum.Drift allows.
	rate := func() float64 { return oneOf(w.random, 0.9951, 1, 1.0049) }
	for i := range w.masterCount {
		w.masters = append(w.masters, &master{world: w, index: i, rate: rate(), run: 1})
	}
	for i := range w.clientCount {
		w.clients = append(w.clients, &client{world: w, index: i, rate: rate(), skew: w.upTo(2*w.skew) - w.skew})
	}
	w.log("seed %d: %+v", seed, w.climate)
	return w
}

// heal runs after the last fault and the last stray message.
func (w *world) heal(p *process) {
	const maxRepairs = 3 // one marks, one admits a majority, and one the rest
	c := w.clients[0]
	p.sleep(2*w.ttl + maxStall) // every master is up, and every lease has ended
	for range maxRepairs {
		p.sleep(c.repair(p, false).Plan.Wait * 102 / 100)
	}
	if out := w.outsiders(); out != 0 {
		w.checker.violate(Heals, "masters %b are still not members", out)
	}
	for name := range w.names {
		if c.acquire(p, name, time.Second) == nil {
			w.checker.violate(Heals, "name %d cannot be taken", name)
		}
	}
}

func (w *world) slot(name int) int {
	if w.sharedCounter {
		return 0
	}
	return name
}

func (w *world) reach(milestone Milestone) { w.reached[milestone]++ }

func (w *world) log(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%10.6f  %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func scale(d time.Duration, rate float64) time.Duration { return time.Duration(float64(d) * rate) }
