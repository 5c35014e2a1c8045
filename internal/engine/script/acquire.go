package script

import "time"

// Acquire sets the claim's key if it is free and no waiter is ahead.
type Acquire struct {
	Request
	TTL      time.Duration
	Deadline time.Time // after which a grant is of no use, unless it is zero
	Place    *Claim    // of the waiter that asks, if any
	Ticket   int64     // unless 0, its rank among the waiters, under which it keeps that place
	Parks    bool      // later requests may overtake it; see parked.go
	OnReply  func(master int, reply AcquireReply, err error)
}

// AcquireReply is a grant, or what is in its way.
type AcquireReply struct {
	Granted bool
	Counter int64 // after the grant
	Resent  bool  // the acquire may have run twice, and the key may have been lost in between

	Holder string        // empty if a waiter is ahead
	Left   time.Duration // negative if it has no end
	Ticket int64         // behind all who wait
	Free   []int         // of a limited lock: some slots that the caller may try instead, if it is its turn
}

func (a *Acquire) encode(b *Batch) {
	waiter, ticket := &nothing, any(&nothing)
	if a.Place != nil {
		waiter = &a.Place.Value
	}
	// A lane may send the acquire after the place's Leave, and it must not bring the place back then.
	if a.Ticket != 0 && (a.Place == nil || !a.Place.Ended.Load()) {
		ticket = &a.Ticket
	}
	counter := &counterFields[a.Claim.Counter]
	if a.Parks {
		b.operation("parked", &a.Claim.Value, counter, b.millis(a.TTL), waiter, ticket)
		return
	}
	b.operation("acquire", &a.Claim.Value, counter, b.millis(a.TTL), a.Claim.mode(), waiter, ticket)
}

func (a *Acquire) Deliver(master int, r Result) {
	if _, refused := r.Value.([]any); refused && !r.Resent {
		a.Claim.Denied.Add(master)
	}
	value, err := r.vote()
	if counter, granted := value.(int64); granted || err != nil {
		if granted && a.Claim.Mode == Reader {
			// A reader gets no token, and keeps the counter for itself.
			a.Claim.sawCounter(counter)
			counter = 0
		}
		a.OnReply(master, AcquireReply{Granted: granted, Counter: counter, Resent: r.Resent}, err)
		return
	}
	a.OnReply(master, AcquireReply{
		Holder: field[string](value, 0), Left: time.Duration(field[int64](value, 1)) * time.Millisecond,
		Ticket: field[int64](value, 2), Free: freeSlots(value),
	}, nil)
}

// freeSlots returns the list of slots that the refusal of a limited lock ends with.
func freeSlots(refusal any) (free []int) {
	items, _ := refusal.([]any)
	if len(items) < 4 {
		return nil
	}
	slots, _ := items[3].([]any)
	for i := range slots {
		free = append(free, int(field[int64](items[3], i)))
	}
	return free
}

// Endorse moves the name's counter up to Token, if the master holds the claim.
type Endorse struct {
	Request
	Token   int64
	OnReply func(master int, reply EndorseReply, err error)
}

// EndorseReply says that the master endorses Token, or with Counter why it could not
// move its counter. With neither, the master does not hold the claim.
type EndorseReply struct {
	Token    int64
	Endorsed bool
	Counter  int64 // is at or past Token
}

func (e *Endorse) encode(b *Batch) {
	b.operation("endorse", &e.Claim.Value, &counterFields[e.Claim.Counter], &e.Token)
}

func (e *Endorse) Deliver(master int, r Result) {
	value, err := r.vote()
	e.OnReply(master, EndorseReply{Token: e.Token, Endorsed: value == codeHeld, Counter: field[int64](value, 0)}, err)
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
