package master

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

// maxBatch keeps a call short, and far below the 8,000 values that Lua can unpack.
const maxBatch = 512

// The codes of operations.lua.
const (
	codeOutsider = -1
	codeMissing  = 0
	codeHeld     = 1
	codeRegained = 2
	codeUnknown  = 3
)

var opNames = [...]string{
	Acquire: "acquire", Vote: "vote", Extend: "extend", Join: "join", Leave: "leave", Promise: "promise", Accept: "accept",
}

// nothing fills the place of an argument that is not needed.
var nothing string

// entry is a request in one lane.
type entry struct {
	*Request
	resent bool // an earlier call may have run it
}

// batch is one call of batch.lua. A lane reuses its buffers, and passes
// strings by pointer, so that encoding allocates next to nothing.
type batch struct {
	releases, acquires, others []entry
	raises                     []quorum.Counter
	args                       []any

	lastTTL  time.Duration
	lastText *string
}

func (b *batch) len() int { return len(b.releases) + len(b.acquires) + len(b.others) }

func (b *batch) add(e entry) {
	switch {
	case e.Op == Release:
		b.releases = append(b.releases, e)
	case e.Op == Acquire && e.Waiter == nil && (len(b.acquires) == 0 || e.TTL == b.acquires[0].TTL):
		b.acquires = append(b.acquires, e)
	default:
		b.others = append(b.others, e)
	}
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

func (b *batch) encode(layout *Layout, size int) []any {
	args := append(b.args[:0], nil, nil, 2+b.len(), &layout.State, &layout.Waiters)
	for e := range b.entries {
		args = append(args, &e.Claim.Key)
	}
	ttl := &nothing // shared by the acquires: every argument costs the master time
	if len(b.acquires) > 0 {
		ttl = b.millis(b.acquires[0].TTL)
	}
	args = append(args, size, len(b.releases), len(b.raises), len(b.acquires), ttl)
	for _, e := range b.releases {
		args = append(args, &e.Claim.Value)
	}
	for i := range b.raises {
		args = append(args, &slotFields[b.raises[i].Slot], &b.raises[i].Value)
	}
	for _, e := range b.acquires {
		args = append(args, &e.Claim.Value, &slotFields[e.Claim.slot])
	}
	for _, e := range b.others {
		args = b.appendOperation(append(args, &opNames[e.Op]), e.Request)
	}
	b.args = args
	return args
}

func (b *batch) appendOperation(args []any, r *Request) []any {
	value, slot := &r.Claim.Value, &slotFields[r.Claim.slot]
	switch r.Op {
	case Acquire:
		waiter := &nothing
		if r.Waiter != nil {
			waiter = &r.Waiter.Value
		}
		return append(args, value, slot, b.millis(r.TTL), waiter)
	case Vote:
		return append(args, value, slot, &r.Token, "")
	case Extend:
		previous := value
		if r.Previous != nil {
			previous = &r.Previous.Value
		}
		return append(args, value, previous, b.millis(r.TTL), "")
	case Join, Leave:
		return append(args, value, &r.Token, "", "")
	default:
		return append(args, &r.Token, value, "", "")
	}
}

// millis rounds up, so that a key never expires before its lease.
func (b *batch) millis(ttl time.Duration) *string {
	if ttl != b.lastTTL || b.lastText == nil {
		text := strconv.FormatInt(int64((ttl+time.Millisecond-1)/time.Millisecond), 10)
		b.lastTTL, b.lastText = ttl, &text
	}
	return b.lastText
}

// decode reads the script's result for one request.
func decode(op Op, result any) Reply {
	switch result := result.(type) {
	case int64:
		return decodeNumber(op, result)
	case string:
		return failure(errors.New(result))
	case []any:
		switch {
		case op == Acquire && len(result) == 3:
			holder, _ := result[0].(string)
			left, _ := result[1].(int64)
			ticket, _ := result[2].(int64)
			return Reply{Answer: quorum.Missing, Text: holder, Left: time.Duration(left) * time.Millisecond, Number: ticket}
		case op == Vote && len(result) == 1:
			counter, _ := result[0].(int64)
			return Reply{Answer: quorum.Missing, Number: counter}
		case op == Promise && len(result) == 2:
			ballot, _ := result[0].(int64)
			value, _ := result[1].(string)
			return Reply{Answer: quorum.Held, Number: ballot, Text: value}
		}
	}
	return failure(fmt.Errorf("unexpected reply %v", result))
}

func decodeNumber(op Op, number int64) Reply {
	switch {
	case number == codeOutsider:
		return failure(ErrOutsider)
	case op == Acquire || op == Join:
		return Reply{Answer: quorum.Held, Number: number}
	case number == codeMissing:
		return Reply{Answer: quorum.Missing}
	case number == codeHeld:
		return Reply{Answer: quorum.Held}
	case number == codeRegained:
		return Reply{Answer: quorum.Regained}
	case number == codeUnknown:
		return failure(errBlocked)
	default:
		return failure(fmt.Errorf("unexpected reply %d", number))
	}
}
