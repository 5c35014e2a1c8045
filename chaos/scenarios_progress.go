package chaos

import (
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/chaos/internal/worker"
)

const (
	// serviceLimit is how long work may stand still while a majority is up.
	serviceLimit = 8 * time.Second
	// healingLimit also allows for masters to be repaired.
	healingLimit = 30 * time.Second
	// repairAllowance is the time given to a repair that may rightly be refused.
	repairAllowance = 10 * time.Second
)

// steady is a load light enough to follow on a timeline.
var steady = worker.Load{Choices: [][]string{{stock}}, TTL: shortLease, Hold: 150 * time.Millisecond, Rest: 100 * time.Millisecond}

func mastersDie() Scenario {
	return Scenario{
		Name:  "masters-die",
		Title: "A minority dies, then a majority, and they come back",
		Story: "Two workers keep updating. M1 and M2 die, and work must go on. M3 dies too, and C must be refused. " +
			"They return, one empty, one from an old snapshot and one from its append-only file, and work must resume.",
		Control:  Setup{Label: "the usual lock, on M1", Lock: SingleNode, Fence: Unfenced},
		Defended: fenced, Expect: []Violation{noProgress}, withAOF: []int{3},
		Script: func(s *Stage) {
			workers := s.crew(3)
			workers[0].work(steady)
			workers[1].work(steady)
			s.demand(2, serviceLimit)
			s.Master(2).Snapshot()
			s.demand(2, serviceLimit)
			s.Master(1).Kill()
			s.Master(2).Kill()
			s.demand(5, serviceLimit)

			s.Master(3).Kill()
			s.require(!workers[2].TryAcquire("a free name", shortLease), "C got a lock from two masters of five")
			s.sleep(shortLease) // the outage outlasts any lease that it caught

			s.Master(1).Restart(false)
			s.Master(2).Restart(true)
			s.Master(3).Restart(true)
			back := s.now()
			s.demand(5, healingLimit)
			s.measureWait("from the last restart to the next grant", back)
			s.AwaitMembers()
		},
	}
}

func holderCrash() Scenario {
	return Scenario{
		Name:  "holder-crash",
		Title: "The holder crashes",
		Story: "A holds a 2 s lease for longer than that, renewing it while B waits, and is then killed. " +
			"B gets the lock when A's last lease ends, and no sooner. A lock with no lease stays taken for good.",
		Control:  Setup{Label: "Redlock with no expiry", Lock: noExpiry, Fence: Unfenced},
		Defended: lockAlone, Expect: []Violation{noProgress},
		Script: func(s *Stage) {
			a, b := s.Worker("A"), s.Worker("B")
			a.Acquire(stock, shortLease)
			a.Read()
			a.Write()
			b.work(steady)
			s.sleep(shortLease * 5 / 4)
			crash := s.now()
			a.Kill()
			s.demand(1, serviceLimit)
			s.measureWait("from the crash to the next grant", crash)
		},
	}
}

func (s *Stage) measureWait(name string, since time.Duration) {
	if lease, granted := s.firstGrant(since); granted {
		s.measure(name, "%.2f s", (lease.From - since).Seconds())
	} else {
		s.measure(name, "none in %.0f s", (s.now() - since).Seconds())
	}
}

var accounts = []string{"x", "y", "z"}

// openAccounts returns every ordered pair of them.
func (s *Stage) openAccounts() (pairs [][]string) {
	const opening = 1000
	for _, from := range accounts {
		s.store.Open(from, opening)
		for _, to := range accounts {
			if from != to {
				pairs = append(pairs, []string{from, to})
			}
		}
	}
	s.recorder.with(func(h *history.History) {
		h.Ledger = history.Ledger{Accounts: accounts, Total: opening * int64(len(accounts))}
	})
	return pairs
}

func transfers() Scenario {
	return Scenario{
		Name:  "transfers",
		Title: "Transfers between accounts, with masters and workers killed midway",
		Story: "Each transfer locks two of three accounts, in either order. First A is paused in one while B makes another. Then four workers " +
			"run freely, one is killed between its read and its write, and two masters are killed and come back empty. " +
			"Transfers must go on, and the total must not change.",
		Control:  Setup{Label: "locks taken one by one as listed, token not checked", Lock: unordered, Fence: Unfenced},
		Defended: Setup{Label: "multilock, tokens checked by the store"},
		Expect:   []Violation{noProgress, wrongTotal},
		Script: func(s *Stage) {
			load := worker.Load{Choices: s.openAccounts(), TTL: shortLease, Hold: 40 * time.Millisecond, Rest: 20 * time.Millisecond}
			workers := s.crew(4)
			a, b, c := workers[0], workers[1], workers[2]
			a.do(worker.Order{Verb: worker.Acquire, Names: []string{"x", "y"}, TTL: shortLease})
			a.Read()
			a.Pause()
			b.do(worker.Order{Verb: worker.Acquire, Names: []string{"z", "y"}, TTL: longLease})
			b.update()
			a.Resume()
			a.Write()
			a.Release()

			c.do(worker.Order{Verb: worker.Acquire, Names: []string{"z", "x"}, TTL: shortLease})
			c.Read()
			a.work(worker.Load{Choices: [][]string{{"x", "y"}}, TTL: load.TTL, Hold: load.Hold})
			b.work(worker.Load{Choices: [][]string{{"y", "x"}}, TTL: load.TTL, Hold: load.Hold})
			workers[3].work(load)
			c.Kill()
			s.Worker(c.name).work(load)
			s.Master(1).Kill()
			s.demand(20, 2*serviceLimit)
			s.Master(2).Restart(false)
			s.Master(1).Restart(false)
			s.AwaitMembers()
			if s.Defended() { // the control has been at a standstill long enough
				s.demand(20, 2*serviceLimit)
			}
		},
	}
}
