package chaos

import "time"

// The scenarios here are what happens to a Redis that is shared or hosted. The lock must stand them alone, on default options.

// leaseThroughRecovery is short for redfence, which renews it and whose Recover waits it out. A control's is not renewed in time.
func (s *Stage) leaseThroughRecovery() time.Duration {
	if s.Defended() {
		return 8 * time.Second
	}
	return longLease
}

func flush() Scenario {
	return Scenario{
		Name:  "flush",
		Title: "Every master is flushed, and a new process asks",
		Story: "A holds the lock when FLUSHALL empties all five masters. B starts afterwards, so to B they look like new servers. " +
			"Redfence waits before it begins a group on blank servers, and in that time A tells them of their past and puts its key back.",
		Control: withoutMembership, Defended: lockAlone, Expect: []Violation{TwoHolders, LostUpdate},
		Script: func(s *Stage) {
			a := s.Worker("A")
			a.Acquire(stock, s.leaseThroughRecovery())
			a.Read()
			for _, m := range s.masters {
				m.flush()
			}
			challenge(s, a, s.Worker("B"))
		},
	}
}

func eviction() Scenario {
	return Scenario{
		Name:  "eviction",
		Title: "The masters run out of memory, and evict the lock",
		Story: "A holds the lock when every master evicts the keys that have a TTL, as a full cache does. B then finds no key. " +
			"Redfence also records each lease in a key without a TTL, which is not evicted, so B is refused.",
		Control:  Setup{Label: "textbook Redlock", Lock: HighestIncr, Fence: Unfenced},
		Defended: lockAlone, Expect: []Violation{TwoHolders, LostUpdate},
		Script: func(s *Stage) {
			a, b := s.Worker("A"), s.Worker("B")
			a.Acquire(stock, longLease)
			a.Read()
			for _, m := range s.masters {
				m.evict()
			}
			challenge(s, a, b)
		},
	}
}

func oldPrimary() Scenario {
	return Scenario{
		Name:  "old-primary",
		Title: "The only master fails over, and the holder's connections stay with the old one",
		Story: "The replica of M1 is cut off, A takes the lock, and the replica is promoted. The address leads there now, but A's connections " +
			"stay open, and the old primary goes on renewing. Under redfence a master that lacks a replica counts only on a new connection, " +
			"so A finds the promoted server and puts its key back before that grants.",
		Control:  Setup{Label: "the usual lock, on M1 and its replica", Lock: SingleNode, Fence: Unfenced},
		Defended: lockAlone, Expect: []Violation{TwoHolders, LostUpdate}, spares: 4,
		Script: func(s *Stage) {
			a, b, lease := s.workerListing("A", 1), s.workerListing("B", 1), s.leaseThroughRecovery()
			// This lease shows the replica how long leases are, and the master that it has a replica.
			s.Master(1).addReplicaThatLagsAfter(func() {
				a.Acquire(stock, lease)
				a.update()
			})
			a.Acquire(stock, lease)
			a.Read()
			s.Master(1).failOverBehind(a)
			challenge(s, a, b)
		},
	}
}
