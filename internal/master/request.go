package master

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

var (
	// ErrOutsider means that the master is not a member, so it does not vote.
	ErrOutsider = errors.New("catching up")
	// ErrSilent means that the master has not answered.
	ErrSilent = errors.New("no answer")

	errBacklog = errors.New("too many requests are waiting for it")
	errBlocked = errors.New("a repair found two holders and blocked the key")
	errClosed  = errors.New("the client is closed")
)

// Claim is something that a client puts on the masters and later takes back:
// one attempt's hold on a key, or a waiter's place in a queue. It records
// where it went, so that a lane can drop what no longer needs sending.
type Claim struct {
	Key   string
	Value string // the holder, or the waiter's id
	slot  uint16
	born  time.Time

	ended  atomic.Bool
	sent   atomic.Uint64 // a quorum.Set: may be on these masters
	denied atomic.Uint64 // a quorum.Set: these refused its only acquire
}

// Init makes c a claim on name.
func (c *Claim) Init(layout Layout, name, value string, now time.Time) {
	c.Key, c.Value, c.slot, c.born = layout.Key(name), value, slotOf(name), now
}

// Adopt returns a claim for a value that someone else put under key.
func Adopt(key, value string) *Claim {
	claim := &Claim{Key: key, Value: value}
	claim.sent.Store(uint64(quorum.All(quorum.MaxMasters)))
	return claim
}

func (c *Claim) sentTo(master int) bool { return quorum.Set(c.sent.Load()).Has(master) }

// Op is the kind of a request.
type Op uint8

const (
	// Acquire sets the claim's key if it is free and Waiter is first in line.
	Acquire Op = iota
	// Vote moves the name's counter up to Token.
	Vote
	// Extend makes the claim last TTL, taking the key over from Previous if that is set.
	Extend
	// Release ends the claim, and raises the name's counter to Token.
	Release
	// Join puts the claim in the name's queue under the ticket Token, or keeps it there.
	Join
	// Leave ends a claim on a place in a queue.
	Leave
	// Promise reads the record under the claim's key, and refuses ballots below Token.
	Promise
	// Accept writes the claim's value to the record under the ballot Token.
	Accept
)

func (op Op) endsClaim() bool { return op == Release || op == Leave }

// Request is one operation, shared by the lanes that it is sent on. It must
// not change once sent.
type Request struct {
	Op       Op
	Claim    *Claim
	Start    time.Time
	TTL      time.Duration // for Release and Leave, how long the claim may linger
	Token    int64
	Waiter   *Claim
	Previous *Claim
	Sink     Sink // may be nil
}

// Sink receives replies. Deliver runs on a lane's goroutine and must not block.
// A request that is no longer worth sending gets no reply.
type Sink interface {
	Deliver(master int, request *Request, reply Reply)
}

// Reply is one master's answer to a request.
type Reply struct {
	Answer quorum.Answer // Held stands for every kind of yes
	Err    error         // with quorum.Unknown

	// Number is the counter after a grant, the counter in the way of a vote, a
	// ticket after a refusal or Join, or the ballot of a record.
	Number int64
	// Text is the holder in the way, empty if that is a waiter, or a record's value.
	Text string
	// Left is how long a refusal may last; negative if it has no end.
	Left time.Duration
}

func failure(err error) Reply { return Reply{Answer: quorum.Unknown, Err: err} }

func (r *Request) deliver(master int, reply Reply) {
	if r.Sink != nil {
		r.Sink.Deliver(master, r, reply)
	}
}

// longestFreeze is how late a frozen master may run a claim and still get its end.
const longestFreeze = 5 * time.Minute

// obsolete reports whether sending r to master can no longer matter.
func (r *Request) obsolete(master int, now time.Time) bool {
	age := now.Sub(r.Start)
	switch {
	case !r.Op.endsClaim():
		return r.Claim.ended.Load() || age > quorum.RoundLimit
	case r.Token == 0 && quorum.Set(r.Claim.denied.Load()).Has(master):
		return true
	case r.Claim.sentTo(master):
		return age > r.TTL+longestFreeze
	default:
		return age > quorum.RoundLimit
	}
}

// needless reports whether r ends a claim that cannot be on master. An older
// lock may have been copied there by a repair.
func (r *Request) needless(master int) bool {
	if !r.Op.endsClaim() || r.Claim.sentTo(master) {
		return false
	}
	return r.Token == 0 || r.Start.Sub(r.Claim.born) < quorum.CopyGap
}
