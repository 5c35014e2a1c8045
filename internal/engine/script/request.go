package script

import (
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// CopyGap is the time between the two reads of a repair's copy. A lock that
// is released within this time of its birth is gone by the second read, so no copy of it stays.
const CopyGap = 250 * time.Millisecond

// Mode is the kind of a lock, as the scripts name it.
type Mode string

const (
	// Exclusive has one holder.
	Exclusive Mode = ""
	// Reader shares the name with other readers.
	Reader Mode = ":shared"
)

// Limited has up to limit holders, each in a slot of its own.
func Limited(limit int) Mode {
	if limit <= 1 {
		return Exclusive
	}
	return Mode(":" + strconv.Itoa(limit))
}

// Limit is the number of slots of a limited lock, and 0 for any other kind.
func (m Mode) Limit() int {
	limit, _ := strconv.Atoi(strings.TrimPrefix(string(m), ":"))
	return limit
}

// Claim is something that a client puts on the masters and later takes back:
// one attempt's hold on a key, or a place in a wait queue. It records where it
// went, so that a lane can keep its requests in order and drop needless ones.
type Claim struct {
	Key     string
	Value   string // the holder, or the waiter's id
	Mode    Mode
	Channel string // where observers are told that it has begun or ended, if anywhere
	Counter uint16 // the index of its name's counter
	Born    time.Time

	// Ended says that an operation to take it back has been queued.
	Ended atomic.Bool
	// Sent is the masters that may have it, Denied those that refused its only
	// acquire, and Flying those to which a call has it now.
	Sent, Denied, Flying MasterSet
	// Parked is the masters at which its acquire has been parked, and that have not answered.
	Parked MasterSet
	// leastCounter is the lowest counter of the masters that granted a reader. Any
	// later writer has a higher token, so it shows a restore which of the two came first.
	leastCounter atomic.Int64
}

func (c *Claim) sawCounter(counter int64) {
	for least := c.leastCounter.Load(); (least == 0 || counter < least) && !c.leastCounter.CompareAndSwap(least, counter); {
		least = c.leastCounter.Load()
	}
}

// NewClaim returns a claim on name.
func (l Layout) NewClaim(name, value string, mode Mode, now time.Time) *Claim {
	return &Claim{Key: l.Key(name), Value: value, Mode: mode, Counter: CounterOf(name), Born: now}
}

// ExistingClaim stands for a value that someone else put under key.
func ExistingClaim(key, value string) *Claim {
	claim := &Claim{Key: key, Value: value}
	claim.Sent.bits.Store(uint64(quorum.All(quorum.MaxMasters)))
	return claim
}

// MasterSet is a set that each lane changes for its own master.
type MasterSet struct{ bits atomic.Uint64 }

// Has reports whether master is in the set.
func (s *MasterSet) Has(master int) bool { return quorum.Set(s.bits.Load()).Has(master) }

// Add puts master in the set.
func (s *MasterSet) Add(master int) { s.bits.Or(uint64(quorum.Only(master))) }

// Remove takes master out of the set.
func (s *MasterSet) Remove(master int) { s.bits.And(^uint64(quorum.Only(master))) }

func (c *Claim) mode() *string { return (*string)(&c.Mode) }

// Op is one operation, shared by the lanes that it is sent on. It must not
// change once sent.
//
// Its OnReply runs on a lane's goroutine and must not block. It may be called
// again for one master, or not at all once the request is obsolete.
type Op interface {
	Base() *Request
	// encode adds its name and arguments for operations.lua.
	encode(*Batch)
	// Deliver gives its caller what one master made of it.
	Deliver(master int, r Result)
}

// Request is what every operation has.
type Request struct {
	Claim *Claim
	// After has other claims whose calls the request must not overtake.
	After []*Claim
	Start time.Time
}

// Base implements Op.
func (r *Request) Base() *Request { return r }

// Ending is an operation that takes a claim back.
type Ending interface {
	// Lingers returns how long the claim may last, and whether it was ever won.
	Lingers() (ttl time.Duration, won bool)
}
