package master

import (
	"strconv"
	"time"
)

// maxBatch keeps a call short, and far below the 8,000 values that Lua can unpack.
const maxBatch = 512

// nothing fills the place of an argument that is not needed.
var nothing string

func (c *Claim) mode() *string { return (*string)(&c.Mode) }

// entry is an operation in one lane.
type entry struct {
	Op
	resent bool // an earlier call may have run it
}

// Counter is one of a master's token counters.
type Counter struct {
	Index int
	Value int64
}

// batch is one call of batch.lua. Its buffers are reused, and strings are
// passed by pointer, so that encoding allocates next to nothing.
type batch struct {
	// Plain releases and acquires are most of the traffic, so the script has a
	// shorter form and a faster loop for them.
	releases, acquires, others []entry
	raises                     []Counter
	args                       []any

	ttl      time.Duration // of the acquires
	lastTTL  time.Duration
	lastText *string
}

func (b *batch) len() int { return len(b.releases) + len(b.acquires) + len(b.others) }

func (b *batch) add(e entry) {
	switch op := e.Op.(type) {
	case *Release:
		if op.Claim.Mode == Exclusive {
			b.releases = append(b.releases, e)
			return
		}
	case *Acquire:
		if op.Claim.Mode == Exclusive && op.Place == nil && (len(b.acquires) == 0 || op.TTL == b.ttl) {
			b.acquires, b.ttl = append(b.acquires, e), op.TTL
			return
		}
	}
	b.others = append(b.others, e)
}

// entries yields the requests in the order of the script's keys and results.
func (b *batch) entries(yield func(entry) bool) {
	for _, part := range [...][]entry{b.releases, b.acquires, b.others} {
		for _, e := range part {
			if !yield(e) {
				return
			}
		}
	}
}

func (b *batch) reset() {
	clear(b.releases)
	clear(b.acquires)
	clear(b.others)
	clear(b.args)
	b.releases, b.acquires, b.others, b.raises = b.releases[:0], b.acquires[:0], b.others[:0], b.raises[:0]
}

func (b *batch) encode(g *Group, number *int64, givenUp *string) []any {
	b.args = append(b.args[:0], nil, nil, 2+b.len(), &g.layout.State, &g.layout.Waiters)
	for e := range b.entries {
		b.args = append(b.args, &e.request().Claim.Key)
	}
	ttl := &nothing // shared by the acquires: every argument costs the master time
	if len(b.acquires) > 0 {
		ttl = b.millis(b.ttl)
	}
	b.args = append(b.args, nil, &g.listed, &g.voidField, number, givenUp, len(b.releases), len(b.raises), len(b.acquires), ttl)
	for _, e := range b.releases {
		b.args = append(b.args, &e.request().Claim.Value)
	}
	for i := range b.raises {
		b.args = append(b.args, &counterFields[b.raises[i].Index], &b.raises[i].Value)
	}
	for _, e := range b.acquires {
		claim := e.request().Claim
		b.args = append(b.args, &claim.Value, &counterFields[claim.counter])
	}
	for _, e := range b.others {
		e.encode(b)
	}
	return b.args
}

func (b *batch) operation(name string, args ...any) {
	b.args = append(append(b.args, name, len(args)), args...)
}

// millis rounds up, so that a key never expires before its lease.
func (b *batch) millis(ttl time.Duration) *string {
	if ttl != b.lastTTL || b.lastText == nil {
		b.lastTTL, b.lastText = ttl, new(strconv.FormatInt(int64((ttl+time.Millisecond-1)/time.Millisecond), 10))
	}
	return b.lastText
}
