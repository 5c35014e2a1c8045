package script

import (
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// The codes of release.lua.
const (
	codeOutsider int64 = -1
	codeMissing  int64 = 0
	codeHeld     int64 = 1
	codeUnknown  int64 = 3
	codeTaken    int64 = 4
	codeForced   int64 = 5
)

// Absence is why a master does not have a claim. A later one says more than an earlier one.
type Absence uint8

const (
	// Unexplained means that the master has not said.
	Unexplained Absence = iota
	// Vanished means that nobody has the key.
	Vanished
	// Taken means that another holder has it.
	Taken
	// Forced means that an operator has released the claim.
	Forced
)

// absence reads a code that says no.
func (r Result) absence() Absence {
	switch r.Value {
	case codeMissing:
		return Vanished
	case codeTaken:
		return Taken
	case codeForced:
		return Forced
	default:
		return Unexplained
	}
}

var (
	// ErrOutsider means that a master is not a member, or not yet.
	ErrOutsider = errors.New("catching up")

	errBlocked = errors.New("a repair found two holders and blocked the key")
)

// Result is what one master made of one operation.
type Result struct {
	// Value is as go-redis reads it. There is none if Err is set.
	Value any
	Err   error
	// Standing is why the master may not vote, and Keeper says that it is among quorum.Membership.Keepers.
	Standing error
	Keeper   bool
	// Resent says that an earlier call may have run the operation.
	Resent bool
	// Unsent says that the operation ends a claim that the master never had.
	Unsent bool
}

// vote returns the value, if it is that of a master that may vote.
func (r Result) vote() (any, error) {
	if r.Err == nil && r.Standing != nil {
		return nil, r.Standing
	}
	if text, failed := r.Value.(string); failed {
		return nil, errors.New(text)
	}
	return r.Value, r.Err
}

// yes reads a code.
func (r Result) yes() (bool, error) {
	switch value, err := r.vote(); {
	case err != nil:
		return false, err
	case value == codeHeld || r.absence() != Unexplained:
		return value == codeHeld, nil
	case value == codeUnknown:
		return false, errBlocked
	case value == codeOutsider:
		return false, ErrOutsider
	default:
		return false, fmt.Errorf("unexpected reply %v", value)
	}
}

// field is one item of a reply that is a list, or zero.
func field[T string | int64](value any, i int) (item T) {
	if list, _ := value.([]any); i < len(list) {
		item, _ = list[i].(T)
	}
	return item
}

// Acquire sets the claim's key if it is free and no waiter is ahead.
type Acquire struct {
	Request
	TTL      time.Duration
	Deadline time.Time // after which a grant is of no use, unless it is zero
	Place    *Claim    // of the waiter that asks, if any
	Ticket   int64     // unless 0, it keeps that place under this ticket
	OnReply  func(master int, reply AcquireReply, err error)
}

// AcquireReply is a grant, or what is in its way.
type AcquireReply struct {
	Granted bool
	Counter int64 // after the grant
	Resent  bool  // so the key may be lost and set again, without the caller hearing of it

	Holder string        // empty if a waiter is ahead
	Left   time.Duration // negative if it has no end
	Ticket int64         // behind all who wait
	Slots  string        // of a limited lock: a mark for each slot; empty if a waiter is ahead
}

// The marks in AcquireReply.Slots. A slot with any other is not worth a try.
const (
	SlotFree    = '0'
	SlotOffered = '-' // is free, but another waiter has been told of it
)

// ReportsRelease ends the id of a slot's holder. It tells slots.lua that the release
// will take back a note that the slot is taken, which an earlier version's does not.
const ReportsRelease = "+"

func (a *Acquire) encode(b *Batch) {
	waiter, ticket := &nothing, any(&nothing)
	if a.Place != nil {
		waiter = &a.Place.Value
	}
	if a.Ticket != 0 && !a.Place.Ended.Load() { // a lane may send it after the place's Leave
		ticket = &a.Ticket
	}
	b.operation("acquire", &a.Claim.Value, &counterFields[a.Claim.Counter], b.millis(a.TTL), a.Claim.mode(), waiter, ticket)
}

func (a *Acquire) Deliver(master int, r Result) {
	if _, refused := r.Value.([]any); refused && !r.Resent {
		a.Claim.Denied.Add(master)
	}
	value, err := r.vote()
	if counter, granted := value.(int64); granted || err != nil {
		a.OnReply(master, AcquireReply{Granted: granted, Counter: counter, Resent: r.Resent}, err)
		return
	}
	a.OnReply(master, AcquireReply{
		Holder: field[string](value, 0), Left: time.Duration(field[int64](value, 1)) * time.Millisecond,
		Ticket: field[int64](value, 2), Slots: field[string](value, 3),
	}, nil)
}

// Vote moves the name's counter up to Token.
type Vote struct {
	Request
	Token   int64
	OnReply func(master int, reply VoteReply, err error)
}

// VoteReply is a vote, or with Counter the reason against it. With neither, the
// master does not hold the claim.
type VoteReply struct {
	Token   int64
	Voted   bool
	Counter int64 // is at or past Token
}

func (v *Vote) encode(b *Batch) {
	b.operation("vote", &v.Claim.Value, &counterFields[v.Claim.Counter], &v.Token)
}

func (v *Vote) Deliver(master int, r Result) {
	value, err := r.vote()
	v.OnReply(master, VoteReply{Token: v.Token, Voted: value == codeHeld, Counter: field[int64](value, 0)}, err)
}

// Extend makes the claim last TTL where the master has it, and with Restore also where the key is free.
type Extend struct {
	Request
	TTL      time.Duration
	Restore  bool
	Token    int64     // shows a restore to be later than a key that is in its way
	Deadline time.Time // of the lease; the nearest goes first
	OnReply  func(master int, reply ExtendReply, err error)
}

// ExtendReply says whether the master holds the claim now.
type ExtendReply struct {
	Holds   bool
	Marked  bool // it is not a member, and waits out a Recover
	Restore bool // as in the request
	Absence Absence
}

func (e *Extend) encode(b *Batch) {
	if !e.Restore {
		b.operation("extend", &e.Claim.Value, b.millis(e.TTL), e.Claim.mode())
		return
	}
	left := max(e.Deadline.Sub(e.Start), 0)
	b.operation("restore", &e.Claim.Value, b.millis(e.TTL), e.Claim.mode(), &counterFields[e.Claim.Counter], &e.Token, b.millis(left+quorum.Drift(left)))
}

func (e *Extend) Deliver(master int, r Result) {
	if r.Keeper {
		r.Standing = nil
	}
	holds, err := r.yes()
	e.OnReply(master, ExtendReply{Holds: holds, Marked: r.Keeper, Restore: e.Restore, Absence: r.absence()}, err)
}

// Transfer replaces the holder Previous with the claim.
type Transfer struct {
	Request
	Previous string
	TTL      time.Duration
	OnReply  func(master int, held bool, err error)
}

func (t *Transfer) encode(b *Batch) {
	b.operation("transfer", &t.Claim.Value, &t.Previous, b.millis(t.TTL))
}

func (t *Transfer) Deliver(master int, r Result) {
	held, err := r.yes()
	t.OnReply(master, held, err)
}

// Release ends the claim, and raises the name's counter to Token.
type Release struct {
	Request
	TTL     time.Duration // the longest that the claim was given
	Won     bool
	Token   int64
	Force   *Force                                          // unless it is the holder that releases
	OnReply func(master int, reply ReleaseReply, err error) // may be nil
}

// Force makes a release an operator's, after which the holder cannot put its key back.
type Force struct {
	// Stays has the nonces of the masters that showed the claim, which name a holder that has no value.
	Stays string
}

// ReleaseReply says whether the master held the claim, or was never asked to.
type ReleaseReply struct {
	Held, Unsent bool
	Absence      Absence
}

func (r *Release) Lingers() (time.Duration, bool) { return r.TTL, r.Won }

func (r *Release) encode(b *Batch) {
	if r.Force != nil {
		b.operation("force", &r.Claim.Value, r.Claim.mode(), &r.Force.Stays)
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

// Join puts the claim in the name's wait queue, or moves it back to Ticket.
type Join struct {
	Request
	Ticket  int64
	OnReply func(nextTicket int64)
}

func (j *Join) encode(b *Batch) { b.operation("join", &j.Claim.Value, j.Claim.mode(), &j.Ticket) }

func (j *Join) Deliver(_ int, r Result) {
	if ticket, _ := r.Value.(int64); ticket > 0 {
		j.OnReply(ticket)
	}
}

// Leave ends a claim on a place in a wait queue.
type Leave struct{ Request }

func (*Leave) Lingers() (time.Duration, bool) { return 0, false }
func (l *Leave) encode(b *Batch)              { b.operation("leave", &l.Claim.Value, l.Claim.mode()) }
func (*Leave) Deliver(int, Result)            {}

// announce wakes the observers of a claim.
type announce struct{ Request }

// WithAnnouncement adds to ops, which begin or end claim, what tells its observers.
func WithAnnouncement(ops []Op, claim *Claim) []Op {
	if claim.Channel == "" {
		return ops
	}
	return append(ops, &announce{Request{Claim: ExistingClaim(claim.Key, claim.Channel), After: claim, Start: time.Now()}})
}

func (a *announce) encode(b *Batch)   { b.operation("announce", &a.Claim.Value) }
func (*announce) Deliver(int, Result) {}

// Promise reads the record under the claim's key, and has lower ballots refused. Ballot 0 only reads.
type Promise struct {
	Request
	Ballot  int64
	OnReply func(master int, record quorum.Record, promised bool, err error)
}

func (p *Promise) encode(b *Batch) { b.operation("promise", &p.Ballot) }

func (p *Promise) Deliver(master int, r Result) {
	value, err := r.vote()
	_, promised := value.([]any)
	record := quorum.Record{Ballot: field[int64](value, 0), Value: field[string](value, 1), Started: field[string](value, 2), Failed: field[string](value, 3)}
	p.OnReply(master, record, promised, err)
}

// Accept writes the claim's value to the record under its key.
type Accept struct {
	Request
	Ballot  int64
	OnReply func(master int, accepted bool, err error)
}

func (a *Accept) encode(b *Batch) { b.operation("accept", &a.Ballot, &a.Claim.Value) }

func (a *Accept) Deliver(master int, r Result) {
	accepted, err := r.yes()
	a.OnReply(master, accepted, err)
}
