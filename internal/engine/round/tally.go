package round

import (
	"context"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// tallied is a round in which each master says yes or no.
type tallied struct {
	round
	tally quorum.Tally
}

func (t *tallied) begin(g *Asker, start time.Time) {
	t.round.begin(g, start)
	t.tally.Config = t.electorate.Config
}

// count reports whether the answer is the master's first. The caller holds mu.
func (t *tallied) count(index int, yes bool, err error) bool {
	if t.verdict.Final() || t.tally.Heard().Has(index) {
		return false
	}
	t.hear(index, err)
	switch {
	case err != nil:
		t.tally.Failed |= quorum.Only(index)
	case yes:
		t.tally.Yes |= quorum.Only(index)
	default:
		t.tally.No |= quorum.Only(index)
	}
	t.decide(t.tally.Verdict(), t.tally.Heard() == t.electorate.All())
	return true
}

// win waits for a majority to say yes.
func (t *tallied) win(ctx context.Context, grace time.Duration) error {
	verdict := t.await(ctx, t.limit(), grace, nil)
	switch elapsed := Elapsed(t.start, time.Now()); {
	case verdict == quorum.Won && quorum.Validity(2*quorum.VoteLifetime, elapsed) == 0:
		return t.group.TooLate(2*quorum.VoteLifetime, elapsed)
	case verdict == quorum.Won:
		// The verdict is final, so the tally no longer changes and needs no mutex.
		return t.check(t.tally.Yes)
	case verdict == quorum.Refused || (verdict == quorum.Doubtful && ctx.Err() == nil && !t.group.IsClosed()):
		return ErrGone
	default:
		return t.failure(ctx)
	}
}

// Poll is the answers that a question had when its round ended.
type Poll struct {
	Stay
	Yes quorum.Set
	// Answers is by master.
	Answers []script.Answer
}

// Ask is the round for any question but an acquire, an extension or a release. It sends
// the question, and with it any further operations, and waits for a majority to say yes.
// The error is ErrGone if too many say no, or if the answers of a majority still differ after the grace.
func (g *Asker) Ask(ctx context.Context, q script.Question, grace time.Duration, with ...script.Op) (Poll, error) {
	var t tallied
	t.begin(g, time.Now())
	answers := make([]script.Answer, t.electorate.Listed)
	q.Start, q.OnReply = t.start, func(index int, answer script.Answer, err error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.count(index, answer.Yes, err) {
			answers[index] = answer
		}
	}
	g.Lanes.Send(append([]script.Op{&q}, with...)...)
	err := t.win(ctx, grace)
	t.mu.Lock()
	defer t.mu.Unlock()
	return Poll{Stay: t.stay(), Yes: t.tally.Yes, Answers: slices.Clone(answers)}, err
}

// Release is the round that ends a lock.
type Release struct {
	tallied
	Op      script.Release // for the caller to send
	absence script.Absence
}

// NewRelease prepares a release.
func (g *Asker) NewRelease(op script.Release) *Release {
	r := &Release{Op: op}
	r.begin(g, op.Start)
	r.Op.OnReply = r.onRelease
	return r
}

func (r *Release) onRelease(index int, reply script.ReleaseReply, err error) {
	// A master that never had the lock tells of a loss only if it has a seat.
	if reply.Unsent && r.electorate.Listed > r.electorate.Seats {
		err = r.group.View.Cause(index)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.count(index, reply.Held, err) {
		r.absence = max(r.absence, reply.Absence)
	}
}

// Await returns ErrGone if no majority can have held the lock. While the answers
// differ, it waits for the rest, which may make a majority that tells of a loss.
func (r *Release) Await(ctx context.Context) error {
	switch r.await(ctx, r.limit(), quorum.VoteLifetime, nil) {
	case quorum.Won, quorum.Doubtful:
		return nil
	case quorum.Refused:
		// The verdict is final, so the absence no longer changes and needs no mutex.
		return Gone(r.absence)
	default:
		return r.failure(ctx)
	}
}

// Transfer swaps a holder's id for that of claim, which only one client can do on a majority.
func (g *Asker) Transfer(ctx context.Context, claim, previous *script.Claim, ttl time.Duration) (Grant, error) {
	poll, err := g.Ask(ctx, script.Transfer(claim, previous, ttl), quorum.VoteLifetime/3, script.WithAnnouncement(nil, claim)...)
	now := time.Now()
	validity := quorum.Validity(ttl, Elapsed(poll.Sent, now))
	if err == nil && validity == 0 {
		err = g.TooLate(ttl, Elapsed(poll.Sent, now))
	}
	if err != nil {
		g.GiveUp(&script.Release{Request: script.Request{Claim: claim, Start: now}, TTL: ttl})
		return Grant{}, err
	}
	// A master that misses the swap must not keep the old id.
	g.Lanes.Send(&script.Release{Request: script.Request{Claim: previous, After: []*script.Claim{claim}, Start: now}, TTL: ttl})
	return Grant{Claim: claim, Rounds: 1, At: now, Validity: validity, Stay: poll.Stay}, nil
}
