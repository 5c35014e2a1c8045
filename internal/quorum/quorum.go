// Package quorum holds the protocol's decisions: when a round is won, which
// token it carries, and how a master that lost data is repaired. It does no
// I/O and reads no clock, so the client and the simulation run the same code.
package quorum

import (
	"iter"
	"math/bits"
	"time"
)

const (
	// MaxMasters is the most masters that a Set can hold.
	MaxMasters = 64

	// RoundLimit is the longest that a round may take and still count. A master
	// that lost data waits this long, so every client must use the same value.
	RoundLimit = 3 * time.Second
)

// Size is the number of masters, out of n, that make a majority.
func Size(n int) int { return n/2 + 1 }

// Blocking is the fewest masters, out of n, that meet every majority.
func Blocking(n int) int { return n - Size(n) + 1 }

// Drift is how far two clocks may come apart during d, plus the rounding of
// Redis's expiry.
func Drift(d time.Duration) time.Duration { return d/100 + 2*time.Millisecond }

// Validity is what is left of a lease of ttl when its round took elapsed. It
// is 0 when the round took too long to count.
func Validity(ttl, elapsed time.Duration) time.Duration {
	if elapsed > RoundLimit {
		return 0
	}
	return max(0, ttl-elapsed-Drift(ttl))
}

// Verdict is the state of a round.
type Verdict uint8

const (
	// Pending means that too few masters have answered to say anything.
	Pending Verdict = iota
	// Doubtful means that a majority has answered without deciding the round.
	// The rest get only a short grace: a hung master must not hold the deciding vote.
	Doubtful
	// Won means that a majority agreed.
	Won
	// Refused means that the masters answered, and a majority cannot agree.
	Refused
	// NoQuorum means that too many masters failed for a majority to answer.
	NoQuorum
)

// Final reports whether no further answer is needed.
func (v Verdict) Final() bool { return v >= Won }

// Set is a set of masters, by their index in the configured list.
type Set uint64

// All is the set of n masters.
func All(n int) Set { return Set(1)<<n - 1 }

// Only is the set of one master.
func Only(master int) Set { return Set(1) << master }

// Has reports whether master is in s.
func (s Set) Has(master int) bool { return s&Only(master) != 0 }

// Len is the number of masters in s.
func (s Set) Len() int { return bits.OnesCount64(uint64(s)) }

// First is the lowest index in s, which must not be empty.
func (s Set) First() int { return bits.TrailingZeros64(uint64(s)) }

// Each yields the masters of s in order.
func (s Set) Each() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := s; rest != 0 && yield(rest.First()); rest &= rest - 1 {
		}
	}
}
