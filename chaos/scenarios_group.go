package chaos

import (
	"time"

	"github.com/redfence/redfence/chaos/internal/worker"
)

// The scenarios here make a group lose track of who its members are. None has a
// fence, which could not help: two halves of a group can issue the same token.

var withoutMembership = Setup{Label: "redfence WithoutMembership", Lock: WithoutMembership, Fence: Unfenced}

func splitFailover() Scenario {
	return Scenario{
		Name:  "split-failover",
		Title: "A master fails over, and the old one still serves a client",
		Story: "The replica of M1 is promoted, but A stays with the old server. A reaches that, M2 and M3, and B reaches the new M1, M4 and M5: " +
			"two majorities with no server in common. Under redfence the others know that the old M1 was replaced, so its vote does not count.",
		Control: withoutMembership, Defended: lockAlone, Expect: []Violation{TwoHolders, LostUpdate},
		Script: func(s *Stage) {
			a, b := s.Worker("A"), s.Worker("B")
			a.Partition(4, 5)
			end := s.Master(1).SplitFailover(a)
			askOnBothSides(s, a, b, end)
		},
	}
}

func wrongList() Scenario {
	return Scenario{
		Name:  "wrong-list",
		Title: "One client has a wrong address in its list",
		Story: "B's list has a blank server in place of M1. A reaches M1, M2 and M3, and B reaches the stranger, M4 and M5. " +
			"Under redfence only one of the two servers can vote as M1, and the client of the other finds no quorum.",
		Control: withoutMembership, Defended: lockAlone, Expect: []Violation{TwoHolders, LostUpdate},
		Script: func(s *Stage) {
			a, b := s.Worker("A"), s.Worker("B")
			a.Partition(4, 5)
			askOnBothSides(s, a, b, b.Misdirect(1))
		},
	}
}

// askOnBothSides has two workers that differ on M1 ask for one name, through
// masters that they do not share. Either may be refused. After reunite, both must get it in turn.
func askOnBothSides(s *Stage, a, b *Worker, reunite func()) {
	if b.insist("another name", shortLease) { // so that B meets its M1
		b.Release()
	}
	b.allowRepair()
	b.Partition(2, 3)
	var holders []*Worker
	for _, w := range []*Worker{a, b} {
		if w.insist(stock, longLease) {
			w.Read()
			holders = append(holders, w)
		}
	}
	for _, w := range holders {
		w.Write()
		w.Release()
	}
	reunite()
	a.Heal()
	b.Heal()
	for _, w := range []*Worker{a, b} {
		w.Acquire("afterwards", shortLease)
		w.update()
	}
	s.AwaitMembers()
}

func ungatedRoll() Scenario {
	return Scenario{
		Name:  "ungated-roll",
		Title: "Every master is replaced in turn, with no wait for its repair",
		Story: "A holds the lock and is idle, while the masters restart empty a second apart. What is left looks like a new group, and B asks. " +
			"Under redfence A has noticed the restarts and marked the masters, so they grant nothing until its lease is safe.",
		Control: withoutMembership, Defended: lockAlone, Expect: []Violation{TwoHolders, LostUpdate},
		Script: func(s *Stage) {
			// A must not renew during the roll, but the repaired group waits out a whole lease.
			lease := longLease
			if s.Defended() {
				lease = 20 * time.Second
			}
			a := s.Worker("A")
			a.Acquire(stock, lease)
			a.Read()
			start := s.now()
			for i, m := range s.masters {
				s.sleep(start + time.Duration(i)*time.Second - s.now())
				m.Restart(false)
			}
			challenge(s, a, s.Worker("B"))
		},
	}
}

func resize() Scenario {
	return Scenario{
		Name:  "resize",
		Title: "The group goes from one master to three, five and three, under load",
		Story: "A takes the lock while M1 is the only master, and C and D keep updating. Where lists are just edited, A still lists M1 alone, " +
			"and B wins the new masters. With Resize, A's lock is copied to each new set, and outlives M1.",
		Control:  Setup{Label: "redfence WithoutMembership, lists edited in turn", Lock: WithoutMembership, Fence: Unfenced},
		Defended: Setup{Label: "redfence with Resize, token not checked", Lock: Redfence, Fence: Unfenced},
		Expect:   []Violation{TwoHolders, LostUpdate}, spares: 4,
		Script: func(s *Stage) {
			listed := 1
			if s.Defended() {
				listed = masterCount
			}
			a, b := s.workerListing("A", listed), s.Worker("B")
			a.do(worker.Order{Verb: worker.Acquire, Names: []string{stock}, TTL: longLease, MustKeep: true})
			a.Read()
			// With leases this long, a release that a resize drops blocks its name.
			load := worker.Load{Goroutines: 4, Choices: numbered("order-", 6), TTL: longLease, MustKeep: true, Hold: 20 * time.Millisecond}
			s.Worker("C").work(load)
			s.Worker("D").work(load)
			challenge := func() {
				s.demand(10, healingLimit, namesOf(load)...)
				if b.insist(stock, longLease) {
					b.update()
				}
			}
			challenge()
			for _, masters := range [][]int{{1, 2, 3}, {1, 2, 3, 4, 5}, {3, 4, 5}} {
				s.Resize(masters...)
				challenge()
			}
			s.Master(1).Kill()
			s.Master(2).Kill()
			challenge()
			a.Write()
			if s.Defended() { // the control's A has no master left
				a.Release()
				b.Acquire(stock, longLease)
				b.update()
			}
		},
	}
}
