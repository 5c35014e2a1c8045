package redlock

import (
	"context"
	"fmt"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
)

// historyRound is a read or a write of a job's history.
type historyRound struct {
	round
	client  *Client
	tally   quorum.Tally
	records []quorum.Record
}

// readHistory returns the latest history of a job, and whether it is final.
// The masters refuse lower ballots from then on; ballot 0 only looks.
func (c *Client) readHistory(ctx context.Context, name string, ballot fencing.Token) (history quorum.History, chosen bool, err error) {
	records, err := c.askHistory(ctx, name, master.Promise, ballot, "")
	if err != nil {
		return nil, false, err
	}
	latest, chosen := quorum.Latest(records, c.n)
	if history, err = quorum.ParseHistory(latest.Value); err != nil {
		return nil, false, fmt.Errorf("redlock: %q: %w", name, err)
	}
	return history, chosen, nil
}

func (c *Client) writeHistory(ctx context.Context, name string, ballot fencing.Token, history quorum.History) error {
	_, err := c.askHistory(ctx, name, master.Accept, ballot, history.String())
	return err
}

func (c *Client) askHistory(ctx context.Context, name string, op master.Op, ballot fencing.Token, value string) ([]quorum.Record, error) {
	r := &historyRound{client: c, tally: quorum.NewTally(c.n)}
	start := time.Now()
	c.masters.Send(&master.Request{
		Op: op, Claim: master.Adopt(c.layout.RecordKey(name), value), Start: start, Token: int64(ballot), Sink: r,
	})
	switch verdict := r.await(ctx, c, start.Add(quorum.RoundLimit), pollGrace); {
	case verdict == quorum.Won && time.Since(start) > quorum.RoundLimit:
		return nil, c.tooLate(quorum.RoundLimit, time.Since(start))
	case verdict == quorum.Won:
		return r.records, nil // no longer appended to
	case verdict == quorum.Refused || verdict == quorum.Doubtful:
		return nil, errGone // a later holder has been here
	default:
		return nil, r.failure(ctx, c)
	}
}

// Deliver counts a master's reply.
func (r *historyRound) Deliver(index int, _ *master.Request, reply master.Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.verdict.Final() {
		return
	}
	r.note(r.client, index, reply.Err)
	r.tally.Add(index, reply.Answer)
	if reply.Answer == quorum.Held {
		r.records = append(r.records, quorum.Record{Ballot: reply.Number, Value: reply.Text})
	}
	r.decide(r.tally.Verdict(), r.tally.Complete())
}
