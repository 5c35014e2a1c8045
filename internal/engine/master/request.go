package master

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// CopyGap is the time between the two reads of a repair's copy. It keeps no
// lock that is younger.
const CopyGap = 250 * time.Millisecond

// longestFreeze is how late a frozen master may run a claim and still get its end.
const longestFreeze = 5 * time.Minute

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

// Claim is something that a client puts on the masters and later takes back:
// one attempt's hold on a key, or a place in a wait queue. It records where it
// went, so that a lane can keep its requests in order and drop needless ones.
type Claim struct {
	Key     string
	Value   string // the holder, or the waiter's id
	Mode    Mode
	Channel string // where observers are told that it has begun or ended, if anywhere
	counter uint16
	born    time.Time

	ended  atomic.Bool
	sent   masterSet // may be on these masters
	denied masterSet // these refused its only acquire
	flying masterSet // a call to these has it now
}

// NewClaim returns a claim on name.
func (l Layout) NewClaim(name, value string, mode Mode, now time.Time) *Claim {
	return &Claim{Key: l.Key(name), Value: value, Mode: mode, counter: counterOf(name), born: now}
}

// ExistingClaim stands for a value that someone else put under key.
func ExistingClaim(key, value string) *Claim {
	claim := &Claim{Key: key, Value: value}
	claim.sent.bits.Store(uint64(quorum.All(quorum.MaxMasters)))
	return claim
}

type masterSet struct{ bits atomic.Uint64 }

func (s *masterSet) has(master int) bool { return quorum.Set(s.bits.Load()).Has(master) }
func (s *masterSet) add(master int)      { s.bits.Or(uint64(quorum.Only(master))) }
func (s *masterSet) remove(master int)   { s.bits.And(^uint64(quorum.Only(master))) }

// Op is one operation, shared by the lanes that it is sent on. It must not
// change once sent.
//
// Its OnReply runs on a lane's goroutine and must not block. It may be called
// again for one master, or not at all once the request is obsolete.
type Op interface {
	request() *Request
	// encode adds its name and arguments for operations.lua.
	encode(*batch)
	deliver(master int, r result)
}

// Request is what every operation has.
type Request struct {
	Claim *Claim
	After *Claim // if set, the request also waits for the calls that have this claim
	Start time.Time
}

func (r *Request) request() *Request { return r }

// ending is an operation that takes a claim back. It is sent until the master
// has it, so that no key is stranded.
type ending interface {
	// lingers returns how long the claim may last, and whether it was ever won.
	lingers() (ttl time.Duration, won bool)
}

// obsolete reports whether sending op to master can no longer matter.
func obsolete(op Op, master int, now time.Time) bool {
	r := op.request()
	age := now.Sub(r.Start)
	end, ok := op.(ending)
	if !ok {
		return r.Claim.ended.Load() || age > quorum.RoundLimit
	}
	switch ttl, won := end.lingers(); {
	case !won && r.Claim.denied.has(master):
		return true
	case r.Claim.sent.has(master) || won && r.Start.Sub(r.Claim.born) >= CopyGap:
		return age > ttl+longestFreeze
	default:
		return age > quorum.RoundLimit
	}
}

// needless reports whether op ends a claim that cannot be on master. An older
// lock may have been copied there by a repair.
func needless(op Op, master int) bool {
	r := op.request()
	end, ok := op.(ending)
	if !ok || r.Claim.sent.has(master) {
		return false
	}
	_, won := end.lingers()
	return !won || r.Start.Sub(r.Claim.born) < CopyGap
}
