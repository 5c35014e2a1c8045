package waiting

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/redfence/redfence/internal/engine/listen"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

const (
	// splitLimit is how long a caller that does not wait retries split votes.
	splitLimit = 2 * time.Second
	// maxSplitPause is the longest of the random pauses that set the rivals apart.
	maxSplitPause = 50 * time.Millisecond
)

// Host is what attempts need of their group, beside its rounds.
type Host interface {
	// NewID returns an id that no client has used. It starts with stem, or with the client's id.
	NewID(stem string) string
	// Origin says which process holds a lock.
	Origin() string
	// ListenForTurns tells listener whenever a master says that it is the turn of one of this client's waiters.
	ListenForTurns(listener listen.Listener) (stop func())
	// Ending is closed once the client takes no more locks under ctx.
	Ending(ctx context.Context) <-chan struct{}
	// Grants reports whether a majority votes, as far as the client knows. Queue.Resume is called once it does again.
	Grants() bool
	// AwaitRepair repairs a group that lacks members, and reports whether it has a quorum now.
	AwaitRepair(ctx context.Context) bool
	// FoundingSince reports whether the group's founding has kept callers waiting since start.
	FoundingSince(start time.Time) bool
}

// want is what a caller asks for.
type want struct {
	lockopt.Options
	name     string
	slot     int       // to try next
	deadline time.Time // of the caller's context, if it has one
	ticket   int64     // of a reader that asks from behind the first of its place
	// sawSplitVote says that no majority has named one holder, so that the caller should try again.
	sawSplitVote bool
}

// attemptDeadline is when an attempt that begins at start is of no more use,
// and whether it is the caller's own deadline that makes it so.
func (w *want) attemptDeadline(start time.Time) (deadline time.Time, callers bool) {
	deadline = start.Add(min(w.TTL, quorum.VoteLifetime))
	if !w.deadline.IsZero() && w.deadline.Before(deadline) {
		return w.deadline, true
	}
	return deadline, false
}

// ModeOf is the kind of lock that o asks for.
func ModeOf(o lockopt.Options) script.Mode {
	if o.Shared {
		return script.Reader
	}
	return script.Limited(o.Limit)
}

func (q *Queue) newWant(name string, o lockopt.Options) want {
	w := want{Options: o, name: name}
	if o.Slots() > 1 {
		// The slots are tried in turn, so that a client's own callers do not meet on one slot.
		w.slot = int(q.turn.Add(1) % uint32(o.Slots()))
	}
	return w
}

// Take returns a lock, after a wait unless o forbids it.
func (q *Queue) Take(ctx context.Context, name string, o lockopt.Options) (round.Grant, error) {
	if o.LimitWait && !o.NoWait() {
		return WithinLimit(ctx, o, q.group.FoundingSince, func(ctx context.Context, o lockopt.Options) (round.Grant, error) { return q.take(ctx, name, o) })
	}
	return q.take(ctx, name, o)
}

// WithinLimit ends the context of take when the wait that o allows is over. A founding is no holder, and even a
// call that may not wait waits through it. So if one has used the time up, take is called once more, as such a call.
func WithinLimit[T any](ctx context.Context, o lockopt.Options, foundingSince func(time.Time) bool, take func(context.Context, lockopt.Options) (T, error)) (T, error) {
	start := time.Now()
	limited, cancel := context.WithTimeout(ctx, o.Wait)
	defer cancel()
	result, err := take(limited, o)
	if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, round.ErrHeld) || ctx.Err() != nil || !foundingSince(start) {
		return result, err
	}
	o.Wait = 0
	return take(ctx, o)
}

func (q *Queue) take(ctx context.Context, name string, o lockopt.Options) (round.Grant, error) {
	w := q.newWant(name, o)
	w.deadline, _ = ctx.Deadline()
	if o.NoWait() {
		return q.try(ctx, &w)
	}
	return q.wait(ctx, &w)
}

// NewAttempt prepares a single attempt, for the caller to send.
func (q *Queue) NewAttempt(name string, o lockopt.Options) *round.Attempt {
	w := q.newWant(name, o)
	return q.newAttempt(&w, "", script.Acquire{})
}

func (q *Queue) newAttempt(w *want, idStem string, op script.Acquire) *round.Attempt {
	layout := q.rounds.Layout
	op.Start, op.TTL = time.Now(), w.TTL
	op.Deadline, _ = w.attemptDeadline(op.Start)
	id := script.Stamped(q.group.NewID(idStem), op.Start)
	value := script.HolderValue(id, q.group.Origin(), w.Label)
	// A wake-up may name a slot of a lock with a higher limit.
	w.slot %= w.Slots()
	op.Claim = layout.NewClaim(script.SlotName(w.name, w.slot), value, ModeOf(w.Options), op.Start)
	if w.NoWait() {
		op.After = q.rounds.Leftovers(w.name, op.Start)
	}
	return q.rounds.NewAttempt(w.name, op)
}

// attempt tries for a lock, for a waiter if there is one. It tries again at
// once where the answers show how to do better: after a repair, or with another slot.
func (q *Queue) attempt(ctx context.Context, w *want, waiter *waiter, grace time.Duration) (round.Grant, error) {
	const maxRepairs = 4 // masters that are wiped again and again must not trap the caller
	var slots slotSearch
	for repairs := 0; ; {
		// A waiter that has a place in line keeps it by its attempts, so those are never shed.
		if err := q.rounds.Shed(w.deadline); err != nil && (waiter == nil || !waiter.inLine()) {
			return round.Grant{}, err
		}
		var a *round.Attempt
		if waiter != nil {
			a = waiter.nextAttempt()
		} else {
			a = q.newAttempt(w, "", script.Acquire{Ticket: w.ticket})
			q.rounds.Lanes.Send(&a.Op)
		}
		grant, err := a.Await(ctx, grace)
		if err == nil || ctx.Err() != nil {
			return grant, err
		}
		refused, isRefusal := errors.AsType[*round.Refusal](err)
		w.sawSplitVote = w.sawSplitVote || (isRefusal && !refused.Certain())
		repairs++
		switch {
		case isRefusal && slots.next(w, refused):
			repairs--
		case repairs > maxRepairs:
			return grant, err
		case errors.Is(err, round.ErrChanged):
		case !errors.Is(err, master.ErrOutsider):
			return grant, err
		case !q.group.AwaitRepair(ctx):
			// The error is built again, since the repair has learnt how long the masters need.
			return grant, errors.Join(q.rounds.Twins(), a.Failure(ctx))
		}
	}
}

// try repeats attempts until one wins or it is clear that the name is held.
func (q *Queue) try(ctx context.Context, w *want) (round.Grant, error) {
	var firstSeen obstacleAges
	var giveUp time.Time
	for pause, grace := round.MinGrace, round.MinGrace; ; pause = min(2*pause, round.MaxGrace) {
		w.sawSplitVote = false
		grant, err := q.attempt(ctx, w, nil, grace)
		refused, ok := errors.AsType[*round.Refusal](err)
		// Every refusal of the search counts, since a holder of the last slot says nothing of the one before.
		if !ok || !w.sawSplitVote {
			return grant, err
		}
		now := time.Now()
		if firstSeen == nil {
			firstSeen, giveUp = obstacleAges{}, now.Add(splitLimit)
		}
		if firstSeen.allLasting(refused, now) || now.After(giveUp) {
			return grant, err
		}
		// Rivals that each keep half the keys while they wait for a hung master
		// would take turns at that for ever.
		grace = min(2*grace, round.MaxGrace)
		if !refused.Hasty {
			grace = round.MinGrace
		}
		if err := q.rounds.Sleep(ctx, rand.N(min(pause, maxSplitPause)), err); err != nil {
			return grant, err
		}
	}
}

// obstacleAges tells a split vote from a holder that only a minority shows. The
// ids of a split are released at once and never return; a holder's stay.
type obstacleAges map[string]time.Time

// How long an obstacle must stay to count. A rival's undecided attempt keeps
// its keys for up to MaxGrace; a waiter that gives up leaves at once.
const (
	lastingHolder = 3 * round.MaxGrace
	lastingWaiter = 50 * time.Millisecond
)

// allLasting notes the obstacles of r, and reports whether each has lasted.
func (ages obstacleAges) allLasting(r *round.Refusal, now time.Time) bool {
	all := len(r.Obstacles) > 0
	for _, o := range r.Obstacles {
		if _, seen := ages[o.Holder]; !seen {
			ages[o.Holder] = now
		}
		lasting := lastingHolder
		if o.Holder == "" {
			lasting = lastingWaiter
		}
		all = all && now.Sub(ages[o.Holder]) >= lasting
	}
	return all
}
