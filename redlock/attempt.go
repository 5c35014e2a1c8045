package redlock

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
)

const (
	// Once a majority has answered without deciding an attempt, the rest get a
	// grace. It starts short, and doubles while attempts stay undecided.
	minGrace = 2 * time.Millisecond
	maxGrace = 128 * time.Millisecond

	// greetingLimit is how long a client's first attempt waits to hear from
	// every master, which shows one server under two names.
	greetingLimit = 50 * time.Millisecond

	maxStride = 64
)

// attempt is one try for a lock, under an id of its own.
type attempt struct {
	round
	hold      *hold
	request   master.Request
	election  quorum.Attempt
	obstacles []obstacle
	ticket    int64
}

// newAttempt prepares an attempt, for a waiter if w is not nil. Its request is yet to be sent.
func (c *Client) newAttempt(name string, o lockopt.Options, w *waiter) *attempt {
	a := &attempt{election: quorum.NewAttempt(c.n, 1+rand.Int64N(maxStride))}
	a.request = master.Request{Op: master.Acquire, Start: time.Now(), TTL: o.TTL, Sink: a}
	stem := c.id
	if w != nil {
		stem, a.request.Waiter = w.place.Value, &w.place
	}
	a.hold = c.newHold(name, stem, o, a.request.Start)
	a.request.Claim = &a.hold.claim
	return a
}

// Deliver counts a master's reply, and starts another round if the token needs votes.
func (a *attempt) Deliver(index int, request *master.Request, reply master.Reply) {
	c := a.hold.client
	a.mu.Lock()
	if a.verdict.Final() {
		a.mu.Unlock()
		return
	}
	a.note(c, index, reply.Err)
	ask := a.count(index, request, reply)
	token := a.election.Token()
	if ask != 0 {
		a.answered &^= ask
	}
	a.decide(a.election.Verdict(), false)
	a.mu.Unlock()
	if ask != 0 {
		c.masters.SendTo(ask, &master.Request{Op: master.Vote, Claim: request.Claim, Start: request.Start, Token: token, Sink: a})
	}
}

func (a *attempt) count(index int, request *master.Request, reply master.Reply) (ask quorum.Set) {
	yes := reply.Answer == quorum.Held
	switch {
	case reply.Err != nil:
		a.election.Failed(index)
	case request.Op == master.Acquire && yes:
		return a.election.Granted(index, reply.Number)
	case request.Op == master.Acquire:
		a.election.Denied(index)
		a.obstacles = append(a.obstacles, obstacle{holder: reply.Text, left: reply.Left})
		a.ticket = max(a.ticket, reply.Number)
	case yes:
		a.election.Voted(index, request.Token)
	case reply.Number != 0:
		return a.election.Passed(index, request.Token, reply.Number)
	default:
		a.election.NotHeld(index, request.Token)
	}
	return 0
}

// finish waits for the attempt. It returns the hold, now in the watchdog's
// care, or releases the attempt everywhere and says why it failed.
func (a *attempt) finish(ctx context.Context, grace time.Duration) (*hold, error) {
	h, c, start := a.hold, a.hold.client, a.request.Start
	verdict := a.await(ctx, c, start.Add(min(h.ttl, quorum.RoundLimit)), grace)
	if verdict == quorum.Won {
		c.awaitGreetings(ctx, h.ttl)
	}
	now := time.Now()
	validity := quorum.Validity(h.ttl, now.Sub(start))
	err := c.twins()
	switch {
	case err != nil:
	case verdict == quorum.Won && validity > 0:
		// The election no longer changes once it is won.
		h.rounds = a.election.Rounds()
		h.begin(fencing.Token(a.election.Token()), now, validity)
		return h, nil
	case verdict == quorum.Won:
		err = c.tooLate(h.ttl, now.Sub(start))
	case verdict == quorum.Refused || verdict == quorum.Doubtful:
		err = a.refusal(verdict)
	default:
		err = a.failure(ctx, c)
	}
	c.masters.Send(&master.Request{Op: master.Release, Claim: &h.claim, Start: now, TTL: h.ttl})
	return nil, err
}

func (c *Client) tooLate(ttl, elapsed time.Duration) error {
	late := fmt.Errorf("the grant was seen after %v, too late for a lease of %v", elapsed.Round(time.Microsecond), ttl)
	return c.quorumError(func(int) error { return late })
}

func (c *Client) awaitGreetings(ctx context.Context, ttl time.Duration) {
	if c.greeted.Load() {
		return
	}
	select {
	case <-c.masters.AllHeard():
	case <-time.After(min(greetingLimit, ttl/10)):
	case <-ctx.Done():
	}
	c.greeted.Store(true)
}

// attempt tries for a lock once. If the group lacks members, it repairs the
// group and tries again.
func (c *Client) attempt(ctx context.Context, name string, o lockopt.Options, w *waiter, grace time.Duration) (*hold, error) {
	const maxRepairs = 3 // masters that are wiped again and again must not trap the caller
	for repairs := 0; ; repairs++ {
		a := c.newAttempt(name, o, w)
		if w != nil && w.line.hasQuorum() {
			c.masters.Send(w.joinRequest(), &a.request)
		} else {
			c.masters.Send(&a.request)
		}
		h, err := a.finish(ctx, grace)
		if err == nil || !errors.Is(err, master.ErrOutsider) || repairs == maxRepairs {
			return h, err
		}
		if !c.repairer.demand(ctx) {
			// Built again, since the repair has learnt how long the masters need.
			return nil, errors.Join(c.twins(), a.failure(ctx, c))
		}
	}
}
