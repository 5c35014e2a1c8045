package replies

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
)

// fault is a broken promise.
type fault string

// situation is something that a search must reach for its silence to mean anything.
type situation string

// model is a world whose states are values.
type model[S comparable] interface {
	starts() []move[S]
	// moves reports everything that can happen next, always in the same order.
	moves(from S, out *moves[S])
}

// move is one step, with the state that it leads to and the promise that it breaks, if any.
type move[S comparable] struct {
	to    S
	step  step
	fault fault
}

// moves collects what a model reports.
type moves[S comparable] struct {
	all     []move[S]
	reached map[situation]bool
}

func (m *moves[S]) add(to S, s step, f fault) { m.all = append(m.all, move[S]{to, s, f}) }

func (m *moves[S]) reach(s situation, reached bool) {
	if reached {
		m.reached[s] = true
	}
}

// step is a sentence that is put together only if a trace needs it.
type step struct {
	preface, text string // may mention {client}, {master}, {token} and {counter}
	about         message
}

func (s step) String() string {
	return strings.NewReplacer(
		"{client}", clientNames[s.about.client], "{master}", string(rune('A'+s.about.master)),
		"{token}", strconv.Itoa(int(s.about.token)), "{counter}", strconv.Itoa(int(s.about.counter)),
	).Replace(s.preface + s.text)
}

// findings is the result of a search.
type findings struct {
	states  int
	traces  map[fault]string // the shortest for each fault
	reached map[situation]bool
}

// origin says which move of which state first led to a state.
type origin struct{ parent, move int32 }

const noParent = -1

// search visits every state of m, breadth first. It goes on past the faults in
// tolerated, so that they hide no others, and stops at any other.
//
// It keeps only a 64-bit hash of each visited state. Among ten million states,
// the chance that two share a hash is about three in a million.
func search[S comparable](m model[S], tolerated []fault) findings {
	type numbered struct {
		state  S
		number int32
	}
	var (
		found    = findings{traces: map[fault]string{}, reached: map[situation]bool{}}
		out      = moves[S]{reached: found.reached}
		seed     = maphash.MakeSeed()
		visited  = map[uint64]struct{}{}
		origins  []origin
		frontier []numbered
		level    []numbered
		stopped  bool
	)
	visit := func(parent int32, all []move[S]) {
		for i := range all {
			next, from := &all[i], origin{parent, int32(i)}
			if next.fault != "" && found.traces[next.fault] == "" {
				found.traces[next.fault] = trace(m, origins, from)
				stopped = stopped || !slices.Contains(tolerated, next.fault)
			}
			hash := maphash.Comparable(seed, next.to)
			if _, seen := visited[hash]; !seen {
				visited[hash] = struct{}{}
				frontier = append(frontier, numbered{next.to, int32(len(origins))})
				origins = append(origins, from)
			}
		}
	}
	visit(noParent, m.starts())
	for len(frontier) > 0 && !stopped {
		level, frontier = frontier, level[:0]
		for i := range level {
			out.all = out.all[:0]
			m.moves(level[i].state, &out)
			visit(level[i].number, out.all)
		}
	}
	found.states = len(origins)
	return found
}

// trace plays the moves that end with last again, and numbers their sentences.
func trace[S comparable](m model[S], origins []origin, last origin) string {
	path := []origin{last}
	for last.parent != noParent {
		last = origins[last.parent]
		path = append(path, last)
	}
	slices.Reverse(path)
	var text strings.Builder
	possible := m.starts()
	for i, o := range path {
		taken := possible[o.move]
		fmt.Fprintf(&text, "%3d. %s\n", i+1, taken.step)
		out := moves[S]{reached: map[situation]bool{}}
		m.moves(taken.to, &out)
		possible = out.all
	}
	return text.String()
}
