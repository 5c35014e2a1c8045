package round

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// errOccupied is why a master that answers does not extend a lock.
var errOccupied = errors.New("another client has the name there")

// Lease is what an extension tells its news to, on a lane's goroutine.
type Lease interface {
	// Lacking says that a member does not have the key, or that any master has it forced out. It is told
	// even after the round is over, and reports whether the lease is lost.
	Lacking(master int, why script.Absence, config quorum.Config) (lost bool)
	// Extended says that the round is won, and returns an error if that is too late.
	Extended(e *Extension) error
}

// Extension is the renewal of a lease. It needs no one to wait for it.
type Extension struct {
	round
	Op script.Extend // for the caller to send

	lease    Lease
	decision quorum.Extension
	outcome  error // of a round that is won
	// awaited is the masters that have yet to answer the extension, or the restore that followed it.
	awaited    quorum.Set
	superseded atomic.Bool
}

// NewExtension prepares an extension.
func (g *Asker) NewExtension(lease Lease, op script.Extend) *Extension {
	e := &Extension{Op: op, lease: lease}
	e.begin(g, op.Start)
	e.decision, e.Op.OnReply = quorum.NewExtension(e.electorate.Config), e.onReply
	e.awaited, e.Op.Superseded = e.electorate.All(), &e.superseded
	return e
}

// Supersede keeps the lanes from sending what they still have of the extension.
func (e *Extension) Supersede() { e.superseded.Store(true) }

func (e *Extension) onReply(index int, reply script.ExtendReply, err error) {
	lacks := err == nil && !reply.Holds
	// The note of a forced release is true on any master, whether or not that may vote.
	if (reply.Absence == script.Forced || (lacks && !reply.Restore && !reply.Marked)) && e.lease.Lacking(index, reply.Absence, e.group.View.Electorate().Config) {
		return
	}
	e.mu.Lock()
	var ask quorum.Set
	if lacks && reply.Restore {
		err = errOccupied
	}
	e.hear(index, err)
	if err != nil {
		e.decision.Failed(index)
	} else {
		ask = e.decision.Answered(index, reply.Marked, reply.Holds)
	}
	e.awaited = e.awaited&^quorum.Only(index) | ask
	verdict := e.decision.Verdict()
	if verdict == quorum.Won && !e.verdict.Final() {
		e.outcome = e.check(e.decision.Holders())
		if e.outcome == nil {
			e.outcome = e.lease.Extended(e)
		}
	}
	e.decide(verdict, false)
	e.mu.Unlock()
	if ask != 0 {
		restore := e.Op
		restore.Restore = true
		e.group.Lanes.SendTo(ask, &restore)
	}
}

// Await waits for the outcome until the lease's deadline, or until moot is closed.
func (e *Extension) Await(ctx context.Context, moot <-chan struct{}) error {
	limit := e.limit()
	if e.Op.Deadline.Before(limit) {
		limit = e.Op.Deadline
	}
	if e.await(ctx, limit, quorum.VoteLifetime/3, moot) == quorum.Won {
		return e.outcome
	}
	return e.failure(ctx)
}

// Outcome reports whether waiting is in vain, and then how the extension went. It is in vain once the
// silent masters have had patience, and have answered nothing for a tenth of the lease. One that is only working through a queue will come to this
// extension before a new one, and a new one for every lease in that queue would keep it from ever ending.
func (e *Extension) Outcome(now time.Time, patience time.Duration) (over bool, err error) {
	e.mu.Lock()
	verdict, outcome, awaited := e.verdict, e.outcome, e.awaited
	isDoubted := verdict == quorum.Doubtful && now.Sub(e.doubted) >= patience
	e.mu.Unlock()
	stall := max(patience, e.Op.TTL/10)
	over = verdict.Final() || !now.Before(e.limit()) || (isDoubted && e.group.Lanes.Stalled(awaited, stall))
	if verdict == quorum.Won || !over {
		return over, outcome
	}
	return true, e.noQuorum()
}

// Stay is what the extension shows if it is won.
func (e *Extension) Stay() Stay { return e.stay() }

// Failure names the masters that have not extended the lease so far.
func (e *Extension) Failure() error { return e.noQuorum() }
