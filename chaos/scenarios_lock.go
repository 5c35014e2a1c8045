package chaos

import (
	"fmt"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/chaos/internal/worker"
)

// The scenarios here break other Redis locks. The lock must stand them alone, so none has a fence.

func emptyRestart() Scenario {
	return Scenario{
		Name:  "empty-restart",
		Title: "A master crashes and restarts without its data",
		Story: "A holds the lock on M1, M2 and M3. M3 restarts empty, and B asks. If M3 may vote, B wins M3, M4 and M5. " +
			"Redfence keeps M3 out until A's lock has been copied back to it, so B is refused both before and after.",
		Control:  withoutMembership,
		Defended: lockAlone, Expect: []Violation{TwoHolders, LostUpdate},
		Script: func(s *Stage) {
			a, b := holdBareMajority(s)
			s.Master(3).Restart(false)
			challenge(s, a, b)
		},
	}
}

func failover() Scenario {
	return Scenario{
		Name:  "failover",
		Title: "A master fails over to a lagging replica",
		Story: "A takes the lock while the replica of M1 lags. M1 dies, and the replica takes its address without A's key. " +
			"A lock on M1 alone now goes to B too. Under redfence A has only M1, M2 and M3, and B is still refused.",
		Control:  Setup{Label: "the usual lock, on M1 and its replica", Lock: SingleNode, Fence: Unfenced},
		Defended: lockAlone, Expect: []Violation{TwoHolders, TokenReused, LostUpdate},
		Script: func(s *Stage) {
			a, b := s.Worker("A"), s.Worker("B")
			s.Master(1).addLaggingReplica()
			if s.Defended() {
				a.Partition(4, 5)
			}
			a.Acquire(stock, longLease)
			a.Read()
			s.Master(1).failOver()
			challenge(s, a, b)
		},
	}
}

// challenge has b ask for the lock that a holds, while a master lacks its data
// and once it is a member again. Then a finishes, and b has its turn.
func challenge(s *Stage, a, b *Worker) {
	intrudes := func() bool {
		got := b.insist(stock, longLease)
		if got {
			b.update()
		}
		return got
	}
	if !intrudes() {
		s.AwaitMembers()
		intrudes()
	}
	a.Write()
	a.Release()
	b.Acquire(stock, longLease)
	b.update()
}

func pausedAcquire() Scenario {
	return Scenario{
		Name:  "paused-acquire",
		Title: "The client is paused while its grants are in flight",
		Story: "The masters grant A the lock, and A is stopped before it reads their replies. The keys expire, and B acquires. " +
			"A wakes to its grants. Redfence counts the lease from before it asked, so it knows that they are worthless.",
		Control:  Setup{Label: "Redlock that counts the lease from the replies", Lock: noClockCheck, Fence: Unfenced},
		Defended: lockAlone, Expect: []Violation{TwoHolders, LostUpdate},
		Script: func(s *Stage) {
			a, b := s.Worker("A"), s.Worker("B")
			a.Acquire(stock, longLease) // from here on a request is a lock's, and no handshake
			a.update()
			a.holdReplies()
			a.begin(worker.Order{Verb: worker.Try, Names: []string{stock}, TTL: shortLease})
			a.awaitOutages()
			a.Pause()
			a.Heal()
			b.Acquire(stock, longLease)
			b.Read()
			a.Resume()
			if a.finish("acquire") {
				a.update()
			}
			b.Write()
			b.Release()
		},
	}
}

func tokenOrder() Scenario {
	return Scenario{
		Name:  "token-order",
		Title: `"Highest INCR" tokens go backwards`,
		Story: "Four workers take the lock in turn, on the majorities 123, 124, 125 and 345. The highest counter among the grants " +
			"gives them 1, 2, 3 and 2, with nothing crashed and no clock wrong. Redfence has a majority endorse each token.",
		Control:  Setup{Label: "Redlock with the highest INCR as token", Lock: HighestIncr, Fence: Unfenced},
		Defended: lockAlone, Expect: []Violation{TokenOrder, TokenReused},
		Script: func(s *Stage) {
			unreachable := [][]int{{4, 5}, {3, 5}, {3, 4}, {1, 2}}
			workers := s.crew(len(unreachable))
			for i, w := range workers {
				w.Partition(unreachable[i]...)
			}
			for _, w := range workers {
				w.Acquire(stock, longLease)
				w.update()
			}
		},
	}
}

func countedSemaphore() Scenario {
	return Scenario{
		Name:  "counted-semaphore",
		Title: "A count on each master admits too many holders",
		Story: "The limit is two, and three workers ask on the majorities 123, 345 and 124. No master sees more than two of them, " +
			"so a count on each admits all three. WithLimit takes each slot on a majority, and C gets one only when A leaves.",
		Control:  Setup{Label: "Redlock with a count on each master", Lock: countOnEach, Fence: Unfenced},
		Defended: Setup{Label: "redfence WithLimit, token not checked", Lock: Redfence, Fence: Unfenced},
		Expect:   []Violation{tooManyHolders},
		Script: func(s *Stage) {
			ask := func(w *Worker, verb worker.Verb) bool {
				return w.do(worker.Order{Verb: verb, Kind: history.Limited, Limit: 2, Names: []string{"licence"}, TTL: longLease})
			}
			a, b, c := s.Worker("A"), s.Worker("B"), s.Worker("C")
			a.Partition(4, 5)
			b.Partition(1, 2)
			c.Partition(3, 5)
			ask(a, worker.Acquire)
			ask(b, worker.Acquire)
			admitted := ask(c, worker.Try)
			a.update()
			if !admitted {
				ask(c, worker.Acquire)
			}
			b.update()
			c.update()
		},
	}
}

// crew starts workers named A, B and so on.
func (s *Stage) crew(size int) []*Worker {
	workers := make([]*Worker, size)
	for i := range workers {
		workers[i] = s.Worker(fmt.Sprintf("%c", 'A'+i))
	}
	return workers
}
