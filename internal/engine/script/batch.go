package script

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxBatch keeps a call short, and far below the 8,000 values that Lua can unpack.
const MaxBatch = 512

// nothing fills the place of an argument that is not needed.
var nothing string

// Caller is what every call says of the client that makes it.
type Caller struct {
	Layout Layout
	// listed is the length of its list, or "0" with the membership check off.
	listed string
	// voidField is its field in the state hash.
	voidField string
}

// NewCaller describes a client. listed is 0 if it has the membership check off.
func NewCaller(layout Layout, clientID string, listed int) *Caller {
	return &Caller{Layout: layout, listed: strconv.Itoa(listed), voidField: "void:" + clientID}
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
	// Examine has the master show how it stands and whether it takes writes, even if no operation needs that.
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

	// The short form has these parts of Seen as arguments, and one result.
	seenStay, seenSeating string
	loneResult            [1]any

	lastTTL  time.Duration
	lastText *string
}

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
			if plain && op.Force == nil {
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
	if b.GivenUp != 0 || b.Examine {
		b.givenUpText = strconv.FormatInt(b.GivenUp, 10)
	}
	c := newCommand(batchScript, b.words, 2+len(b.Ops))
	b.words = append(c.words, &caller.Layout.State, &caller.Layout.Waiters)
	for i := range b.inScriptOrder {
		b.words = append(b.words, &b.Ops[i].Base().Claim.Key)
	}
	// This argument is filled in later with the lines of INFO, if the script may not read them itself.
	b.words = append(b.words, nil)
	switch alone := len(b.Ops) == 1 && len(b.Raises) == 0 && b.givenUpText == "" && caller.listed != "0"; {
	case alone && len(b.releases) == 1:
		b.words = append(b.words, &b.Ops[0].Base().Claim.Value)
		c.lone = b.loneResult[:]
	case alone && len(b.acquires) == 1 && b.splitSeen():
		claim := b.Ops[0].Base().Claim
		b.words = append(b.words, &claim.Value, &caller.voidField, &b.Number, &counterFields[claim.Counter], ttl, &b.seenStay, &b.seenSeating)
		c.lone, c.confirms = b.loneResult[:], b.Seen
	default:
		b.encodeLongForm(caller, ttl)
	}
	c.words = b.words
	return c
}

// splitSeen cuts out of Seen what lone.lua compares. It reports false unless Seen
// is the presence of a member that shows its identity, since no other can be confirmed.
func (b *Batch) splitSeen() bool {
	run, rest, _ := strings.Cut(b.Seen, " ")
	rest, member := strings.CutPrefix(rest, "member ")
	rest, untold := strings.CutSuffix(rest, " ")
	space := strings.LastIndexByte(rest, ' ')
	if run == "" || !member || !untold || space < 0 {
		return false
	}
	b.seenStay, b.seenSeating = rest[:space], rest[space+1:]
	return true
}

// encodeLongForm adds the arguments that follow the identity.
func (b *Batch) encodeLongForm(caller *Caller, ttl *string) {
	b.words = append(b.words, &caller.listed, &caller.voidField, &b.Number, &b.givenUpText, len(b.releases), len(b.Raises), len(b.acquires), ttl)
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

// millis rounds up, so that a key never expires before its lease.
func (b *Batch) millis(ttl time.Duration) *string {
	if ttl != b.lastTTL || b.lastText == nil {
		b.lastTTL, b.lastText = ttl, new(strconv.FormatInt(int64((ttl+time.Millisecond-1)/time.Millisecond), 10))
	}
	return b.lastText
}
