package chaos

import (
	"slices"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/chaos/internal/worker"
	"github.com/redfence/redfence/internal/testbed"
)

func jepsen() Scenario {
	const (
		pauses      = 3
		pauseEvery  = 5 * time.Second
		pauseLength = 3 * time.Second
	)
	return Scenario{
		Name:  "jepsen",
		Title: "Jepsen's lock workload for etcd 3.4.3",
		Story: "Five processes add to a shared set by read, modify and write, under 2 s leases. Every 5 s the holder is paused for 3 s. " +
			"Jepsen lost about 18% of acknowledged updates with etcd's lock. The share depends on whose write comes last after each pause, so it varies from run to run.",
		Control: unfenced, Defended: fenced, Expect: []Violation{LostUpdate, NotLinearizable}, minUpdates: 15, keepSet: true,
		Script: func(s *Stage) {
			accesses := s.recorder.since()
			for _, w := range s.crew(5) {
				w.work(worker.Load{Choices: [][]string{{"set"}}, TTL: shortLease, Hold: 100 * time.Millisecond})
			}
			s.sleep(pauseEvery - pauseLength)
			for range pauses {
				start := s.now()
				resume := s.pauseAHolder("set")
				s.sleep(pauseLength)
				resume()
				s.demand(5, healingLimit)
				s.sleep(start + pauseEvery - s.now())
			}
			s.measureLostShare(accesses(), "set")
		},
	}
}

// measureLostShare counts as Jepsen did, by the members of the set, and so apart from the checker.
func (s *Stage) measureLostShare(accesses []history.Access, name string) {
	set := s.store.Values()[name].Set
	var updates, lost int
	for _, a := range accesses {
		if a.IsUpdate() {
			updates++
			if !slices.Contains(set, a.ID) {
				lost++
			}
		}
	}
	s.measure("acknowledged updates missing from the set", "%d of %d (%.0f%%)", lost, updates, 100*float64(lost)/float64(updates))
	s.require(lost == 0 || !s.Defended(), "the set lacks %d acknowledged updates", lost)
}

// pauseAHolder stops a working worker between its read and its write of one of
// names. resume waits until another has updated what it read, and lets it go on.
func (s *Stage) pauseAHolder(names ...string) (resume func()) {
	var holder *Worker
	s.await("a worker to be between a read and a write", func() bool {
		at := slices.IndexFunc(s.workers, func(w *Worker) bool { return w.stopIfMidway(names) })
		if at >= 0 {
			holder = s.workers[at]
		}
		return at >= 0
	})
	holder.notePause()
	accesses, read := s.recorder.since(), s.store.Latest(holder.name)
	return func() {
		s.await("a rival to overtake "+holder.name, func() bool {
			return slices.ContainsFunc(accesses(), func(a history.Access) bool { return a.IsUpdate() && a.Name == read.Name && a.Call > read.Return })
		})
		holder.Resume()
	}
}

func (w *Worker) stopIfMidway(names []string) bool {
	const inFlight = 20 * time.Millisecond // for a write that was sent before the stop
	s := w.stage
	midway := func() bool {
		latest := s.store.Latest(w.name)
		return slices.Contains(names, latest.Name) && !latest.Write && !latest.Rejected
	}
	if !midway() || w.process == nil || w.pause != nil {
		return false
	}
	s.must(testbed.Suspend(w.process.cmd.Process))
	s.sleep(inFlight)
	if midway() {
		return true
	}
	s.must(testbed.Continue(w.process.cmd.Process))
	return false
}
