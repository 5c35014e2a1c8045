package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
)

const (
	// MaxSoak is the longest soak. Its history is kept in memory.
	MaxSoak = 2 * time.Hour
	// controlSoak is all that the control needs to lose updates.
	controlSoak = 20 * time.Second
	soakReport  = 30 * time.Second
)

// Soak returns a scenario that mixes every kind of fault for d, which must be
// from a second to MaxSoak, and then finishes its round and adds a closing one.
// The seed fixes the kinds, order and lengths of the faults; how they meet the
// workers is up to the scheduler.
func Soak(d time.Duration, seed uint64) (Scenario, error) {
	if d < time.Second || d > MaxSoak {
		return Scenario{}, fmt.Errorf("chaos: a soak lasts from 1s to %v, not %v", MaxSoak, d)
	}
	return Scenario{
		Name:  "soak",
		Title: "All faults, mixed by a seed",
		Story: "Five workers update counters, move money between accounts, hold jobs and use every other kind of lock. Each round strikes masters, links and workers at once, " +
			"heals them, and demands that every name be granted again. The control stops after 20 s.",
		Control:  Setup{Label: "redfence WithoutMembership, token not checked", Lock: WithoutMembership, Fence: Unfenced},
		Defended: fenced, Expect: []Violation{LostUpdate},
		FakeClock: true, printCounts: true, withAOF: []int{2, 4}, minUpdates: 10 + int(min(d, controlSoak).Seconds()),
		Script: func(s *Stage) {
			s.measure("seed", "%d", seed)
			length := d
			if !s.Defended() {
				length = min(d, controlSoak)
			}
			s.say(fmt.Sprintf("seed %d, for %v", seed, length))
			newNemesis(s, length, seed).run(length)
		},
	}, nil
}

// nemesis breaks a stage in rounds. It stays within what redfence promises to
// survive: a round ends only when every master is a member again.
type nemesis struct {
	*Stage
	random  *rand.Rand
	traffic traffic

	rounds       deck[func()]
	masterFaults deck[func(*Master) (heal func())]
	linkFaults   deck[func(w *Worker, master int)]
	workerFaults deck[func() (heal func())]
}

func newNemesis(s *Stage, length time.Duration, seed uint64) *nemesis {
	n := &nemesis{Stage: s, random: rand.New(rand.NewPCG(seed, 0)), traffic: newTraffic(s, length, seed)}
	n.rounds.cards = append(slices.Repeat([]func(){n.strikeMinority}, 5), n.strikeMajority, n.rollUngated, n.splitAFailover, n.shrinkAndGrow)
	n.masterFaults.cards = []func(*Master) func(){pauseMaster, wipeMaster, crashMaster, crashMaster, failOverMaster, n.jumpMaster}
	n.linkFaults.cards = []func(*Worker, int){
		func(w *Worker, master int) { w.Partition(master) },
		func(w *Worker, master int) { w.Delay(n.between(10*time.Millisecond, 400*time.Millisecond), master) },
		func(w *Worker, _ int) { w.holdStoreTraffic() },
		(*Worker).blackout,
		(*Worker).dropConnections,
	}
	n.workerFaults.cards = []func() func(){n.pauseBusyHolder, n.pauseAnyWorker, n.killAnyWorker}
	return n
}

func (n *nemesis) run(length time.Duration) {
	for _, w := range n.crew(soakWorkers) {
		n.traffic.start(w)
	}
	n.overtakeAHolder()
	for round, said := 1, n.now(); round == 1 || n.now() < length; round++ {
		n.rounds.draw(n.random)()
		n.AwaitMembers()
		n.demand(50, healingLimit, n.traffic.names...)
		if n.now()-said >= soakReport {
			said = n.now()
			n.sayCounts(round)
		}
	}
	if n.Defended() { // the control has shown what it must
		n.rollUnderLongLeases(min(masterCount, 1+int(length/(10*time.Second))))
	}
	n.measureKinds()
}

// measureKinds shows what the checkers of each kind had to judge, and fails if that is nothing.
func (n *nemesis) measureKinds() {
	leases, terms := map[history.LockKind]int{}, 0
	n.recorder.with(func(h *history.History) {
		for _, lease := range h.Leases {
			leases[lease.Kind]++
		}
		terms = len(h.Terms)
	})
	var counts []string
	for _, kind := range []history.LockKind{history.Plain, history.Multi, history.Shared, history.Limited, history.Once, history.Ensure, history.Election} {
		n.require(leases[kind] > 0, "no lock of the kind %s was granted", kind)
		counts = append(counts, fmt.Sprintf("%s %d", kind, leases[kind]))
	}
	n.require(terms > 0, "no observer saw a leader")
	n.measure("leases", "%s; terms observed %d", strings.Join(counts, ", "), terms)
}

// overtakeAHolder opens with what the control is sure to fail.
func (n *nemesis) overtakeAHolder() {
	for range 2 {
		n.pauseBusyHolder()()
		n.demand(50, healingLimit)
	}
}

func (n *nemesis) sayCounts(rounds int) {
	var text string
	n.recorder.with(func(h *history.History) {
		text = fmt.Sprintf("%v: %d rounds, %d faults, %d leases", n.now().Round(time.Second), rounds, len(h.Faults), len(h.Leases))
	})
	n.say(text)
}

func (n *nemesis) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(n.random.Int64N(int64(most-least)))).Round(time.Millisecond)
}
