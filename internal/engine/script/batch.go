package script

import (
	"fmt"
	"strconv"
	"time"
)

// MaxBatch keeps a call short, and far below the 8,000 values that Lua can unpack.
const MaxBatch = 512

// nothing fills the place of an argument that is not needed.
var nothing string

// Caller is what every call says of the client that makes it.
type Caller struct {
	Layout Layout
	// checked is "1", or "0" with the membership check off.
	checked string
	// voidField is its field in the state hash.
	voidField string
}

// NewCaller describes a client.
func NewCaller(layout Layout, clientID string, checksMembership bool) *Caller {
	return &Caller{Layout: layout, checked: *flag(checksMembership, &zero), voidField: "void:" + clientID}
}

var one, zero = "1", "0"

func flag(set bool, otherwise *string) *string {
	if set {
		return &one
	}
	return otherwise
}

// Counter is one of a master's token counters.
type Counter struct {
	Index int
	Value int64
}

// Batch is one call of batch.lua. It can be used again after Reset, and then allocates nothing.
type Batch struct {
	// Number counts the client's calls to this master.
	Number int64
	// GivenUp, unless it is 0, says that the calls up to this one must not run any more.
	GivenUp int64
	// Examine has the master show how it stands, even if no operation needs that. It then also
	// checks that it takes writes and keeps them, and sweeps its ledger.
	Examine bool
	Ops     []Op
	// Raises move counters up, which saves later acquires their second round.
	Raises []Counter
	// Seen is the last presence that the master showed, if any. A lone acquire has it confirmed and not sent again.
	Seen string

	// Plain releases and acquires are most of the traffic, so the script has a
	// shorter form and a faster loop for them. These are places in Ops.
	releases, acquires, others []int
	words                      []any
	results                    []any
	givenUpText                string

	// The short form has the call's name and the stamp of Seen as arguments, and one result.
	name       callName
	seenStamp  string
	loneResult [1]any

	lastTTL  time.Duration
	lastText *string
}

// callName is the client's field and the number of a call, in one argument, since each costs the master a thousand instructions.
type callName []byte

// MarshalBinary is how go-redis takes it without a copy.
func (n *callName) MarshalBinary() ([]byte, error) { return *n, nil }

// Reset empties the batch.
func (b *Batch) Reset() {
	clear(b.Ops)
	clear(b.words)
	clear(b.results)
	b.Ops, b.Raises = b.Ops[:0], b.Raises[:0]
}

// sort puts each operation in its part of the call, and returns the lease that the plain acquires share.
func (b *Batch) sort() (ttl time.Duration) {
	b.releases, b.acquires, b.others = b.releases[:0], b.acquires[:0], b.others[:0]
	for i, op := range b.Ops {
		part := &b.others
		// Plain operations run before all others, so one that must follow another is not plain.
		plain := op.Base().Claim.Mode == Exclusive && len(op.Base().After) == 0
		switch op := op.(type) {
		case *Release:
			if plain && !op.Force && !op.Claim.IsParked() {
				part = &b.releases
			}
		case *Acquire:
			if plain && op.Place == nil && (len(b.acquires) == 0 || op.TTL == ttl) {
				part, ttl = &b.acquires, op.TTL
			}
		}
		*part = append(*part, i)
	}
	return ttl
}

// inScriptOrder yields the places in Ops in the order of the script's keys and results.
func (b *Batch) inScriptOrder(yield func(int) bool) {
	for _, part := range [...][]int{b.releases, b.acquires, b.others} {
		for _, i := range part {
			if !yield(i) {
				return
			}
		}
	}
}

// Encode makes the call, which release.lua describes, or lone.lua if it has the short form.
func (b *Batch) Encode(caller *Caller) Command {
	ttl := &nothing
	if shared := b.sort(); len(b.acquires) > 0 {
		ttl = b.millis(shared)
	}
	b.givenUpText = ""
	if b.GivenUp != 0 {
		b.givenUpText = strconv.FormatInt(b.GivenUp, 10)
	}
	c := newCommand(batchScript, b.words, 1+len(b.Ops))
	b.words = append(c.words, &caller.Layout.State)
	for i := range b.inScriptOrder {
		b.words = append(b.words, &b.Ops[i].Base().Claim.Key)
	}
	// The argument that is nil is filled in later with the lines of INFO, if the script may not read them itself.
	switch alone := len(b.Ops) == 1 && len(b.Raises) == 0 && b.GivenUp == 0 && !b.Examine && caller.checked == one; {
	case alone && len(b.releases) == 1:
		b.words = append(b.words, &b.Ops[0].Base().Claim.Value, nil)
		c.lone, c.identityAt = b.loneResult[:], len(b.words)-1
	case alone && len(b.acquires) == 1 && b.findStamp():
		claim := b.Ops[0].Base().Claim
		b.name = strconv.AppendInt(append(append(b.name[:0], caller.voidField...), ' '), b.Number, 10)
		b.words = append(b.words, &claim.Value, &b.name, &counterFields[claim.Counter], ttl, &b.seenStamp, nil)
		c.lone, c.identityAt, c.confirms = b.loneResult[:], len(b.words)-1, b.Seen
	default:
		b.words = append(b.words, nil)
		b.encodeLongForm(caller, ttl)
	}
	c.words = b.words
	return c
}

// findStamp reports whether Seen has a stamp, which only a member's has, and whether that
// member knows of a lease as long as the lone acquire's. Otherwise the long form must note that lease.
func (b *Batch) findStamp() bool {
	seen := ParsePresence(b.Seen)
	b.seenStamp = seen.Stamp
	return seen.Run != "" && seen.Stamp != "" && b.lastTTL <= seen.MaxTTL
}

// encodeLongForm adds the arguments that follow the identity.
func (b *Batch) encodeLongForm(caller *Caller, ttl *string) {
	b.words = append(b.words, &caller.checked, &caller.voidField, &b.Number, &b.givenUpText, flag(b.Examine, &nothing))
	b.words = append(b.words, len(b.releases), len(b.Raises), len(b.acquires), ttl)
	for _, i := range b.releases {
		b.words = append(b.words, &b.Ops[i].Base().Claim.Value)
	}
	for _, raise := range b.Raises {
		b.words = append(b.words, &counterFields[raise.Index])
	}
	for i := range b.Raises {
		b.words = append(b.words, &b.Raises[i].Value)
	}
	for _, i := range b.acquires {
		claim := b.Ops[i].Base().Claim
		b.words = append(b.words, &claim.Value, &counterFields[claim.Counter])
	}
	for _, i := range b.others {
		b.Ops[i].encode(b)
	}
}

// Decode returns the results of the encoded call in the order of Ops. They are valid until Reset.
func (b *Batch) Decode(reply Reply) ([]any, error) {
	if len(reply.Results) != len(b.Ops) {
		return nil, fmt.Errorf("%d results for %d requests", len(reply.Results), len(b.Ops))
	}
	if len(b.Ops) == 1 {
		return reply.Results, nil
	}
	b.results = append(b.results[:0], reply.Results...)
	next := 0
	for i := range b.inScriptOrder {
		b.results[i], next = reply.Results[next], next+1
	}
	return b.results, nil
}

func (b *Batch) operation(name string, args ...any) {
	b.words = append(append(b.words, name, len(args)), args...)
}

// millisOf rounds up, so that a key never expires before its lease.
func millisOf(ttl time.Duration) string {
	return strconv.FormatInt(int64((ttl+time.Millisecond-1)/time.Millisecond), 10)
}

// millis is millisOf, which allocates only when ttl differs from the last.
func (b *Batch) millis(ttl time.Duration) *string {
	if ttl != b.lastTTL || b.lastText == nil {
		b.lastTTL, b.lastText = ttl, new(millisOf(ttl))
	}
	return b.lastText
}
