// Package round asks all masters one question, and counts their answers with
// package quorum. The lanes record the answers as they come, and the caller is
// woken only when the verdict changes.
package round

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/link"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/view"
)

// Asker holds rounds on the masters of one group.
type Asker struct {
	Layout  *script.Layout
	View    *view.View
	Lanes   *link.Lanes
	Parking *link.Parking
	// Closed ends every wait.
	Closed <-chan struct{}
	// Publish makes the error that callers see of an outage.
	Publish func(Outage) error

	explain   func(master int) error
	leftovers leftovers
	// wakeUps is a pointer, because the runtime holds on to a pool for two collections. A pool
	// inside the Asker would keep a closed client and all its lanes alive for that long.
	wakeUps *sync.Pool
	greeted atomic.Bool // every master has had its chance to show who it is
}

// NewAsker returns an Asker. explain says what a master that is catching up waits for.
func NewAsker(masters *link.Masters, closed <-chan struct{}, publish func(Outage) error, explain func(master int) error) *Asker {
	return &Asker{
		Layout: masters.Layout, View: masters.View, Lanes: masters.Lanes, Parking: masters.Parking,
		Closed: closed, Publish: publish, explain: explain, wakeUps: new(sync.Pool),
	}
}

// IsClosed reports whether the client is closed.
func (g *Asker) IsClosed() bool { return IsDone(g.Closed) }

// IsDone reports whether ch is closed.
func IsDone(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// Sleep returns early, with an error, when ctx ends or the client is closed.
func (g *Asker) Sleep(ctx context.Context, d time.Duration, reason error) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return Interrupted(ctx, reason)
	case <-g.Closed:
		return ErrClosed
	}
}

// round is what every kind of round has.
type round struct {
	group      *Asker
	electorate view.Electorate
	start      time.Time

	mu       sync.Mutex
	verdict  quorum.Verdict
	answered quorum.Set
	complete bool      // every master has answered, so a grace would be in vain
	doubted  time.Time // when the verdict became Doubtful
	causes   []error
	wakeUp   *wakeUp
}

func (r *round) begin(g *Asker, start time.Time) {
	r.group, r.electorate, r.start = g, g.View.Electorate(), start
}

// Stay says that a majority of an electorate had a lease at some time after Sent.
type Stay struct {
	Electorate view.Electorate
	Sent       time.Time
}

func (r *round) stay() Stay { return Stay{Electorate: r.electorate, Sent: r.start} }

func (r *round) limit() time.Time { return r.start.Add(quorum.VoteLifetime) }

// wakeUp is pooled: a channel and a timer for each round would be most of what
// an acquire allocates.
type wakeUp struct {
	signal chan struct{}
	timer  *time.Timer
}

// Signal sends on a channel with room for one, unless it is full.
func Signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// hear records that a master answered, or why it did not. The caller holds mu.
func (r *round) hear(index int, err error) {
	if err == nil {
		r.answered |= quorum.Only(index)
		return
	}
	if r.causes == nil {
		r.causes = make([]error, r.electorate.Listed)
	}
	r.causes[index] = err
}

// decide moves to verdict, unless the round is over. The caller holds mu.
func (r *round) decide(verdict quorum.Verdict, complete bool) {
	if r.verdict.Final() || (verdict == r.verdict && complete == r.complete) {
		return
	}
	if verdict == quorum.Doubtful && r.verdict != quorum.Doubtful {
		r.doubted = time.Now()
	}
	r.verdict, r.complete = verdict, complete
	if r.wakeUp != nil {
		Signal(r.wakeUp.signal)
	}
}

// await returns the verdict once it is final, or Doubtful after the grace. It
// returns the verdict so far at limit, when ctx ends, or when moot or the client is closed.
func (r *round) await(ctx context.Context, limit time.Time, grace time.Duration, moot <-chan struct{}) quorum.Verdict {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.verdict.Final() {
		return r.verdict
	}
	w, _ := r.group.wakeUps.Get().(*wakeUp)
	if w == nil {
		w = &wakeUp{signal: make(chan struct{}, 1), timer: time.NewTimer(time.Hour)}
	}
	r.wakeUp = w
	for waiting := true; waiting && !r.verdict.Final() && !r.complete; {
		left := time.Until(limit)
		if r.verdict == quorum.Doubtful {
			left = min(left, time.Until(r.doubted.Add(grace)))
		}
		if left <= 0 {
			break
		}
		r.mu.Unlock()
		w.timer.Reset(left)
		select {
		case <-w.signal:
		case <-w.timer.C:
		case <-ctx.Done():
			waiting = false
		case <-moot:
			waiting = false
		case <-r.group.Closed:
			waiting = false
		}
		r.mu.Lock()
	}
	r.wakeUp = nil
	w.timer.Stop()
	r.group.wakeUps.Put(w)
	return r.verdict
}

// check is an error unless votes may be counted together.
func (r *round) check(votes quorum.Set) error {
	if r.group.View.Stands(r.electorate, votes) {
		return nil
	}
	return r.group.QuorumError(func(int) error { return ErrChanged })
}

// noQuorum names the masters that failed, and those that have not answered.
func (r *round) noQuorum() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	masters := r.group.View
	return r.group.QuorumError(func(i int) error {
		switch {
		case r.causes != nil && r.causes[i] != nil:
			return r.causes[i]
		case r.answered.Has(i):
			return nil
		case masters.Cause(i) != nil || r.verdict == quorum.NoQuorum:
			// A round that failed fast did not wait for the rest; they are not to blame.
			return masters.Cause(i)
		default:
			return master.ErrSilent
		}
	})
}

// failure is the error of a round that a majority did not answer.
func (r *round) failure(ctx context.Context) error {
	switch {
	case r.group.IsClosed():
		return ErrClosed
	case ctx.Err() != nil:
		return Interrupted(ctx, r.noQuorum())
	}
	if changed := r.check(0); changed != nil && r.group.View.Electorate().Seats <= r.electorate.Listed {
		return changed
	}
	return r.noQuorum()
}

// Repeat runs a round, and again if the membership changed while it ran.
func Repeat(run func() error) (err error) {
	const tries = 3
	for range tries {
		if err = run(); !errors.Is(err, ErrChanged) {
			break
		}
	}
	return err
}
