package script

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// Extend makes the claim last TTL where the master has it, and with Restore also where the key is free.
type Extend struct {
	Request
	TTL      time.Duration
	Restore  bool
	Token    int64     // shows a restore to be later than a key that is in its way
	Deadline time.Time // of the lease; the nearest goes first
	// Superseded, if it is set and true, says that a later extension does the same, so that a lane need not send this one.
	Superseded *atomic.Bool
	OnReply    func(master int, reply ExtendReply, err error)
}

// ExtendReply says whether the master holds the claim now.
type ExtendReply struct {
	Holds   bool
	Marked  bool // it is a caretaker, and not a member
	Restore bool // as in the request
	Absence Absence
}

func (e *Extend) encode(b *Batch) {
	if !e.Restore {
		b.operation("extend", &e.Claim.Value, b.millis(e.TTL), e.Claim.mode())
		return
	}
	left := max(e.Deadline.Sub(e.Start), 0)
	number := cmp.Or(e.Token, e.Claim.leastCounter.Load())
	b.operation("restore", &e.Claim.Value, b.millis(e.TTL), e.Claim.mode(), &counterFields[e.Claim.Counter], number, b.millis(left+quorum.Drift(left)))
}

func (e *Extend) Deliver(master int, r Result) {
	if r.Caretaker {
		r.Barred = nil
	}
	holds, err := r.yes()
	e.OnReply(master, ExtendReply{Holds: holds, Marked: r.Caretaker, Restore: e.Restore, Absence: r.absence()}, err)
}

// Release ends the claim, and raises the name's counter to Token.
type Release struct {
	Request
	TTL     time.Duration // the longest that the claim was given
	Won     bool
	Token   int64
	Force   bool                                            // it is an operator's, after which the holder cannot put its key back
	OnReply func(master int, reply ReleaseReply, err error) // may be nil
}

// ReleaseReply says whether the master held the claim, or was never asked to.
type ReleaseReply struct {
	Held, Unsent bool
	Absence      Absence
}

func (r *Release) Lingers() (time.Duration, bool) { return r.TTL, r.Won }

func (r *Release) encode(b *Batch) {
	if r.Force {
		b.operation("force", &r.Claim.Value, r.Claim.mode())
		return
	}
	if r.Claim.IsParked() {
		b.operation("withdraw", &r.Claim.Value)
		return
	}
	b.operation("release", &r.Claim.Value, r.Claim.mode())
}

func (r *Release) Deliver(master int, res Result) {
	switch {
	case r.OnReply == nil:
	case res.Unsent:
		r.OnReply(master, ReleaseReply{Unsent: true}, nil)
	case res.Value == codeHeld:
		r.OnReply(master, ReleaseReply{Held: true}, nil)
	default:
		_, err := res.yes()
		// The call that failed may have deleted it.
		r.OnReply(master, ReleaseReply{Held: err == nil && res.Resent, Absence: res.absence()}, err)
	}
}

// WithAnnouncement adds to ops, which begin or end claim, what tells its observers.
func WithAnnouncement(ops []Op, claim *Claim) []Op {
	if claim.Channel == "" {
		return ops
	}
	request := Request{Claim: ExistingClaim(claim.Key, claim.Channel), After: []*Claim{claim}, Start: time.Now()}
	return append(ops, &Question{Request: request, Name: "announce", Args: []string{claim.Channel}})
}

// Transfer replaces the holder previous with claim.
func Transfer(claim, previous *Claim, ttl time.Duration) Question {
	return Question{Request: Request{Claim: claim, After: []*Claim{previous}}, Name: "transfer", Args: []string{claim.Value, previous.Value, millisOf(ttl)}}
}
