package redlock

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/master"
)

// hold is one grant of a name, shared by the Lock that won it and its re-entries.
type hold struct {
	client  *Client
	name    string
	claim   master.Claim
	ttl     time.Duration
	maxHold time.Duration
	fixed   bool

	// Set when the attempt is won.
	token    fencing.Token
	rounds   int
	acquired time.Time

	mu       sync.Mutex
	deadline time.Time
	longest  time.Duration // of the leases asked for, which is how long a key may linger
	renewErr error         // why the last extension failed
	ended    error         // nil while held; a hold that has ended stays ended
	over     chan struct{} // made by the first extension, closed by end
	first    Lock
	others   map[*Lock]struct{} // re-entries that are not released

	alarm // guarded by the watchdog
}

func (c *Client) newHold(name, idStem string, o lockopt.Options, now time.Time) *hold {
	h := &hold{client: c, name: name, ttl: o.TTL, longest: o.TTL, maxHold: o.MaxHold, fixed: o.Fixed}
	h.first = Lock{hold: h, parent: context.Background()}
	h.claim.Init(c.layout, name, master.HolderValue(c.newID(idStem), c.origin, o.Label), now)
	return h
}

// begin starts the hold of an attempt that was won.
func (h *hold) begin(token fencing.Token, now time.Time, validity time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.token, h.acquired = token, now
	h.prolong(now.Add(validity))
}

// carry gives the first Lock the values of ctx.
func (h *hold) carry(ctx context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.first.parent = ctx
}

func (h *hold) observe(event Event) {
	if len(h.client.observers) == 0 {
		return
	}
	h.mu.Lock()
	ctx := h.first.parent
	h.mu.Unlock()
	event.Name, event.Token = h.name, h.token
	h.client.observe(ctx, event)
}

// prolong moves the deadline up, and sets the watchdog by it. The caller holds mu.
func (h *hold) prolong(deadline time.Time) {
	if h.maxHold > 0 {
		deadline = earlier(deadline, h.acquired.Add(h.maxHold))
	}
	if deadline.After(h.deadline) {
		h.deadline = deadline
	}
	h.renewErr = nil
	h.client.watchdog.set(h, h.nextAlarm())
}

func (h *hold) atLimit() bool { return h.maxHold > 0 && h.deadline.Sub(h.acquired) >= h.maxHold }

// check returns the validity left, or why the hold has ended. It reads the
// clock, because after a pause the watchdog may not have run yet.
func (h *hold) check() (time.Duration, error) {
	h.mu.Lock()
	left, ended := time.Until(h.deadline), h.ended
	h.mu.Unlock()
	switch {
	case ended != nil:
		return 0, ended
	case left > 0:
		return left, nil
	default:
		return 0, h.lose(nil)
	}
}

// lose ends the hold and releases it everywhere. A nil cause stands for the
// end of its lease. It returns why the hold ended, which may be an earlier cause.
func (h *hold) lose(cause error) error {
	h.mu.Lock()
	if h.ended != nil {
		defer h.mu.Unlock()
		return h.ended
	}
	if cause == nil {
		cause = h.expiry()
	}
	h.end(cause)
	linger := h.longest
	h.mu.Unlock()
	h.client.masters.Send(&master.Request{Op: master.Release, Claim: &h.claim, Start: time.Now(), TTL: linger, Token: int64(h.token)})
	h.observe(Event{Kind: EventLoss, Start: h.acquired, Err: cause})
	return cause
}

func (h *hold) expiry() error {
	switch {
	case h.atLimit():
		return errHoldLimit
	case h.renewErr != nil:
		return fmt.Errorf("%w while renewal failed: %w", errExpired, h.renewErr)
	default:
		return errExpired
	}
}

// end stops the validity and the contexts, before any master hears of it. The caller holds mu.
func (h *hold) end(cause error) {
	h.ended = cause
	if h.over != nil {
		close(h.over)
	}
	h.first.cancel(cause)
	for lock := range h.others {
		lock.cancel(cause)
	}
	h.client.watchdog.clear(h)
}
