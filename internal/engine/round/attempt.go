package round

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

const (
	// Once a majority has answered without deciding an attempt, the rest get a
	// grace. It starts at MinGrace, and doubles while attempts stay undecided.
	MinGrace = 2 * time.Millisecond
	MaxGrace = 128 * time.Millisecond

	// greetingLimit is how long a client's first attempt waits to hear from
	// every master, which shows the group's size, and one server under two names.
	greetingLimit = 50 * time.Millisecond
)

// Attempt is one try for a lock, under an id of its own.
type Attempt struct {
	round
	Op script.Acquire // for the caller to send

	name      string
	decision  quorum.Attempt
	asked     time.Time // when the latest round began
	obstacles []script.AcquireReply
}

// Grant is a lock that a round has won.
type Grant struct {
	Claim    *script.Claim
	Token    int64
	Rounds   int
	At       time.Time
	Validity time.Duration
	Stay     Stay
	// Queued says that the caller had to wait for another holder.
	Queued bool
}

// NewAttempt prepares an attempt on name.
func (g *Asker) NewAttempt(name string, op script.Acquire) *Attempt {
	a := &Attempt{Op: op, name: name, asked: op.Start}
	a.begin(g, op.Start)
	a.decision, a.Op.OnReply = quorum.NewAttempt(a.electorate.Config), a.onAcquire
	return a
}

func (a *Attempt) onAcquire(index int, reply script.AcquireReply, err error) {
	a.count(index, err, func() quorum.Set {
		if reply.Granted {
			return a.decision.Granted(index, reply.Counter, reply.Resent)
		}
		if !a.answered.Has(index) {
			a.obstacles = append(a.obstacles, reply)
		}
		a.decision.Denied(index)
		return 0
	})
}

func (a *Attempt) onEndorse(index int, reply script.EndorseReply, err error) {
	a.count(index, err, func() quorum.Set {
		switch {
		case reply.Endorsed:
			a.decision.Endorsed(index, reply.Token)
		case reply.Counter != 0:
			return a.decision.Passed(index, reply.Token, reply.Counter, stride(time.Since(a.asked)))
		default:
			a.decision.NotHeld(index, reply.Token)
		}
		return 0
	})
}

// stride is how far an attempt jumps when a counter is past its token in a way that does
// not endorse it; see quorum.Attempt.Passed. It outruns a name that is granted 100,000
// times a second, and its random part keeps two attempts from chasing each other.
//
// It keeps P5 because it is under half of the microseconds that the round trip took. An
// attempt then moves the counter more slowly than the clock from which a Recover starts again.
func stride(roundTrip time.Duration) int64 {
	micros := roundTrip.Microseconds()
	// No real round trip is so short that the lower bound of 2 applies.
	least := max(min(32+micros/8, micros/4), 2)
	return least + rand.Int64N(least)
}

// count takes in a reply, and starts another round if too few masters have endorsed the token.
func (a *Attempt) count(index int, err error, tally func() (ask quorum.Set)) {
	a.mu.Lock()
	if a.verdict.Final() {
		a.mu.Unlock()
		return
	}
	var ask quorum.Set
	if err != nil {
		a.decision.Failed(index)
	} else if ask = tally(); ask != 0 {
		a.asked = time.Now()
	}
	a.hear(index, err)
	a.answered &^= ask
	token := a.decision.Token()
	a.decide(a.decision.Verdict(), false)
	a.mu.Unlock()
	if ask != 0 {
		// It waits for whatever the acquire waits for, or it could get to a master first.
		a.group.Lanes.SendTo(ask, &script.Endorse{Request: a.Op.Request, Token: token, OnReply: a.onEndorse})
	}
}

// Await returns the grant, or releases the attempt everywhere and says why it failed.
func (a *Attempt) Await(ctx context.Context, grace time.Duration) (Grant, error) {
	g, ttl := a.group, a.Op.TTL
	limit := a.start.Add(min(ttl, quorum.VoteLifetime))
	verdict := a.await(ctx, limit, grace, nil)
	if verdict == quorum.Doubtful {
		verdict = a.await(ctx, limit, a.farGrace(), nil)
	}
	if verdict == quorum.NoQuorum {
		// Until a master has answered, the client takes its whole list for the
		// group. Spares that refuse a connection at once must not decide the attempt.
		g.awaitGreetings(ctx, ttl)
	}
	err := g.Twins()
	if verdict == quorum.Won && err == nil {
		g.awaitGreetings(ctx, ttl)
		// The decision no longer changes once it is won.
		if err = g.Twins(); err == nil {
			err = a.check(a.decision.Endorsers())
		}
	}
	now := time.Now()
	validity := quorum.Validity(ttl, Elapsed(a.start, now))
	switch {
	case err != nil:
	case verdict == quorum.Won && validity > 0:
		return Grant{Claim: a.Op.Claim, Token: a.decision.Token(), Rounds: a.decision.Rounds(), At: now, Validity: validity, Stay: a.stay()}, nil
	case verdict == quorum.Won:
		err = g.TooLate(ttl, Elapsed(a.start, now))
	case (verdict == quorum.Refused || verdict == quorum.Doubtful) && !g.IsClosed() && a.check(0) == nil:
		err = a.refusal(verdict)
	default:
		err = a.failure(ctx)
	}
	a.Abandon(now, err)
	return Grant{}, err
}

// Abandon releases the attempt everywhere. err is why it failed, if it was awaited.
func (a *Attempt) Abandon(now time.Time, err error) {
	release := &script.Release{Request: script.Request{Claim: a.Op.Claim, Start: now}, TTL: a.Op.TTL}
	// Most failures are refusals for a holder on a majority, which leave too few keys to matter.
	if refused, ok := errors.AsType[*Refusal](err); ok && refused.Certain() {
		a.group.Lanes.Send(release)
		return
	}
	a.group.GiveUp(release)
}

// farGrace is the grace that lets the masters that have not answered do so in
// their usual time. A master that is far away is not one that hangs, and its vote may be needed.
func (a *Attempt) farGrace() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	roundTrip := a.group.Lanes.RoundTrip(a.electorate.All() &^ a.answered)
	return a.asked.Add(roundTrip * 3 / 2).Sub(a.doubted)
}

// Shed is the error of an attempt that is not to be made because the masters are
// overloaded, or nil. Its caller waits until deadline, unless that is zero.
func (g *Asker) Shed(deadline time.Time) error {
	overloaded := g.Lanes.Shedding(deadline)
	if overloaded == 0 {
		return nil
	}
	return g.QuorumError(func(i int) error {
		if overloaded.Has(i) {
			return lane.ErrOverloaded
		}
		return g.View.Cause(i)
	})
}

// Greeted says that every master has had its chance to show who it is.
func (g *Asker) Greeted() { g.greeted.Store(true) }

func (g *Asker) awaitGreetings(ctx context.Context, ttl time.Duration) {
	if g.greeted.Load() {
		return
	}
	select {
	case <-g.View.AllHeard():
	case <-time.After(min(greetingLimit, ttl/10)):
	case <-ctx.Done():
	}
	g.Greeted()
}

// Failure is the error of an attempt that had no quorum, as it stands now.
func (a *Attempt) Failure(ctx context.Context) error { return a.failure(ctx) }
