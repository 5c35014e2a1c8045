package history

import (
	"cmp"
	"iter"
	"math/bits"
	"strings"
)

// serverCount is enough for a group of three to move to other servers.
const serverCount = 6

// set is some of the servers, which an operator calls A to F.
type set uint8

const everyServer set = 1<<serverCount - 1

func only(server int) set { return 1 << server }

func (s set) has(server int) bool { return s&only(server) != 0 }

func (s set) len() int { return bits.OnesCount8(uint8(s)) }

func (s set) majority() int { return s.len()/2 + 1 }

// isMajorityOf reports whether s has most of the servers of group.
func (s set) isMajorityOf(group set) bool { return (s & group).len() >= group.majority() }

// first is the first n servers of s, or none if it has fewer.
func (s set) first(n int) (first set) {
	if s.len() < n {
		return 0
	}
	for server := range s.each() {
		if first.len() < n {
			first |= only(server)
		}
	}
	return first
}

// lowest is the first server of s, which must not be empty.
func (s set) lowest() int { return bits.TrailingZeros8(uint8(s)) }

// or is the letters of s, or none if it is empty.
func (s set) or(none string) string { return cmp.Or(s.String(), none) }

// last is the last n servers of s, or none if it has fewer.
func (s set) last(n int) set {
	if s.len() < n {
		return 0
	}
	return s &^ s.first(s.len()-n)
}

func (s set) each() iter.Seq[int] {
	return func(yield func(int) bool) {
		for server := range serverCount {
			if s.has(server) && !yield(server) {
				return
			}
		}
	}
}

// where is the servers of s that match.
func (s set) where(match func(server int) bool) (found set) {
	for server := range s.each() {
		if match(server) {
			found |= only(server)
		}
	}
	return found
}

func (s set) String() string {
	var letters strings.Builder
	for server := range s.each() {
		letters.WriteByte('A' + byte(server))
	}
	return letters.String()
}
