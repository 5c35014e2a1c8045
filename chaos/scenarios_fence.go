package chaos

import (
	"time"

	"github.com/redfence/redfence/chaos/internal/worker"
)

// The scenarios here get past any lock. Only the fence protects the resource.

func pausedHolder() Scenario {
	return Scenario{
		Name:  "paused-holder",
		Title: "The holder is paused past its lease, then writes",
		Story: "A reads the stock and is stopped, as by a long garbage collection. Its lease runs out, and B updates the stock. " +
			"A wakes and writes. No lock can keep both from being in the critical section; the store can refuse A's token.",
		Control: unfenced, Defended: fenced, Expect: []Violation{LostUpdate, NotLinearizable},
		Script: overtakeWhilePaused((*Worker).Acquire),
	}
}

func pausedLeader() Scenario {
	return Scenario{
		Name:  "paused-leader",
		Title: "The leader is paused past its lease, then writes",
		Story: "A wins an election, reads the stock and is stopped. B is elected and updates the stock. " +
			"A wakes in the middle of its work, and writes. An election cannot prevent that; the store can refuse A's term.",
		Control:  Setup{Label: "election, term not checked", Lock: Redfence, Fence: Unfenced},
		Defended: Setup{Label: "election, term checked by the store", Lock: Redfence, Fence: Fenced},
		Expect:   []Violation{LostUpdate, NotLinearizable},
		Script:   overtakeWhilePaused((*Worker).lead),
	}
}

func overtakeWhilePaused(take func(w *Worker, name string, ttl time.Duration)) func(*Stage) {
	return func(s *Stage) {
		a, b := s.Worker("A"), s.Worker("B")
		take(a, stock, shortLease)
		a.Read()
		a.Pause()
		take(b, stock, longLease)
		b.update()
		a.Resume()
		a.Write()
		a.Release()
	}
}

func delayedWrite() Scenario {
	return Scenario{
		Name:  "delayed-write",
		Title: "A write is delayed in the network past the lease",
		Story: "A sends its write in good time, under a fixed lease, and the network keeps it. The lease ends, and B updates the stock. " +
			"Then A's write arrives. Nothing that A could have checked would help; only the store can tell that it is late.",
		Control: unfenced, Defended: fenced, Expect: []Violation{LostUpdate, NotLinearizable},
		Script: func(s *Stage) {
			a, b := s.Worker("A"), s.Worker("B")
			a.do(worker.Order{Verb: worker.Acquire, Names: []string{stock}, TTL: shortLease, Fixed: true})
			a.Read()
			a.holdStoreTraffic()
			a.begin(worker.Order{Verb: worker.Write})
			a.awaitOutages()
			b.Acquire(stock, longLease)
			b.update()
			a.Heal()
			a.finish("write")
			a.Release()
		},
	}
}

func clockJump() Scenario {
	return Scenario{
		Name:  "clock-jump",
		Title: "A master's clock jumps forward",
		Story: "A holds the lock on M1, M2 and M3. The clock of M3 jumps an hour, which expires A's key there, and B wins M3, M4 and M5. " +
			"Both runs have two holders with validity left: redfence cannot prevent that. B's token is still the higher, so the store refuses A.",
		Control: unfenced, Defended: fenced, Expect: []Violation{LostUpdate, NotLinearizable}, FakeClock: true,
		Script: func(s *Stage) {
			a, b := holdBareMajority(s)
			s.Master(3).JumpClock(time.Hour)
			b.Acquire(stock, longLease)
			b.update()
			a.Write()
			a.Release()
		},
	}
}

func writeOnlyFence() Scenario {
	return Scenario{
		Name:  "write-only-fence",
		Title: "A fence on writes alone loses an update",
		Story: "A reads and is paused past its lease. B reads, A writes, B writes. The writes come in token order, so a fence on writes " +
			"passes both, and B overwrites what it never saw. When B's read raises the mark too, A's write is refused.",
		Control:  Setup{Label: "redfence, token checked on writes only", Fence: WritesOnly},
		Defended: Setup{Label: "redfence, token checked on reads and writes", Fence: Fenced},
		Expect:   []Violation{LostUpdate, NotLinearizable},
		Script: func(s *Stage) {
			a, b := s.Worker("A"), s.Worker("B")
			a.Acquire(stock, shortLease)
			a.Read()
			a.Pause()
			b.Acquire(stock, longLease)
			b.Read()
			a.Resume()
			a.Write()
			a.Release()
			s.require(b.Write(), "the store rejected B, the latest holder")
			b.Release()
		},
	}
}

// holdBareMajority has A take the stock on masters 1 to 3 only, and read it.
func holdBareMajority(s *Stage) (a, b *Worker) {
	a, b = s.Worker("A"), s.Worker("B")
	a.Partition(4, 5)
	a.Acquire(stock, longLease)
	a.Read()
	return a, b
}
