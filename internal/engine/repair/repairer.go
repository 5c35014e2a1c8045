package repair

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/step"
)

const (
	// minPause spaces the passes that callers demand.
	minPause = 20 * time.Millisecond
	// pause spaces the passes in the background.
	pause = 250 * time.Millisecond
	// maxPause is how often a long wait is looked at again, since the case may change.
	maxPause = time.Second
	// closeLimit is how long Close lets a repair go on.
	closeLimit = 2 * time.Second
)

// Repairer runs one pass at a time, and none while the group is whole.
type Repairer struct {
	rounds    *round.Asker
	masters   step.Membership
	ledgers   step.Ledgers
	onRecover func(cause string, wait time.Duration)
	noticed   chan struct{}
	demanded  chan struct{}
	turn      chan struct{} // is full while a pass runs
	ctx       context.Context
	cancel    context.CancelFunc
	done      chan struct{}
	upgrade   Upgrader
	// asked says that a caller has wanted a lock or a repair, and not only a look.
	asked atomic.Bool

	mu         sync.Mutex
	next       chan struct{} // closed when the next pass to start has ended
	progress   Progress
	ripeAt     time.Time // when the marked masters have waited long enough
	foundedAt  time.Time // when the last founding that was seen ends its wait
	recovering string    // the marks that onRecover was last called for
}

// New returns a repairer, which only takes notices until it is started. The masters
// are opened in between, since they must be given someone to tell of damage.
func New(upgrade Upgrader) *Repairer {
	r := &Repairer{
		noticed: make(chan struct{}, 1), demanded: make(chan struct{}, 1), turn: make(chan struct{}, 1),
		done: make(chan struct{}), next: make(chan struct{}), upgrade: upgrade,
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// Start starts its goroutine. onRecover is called when masters begin to wait out a Recover.
func (r *Repairer) Start(rounds *round.Asker, masters step.Membership, ledgers step.Ledgers, onRecover func(cause string, wait time.Duration)) {
	r.rounds, r.masters, r.ledgers, r.onRecover = rounds, masters, ledgers, onRecover
	go r.run()
}

// Stop follows the closing of the client, and gives a pass that is under way a moment to finish.
func (r *Repairer) Stop() {
	limit := time.AfterFunc(closeLimit, r.cancel)
	defer limit.Stop()
	<-r.done
	r.cancel()
}

// Notice says that a master may need a repair.
func (r *Repairer) Notice() { round.Signal(r.noticed) }

// Ask starts a pass as Demand does, and does not wait for it.
func (r *Repairer) Ask() {
	r.asked.Store(true)
	round.Signal(r.demanded)
}

// Demand repairs for a caller that lacks a quorum, and reports whether it has one now. It waits through a founding.
func (r *Repairer) Demand(ctx context.Context) bool {
	limit := time.NewTimer(quorum.VoteLifetime)
	defer limit.Stop()
	for ask, founding := true, false; ; ask = !r.isFounding() {
		r.mu.Lock()
		next := r.next
		r.mu.Unlock()
		// During a founding's wait the passes come by themselves.
		if ask {
			r.Ask()
		}
		select {
		case <-next:
		case <-limit.C:
			return false
		case <-ctx.Done():
			return false
		case <-r.rounds.Closed:
			return false
		}
		r.mu.Lock()
		progress := r.progress
		r.mu.Unlock()
		soon := progress.imminent() || progress.founding()
		if has := progress.hasQuorum(); has || !soon {
			return has
		}
		// Masters that are wiped again and again must not trap the caller, so it gets this time once.
		if progress.founding() && !founding {
			founding = true
			limit.Reset(progress.Plan.Wait + quorum.VoteLifetime)
		}
	}
}

func (r *Repairer) isFounding() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress.founding()
}

// FoundingSince reports whether a founding has kept callers waiting since start.
func (r *Repairer) FoundingSince(start time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.foundedAt.After(start)
}

// founding reports whether blank masters wait to become a new group.
func (p Progress) founding() bool { return p.Plan.Case == quorum.Found && p.Plan.Wait > 0 }

func (p Progress) hasQuorum() bool {
	return p.Survey.Voters != 0 && p.Survey.Config.IsMajority(p.Survey.Voters)
}

// imminent reports whether another client is in the middle of a step that needs no wait.
func (p Progress) imminent() bool {
	return overtaken(p.Err) && p.Plan.Case != quorum.Recover
}

// idle reports whether a repair has nothing to do until something changes.
func (p Progress) idle() bool { return p.Plan.Case == quorum.Whole || p.Plan.Case == quorum.Stuck }

// pause is the time until the next pass.
func (p Progress) pause() time.Duration {
	switch {
	case p.Plan.Wait > 0:
		return min(p.Plan.Wait, maxPause)
	case p.imminent() && !p.hasQuorum():
		return minPause + rand.N(2*minPause)
	default:
		return pause
	}
}

func (r *Repairer) run() {
	defer close(r.done)
	var again <-chan time.Time // set while a repair is under way
	for {
		noticed := r.noticed
		if again != nil {
			noticed = nil
		}
		select {
		case <-noticed:
		case <-again:
		case <-r.demanded:
		case <-r.rounds.Closed:
			// Clients that each live for a moment must get a master back between them.
			if (again != nil || len(r.noticed)+len(r.demanded) > 0) && r.ripe() {
				r.passInBackground()
			}
			return
		}
		progress := r.passInBackground()
		again = nil
		if !progress.idle() {
			again = time.After(progress.pause())
		} else if survey := progress.Survey; progress.Plan.Case == quorum.Stuck || survey.Voters.Len() < survey.Config.Seats {
			// Nothing can be done now, and the notices will keep coming.
			r.rest(progress.pause())
		}
		// The error is not needed, since the next turn of the loop notices that the client is closed.
		_ = r.rounds.Sleep(r.ctx, minPause, nil)
	}
}

func (r *Repairer) rest(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.demanded:
		round.Signal(r.demanded)
	case <-r.rounds.Closed:
	}
}

func (r *Repairer) ripe() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !time.Now().Before(r.ripeAt)
}

func (r *Repairer) passInBackground() Progress {
	r.mu.Lock()
	ended := r.next
	r.next = make(chan struct{})
	r.mu.Unlock()
	defer close(ended)
	select {
	case <-r.noticed:
	default:
	}
	progress, _ := r.inTurn(r.ctx, false, false, func(Progress) {})
	return progress
}

// inTurn runs a pass and then follow, when no other pass runs. It reports false if ctx ends first.
func (r *Repairer) inTurn(ctx context.Context, force, patient bool, follow func(Progress)) (progress Progress, ran bool) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return progress, false
	}
	r.mu.Lock()
	earlier := r.progress.Survey.Statuses
	r.mu.Unlock()
	progress = r.record(ctx, r.pass(ctx, earlier, force, patient))
	follow(progress)
	return progress, true
}

// record keeps how a pass left the group, and tells the holders if a Recover has begun.
func (r *Repairer) record(ctx context.Context, progress Progress) Progress {
	var marks string
	for i := range progress.Survey.Caretakers.Each() {
		if progress.Plan.Case == quorum.Recover {
			marks += progress.Survey.Statuses[i].Nonce
		}
	}
	r.mu.Lock()
	fresh := marks != "" && marks != r.recovering
	if ctx.Err() == nil {
		r.progress, r.ripeAt, r.recovering = progress, time.Now().Add(progress.Plan.Wait), marks
		if progress.founding() {
			r.foundedAt = r.ripeAt
		}
	}
	r.mu.Unlock()
	if fresh {
		r.onRecover(lossOf(progress.Survey, progress.Survey.Caretakers.First()), progress.Plan.Wait)
	}
	return progress
}
