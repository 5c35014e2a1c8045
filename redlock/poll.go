package redlock

import (
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
)

// pollGrace is how long the slower masters get to show that a lock was lost.
const pollGrace = 25 * time.Millisecond

// errOccupied is why a master that answers does not extend a lock.
var errOccupied = errors.New("another client has the name there")

// poll is a round about a lock that is already held: an extension or a release.
type poll struct {
	round
	client  *Client
	hold    *hold // nil for another client's lock
	request master.Request
	tally   quorum.Tally
}

func (c *Client) newPoll(request master.Request) *poll {
	p := &poll{client: c, request: request, tally: quorum.NewTally(c.n)}
	p.request.Sink = p
	return p
}

func (h *hold) newPoll(request master.Request) *poll {
	request.Claim = &h.claim
	p := h.client.newPoll(request)
	p.hold = h
	return p
}

// Deliver counts a master's reply.
func (p *poll) Deliver(index int, request *master.Request, reply master.Reply) {
	cause := reply.Err
	if request.Op == master.Extend && reply.Answer == quorum.Missing {
		cause = errOccupied
	}
	p.mu.Lock()
	p.note(p.client, index, cause)
	p.tally.Add(index, reply.Answer)
	verdict := p.tally.Verdict()
	p.decide(verdict, p.tally.Complete())
	p.mu.Unlock()
	// Even if no one waits for the round any more: it has set the keys again, so
	// the next one would not see that they were gone.
	if verdict == quorum.Refused && request.Op == master.Extend && p.hold != nil {
		_ = p.hold.lose(errGone) // whoever waits reads it from the hold
	}
}

func (p *poll) limit() time.Time { return p.request.Start.Add(quorum.RoundLimit) }

func (h *hold) newExtension(ttl time.Duration) *poll {
	p := h.newPoll(master.Request{Op: master.Extend, Start: time.Now(), TTL: ttl})
	h.mu.Lock()
	defer h.mu.Unlock()
	h.longest = max(h.longest, ttl)
	if h.over == nil {
		if h.over = make(chan struct{}); h.ended != nil {
			close(h.over)
		}
	}
	p.moot = h.over // the lanes drop the extension of a hold that has ended, with no reply
	return p
}

// awaitExtension moves the hold's deadline if a majority extended it in time.
func (p *poll) awaitExtension(ctx context.Context) error {
	h := p.hold
	left, _ := h.check()
	verdict := p.await(ctx, p.client, earlier(p.limit(), time.Now().Add(left)), min(pollGrace, left/4))
	p.mu.Lock()
	holding := p.tally.Holding()
	p.mu.Unlock()
	var err error
	switch {
	case verdict == quorum.Refused:
		err = h.lose(errGone)
	case holding:
		err = h.extend(p.request.Start, p.request.TTL)
	default:
		err = h.failExtension(p.failure(ctx, p.client))
	}
	if !errors.Is(err, errReleased) && !errors.Is(err, errHandedOver) {
		h.observe(Event{Kind: EventRenew, Start: p.request.Start, Err: err})
	}
	return err
}

// extend applies a round that began at start, if it ended before the old deadline.
func (h *hold) extend(start time.Time, ttl time.Duration) error {
	h.mu.Lock()
	now := time.Now()
	validity := quorum.Validity(ttl, now.Sub(start))
	inTime := h.ended == nil && now.Before(h.deadline) && validity > 0
	if inTime {
		h.prolong(now.Add(validity))
	}
	h.mu.Unlock()
	if inTime {
		return nil
	}
	return h.failExtension(h.client.tooLate(ttl, now.Sub(start)))
}

// failExtension returns err, or the loss of the lock if that came first.
func (h *hold) failExtension(err error) error {
	h.mu.Lock()
	if mayPass(err) {
		h.renewErr = err
	}
	h.mu.Unlock()
	if _, ended := h.check(); ended != nil {
		return ended
	}
	return err
}

func (p *poll) awaitRelease(ctx context.Context) error {
	event := Event{Kind: EventRelease, Start: p.hold.acquired}
	switch p.await(ctx, p.client, p.limit(), pollGrace) {
	case quorum.Won, quorum.Doubtful:
	case quorum.Refused:
		event.Kind, event.Err = EventLoss, errGone
	default:
		event.Err = p.failure(ctx, p.client)
	}
	p.hold.observe(event)
	return event.Err
}
