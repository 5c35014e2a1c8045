package chaos

import "time"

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
