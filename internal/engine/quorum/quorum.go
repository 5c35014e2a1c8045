// Package quorum holds the protocol's decisions: who may vote, when a round is
// won, which token it carries, and how a master that lost data is repaired. It
// does no I/O and reads no clock.
package quorum

import (
	"iter"
	"math/bits"
	"time"
)

const (
	// MaxMasters is the most masters that a Set can hold.
	MaxMasters = 64

	// VoteLifetime is how long votes may be counted. It runs from the first request of an
	// attempt, a renewal or a record, however many rounds that goes on to need. A master
	// that lost data waits this long, so every client must use the same value. P1 and
	// P2 rest on it: after that wait, nobody can count a vote that the master has forgotten.
	VoteLifetime = 3 * time.Second
)

// Config is the shape of a group, and does its arithmetic.
type Config struct {
	Listed int // the masters in the client's list
	Seats  int // how many of them vote; the rest are spares
}

// Of is a group in which each of n masters votes.
func Of(n int) Config { return Config{Listed: n, Seats: n} }

// Majority is the number of votes that win a round.
func (c Config) Majority() int { return c.Seats/2 + 1 }

// Blocking is the fewest members that meet every majority.
func (c Config) Blocking() int { return c.Seats - c.Majority() + 1 }

// All is every listed master.
func (c Config) All() Set { return All(c.Listed) }

// IsMajority reports whether members win a round.
func (c Config) IsMajority(members Set) bool { return members.Len() >= c.Majority() }

// Blocks reports whether every majority has one of members in it.
func (c Config) Blocks(members Set) bool { return members.Len() >= c.Blocking() }

// Hopeless reports whether no majority is left without out, which may include spares.
func (c Config) Hopeless(out Set) bool { return !c.IsMajority(c.All() &^ out) }

// Drift is how far two clocks may come apart during d, plus the rounding of
// Redis's expiry.
func Drift(d time.Duration) time.Duration { return d/100 + 2*time.Millisecond }

// Validity is what is left of a lease of ttl when its attempt or renewal took elapsed,
// with all its rounds. It is 0 when that was too long for the votes to count.
//
// It keeps P1 by counting from before the first request was sent. Each master's
// key lasts ttl from a later moment, so the holder stops before any of them expires.
func Validity(ttl, elapsed time.Duration) time.Duration {
	if elapsed > VoteLifetime {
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

// Where is the set of the items that match.
func Where[T any](items []T, match func(T) bool) (set Set) {
	for i, item := range items {
		if match(item) {
			set |= Only(i)
		}
	}
	return set
}

// Each yields the masters of s in order.
func (s Set) Each() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := s; rest != 0 && yield(rest.First()); rest &= rest - 1 {
		}
	}
}
