package chaos

import "time"

const (
	stock = "stock" // the name that most scenarios lock

	// shortLease is for a lease that a script waits out, and longLease for one
	// that must not end however slow the machine is.
	shortLease = 2 * time.Second
	longLease  = 10 * time.Minute
)

var (
	fenced    = Setup{Label: "redfence, token checked by the store", Lock: Redfence, Fence: Fenced}
	unfenced  = Setup{Label: "redfence, token not checked", Lock: Redfence, Fence: Unfenced}
	lockAlone = Setup{Label: "redfence alone, token not checked", Lock: Redfence, Fence: Unfenced}
)

// Scenarios returns the built-in scenarios, except for [Soak].
func Scenarios() []Scenario {
	return []Scenario{
		pausedHolder(), delayedWrite(), clockJump(), emptyRestart(), pausedAcquire(), failover(),
		splitFailover(), ungatedRoll(), wrongList(), resize(), pausedLeader(), countedSemaphore(),
		flush(), eviction(), oldPrimary(),
		mastersDie(), holderCrash(), tokenOrder(), writeOnlyFence(), transfers(), jepsen(),
	}
}
