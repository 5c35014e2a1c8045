package waiting

import (
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

// A waiter that is told of a release and then asks gets the name two round trips after the release was sent.
// One whose attempt is parked at the masters gets it after one, since the release itself lets that attempt run.

const (
	// hotFor is how long a client parks attempts on a name after it has won that name by waiting.
	hotFor = 10 * time.Second
	// leaseShare is the inverse of the part of a lease that an attempt may spend parked. Validity counts from the send.
	leaseShare = 10
	// minParking is the shortest wait that is worth parking for. A caller with a shorter one would poll.
	minParking = 200 * time.Millisecond
	// popLateness allows for Redis, which by default looks for pops that have timed out ten times a second.
	popLateness = 200 * time.Millisecond
	// wakeUpLead is how much earlier than a parked attempt's replies a wake-up may come, beside the round trips.
	wakeUpLead = 50 * time.Millisecond
	// unheededPause is how long nothing is parked after a release has woken a waiter and not its attempt.
	unheededPause = 10 * time.Second
)

// hotNames has the names that have lately passed to this client. One that
// shares its item with a later one is forgotten, which only costs a round trip.
type hotNames [64]struct {
	key   string
	until time.Time
}

func (h *hotNames) add(c *script.Claim) {
	item := &h[int(c.Counter)%len(h)]
	item.key, item.until = c.Key, time.Now().Add(hotFor)
}

func (h *hotNames) has(c *script.Claim) bool {
	item := &h[int(c.Counter)%len(h)]
	return item.key == c.Key && time.Now().Before(item.until)
}

// park takes the place of naps of a whole heartbeat for as long as it can. It returns
// a grant, or else how long the waiter may sleep before it makes an ordinary attempt.
func (w *waiter) park(ctx context.Context, nap time.Duration) (round.Grant, time.Duration) {
	wait := min(heartbeat, w.want.TTL/leaseShare)
	// A shorter nap ends with some lease, and a pop's timeout is too coarse for that.
	for nap == heartbeat && wait >= minParking && ctx.Err() == nil && w.queue.hearing() {
		a := w.parkAttempt(wait)
		if a == nil {
			break
		}
		grant, err := w.awaitParked(ctx, a, wait)
		if err == nil {
			return grant, 0
		}
		// Any failure but a refusal may be the fault of parking, so an ordinary attempt finds out at once.
		refused := errors.Is(err, round.ErrHeld)
		if nap = w.endAttempt(err, refused, round.MinGrace); !refused {
			nap = 0
		}
	}
	return round.Grant{}, nap
}

// parkAttempt returns an attempt that has been parked, or nil.
func (w *waiter) parkAttempt(wait time.Duration) (a *round.Attempt) {
	q, p := w.queue, w.place
	q.mu.Lock()
	defer q.mu.Unlock()
	hot := p.claim.Mode == script.Exclusive && q.hot.has(p.claim)
	if !hot || !p.hasQuorum() || w.wakers != 0 || w.prepared != nil || time.Now().Before(q.parkFrom) {
		return nil
	}
	q.rounds.Parking.Send(wait, func() *script.Acquire {
		a = w.newAttempt()
		w.attempting, w.parked, w.wasPrepared, w.queued = true, true, false, true
		return &a.Op
	})
	return a
}

// awaitParked gives the attempt up if it stays parked past its time, or past a wake-up. A master
// may be unable to fill the list, or the connection may be dead, and the name would then stand idle.
func (w *waiter) awaitParked(ctx context.Context, a *round.Attempt, wait time.Duration) (round.Grant, error) {
	q := w.queue
	roundTrip := q.rounds.Lanes.RoundTrip(q.rounds.View.Electorate().All())
	// A new connection takes up to four round trips, and a second round one more.
	margin := wakeUpLead + 5*roundTrip
	parked, giveUp := context.WithCancel(ctx)
	unheeded := make(chan bool)
	go func() {
		woken := w.sleep(parked, wait+popLateness+margin) && q.rounds.Sleep(parked, margin, nil) == nil
		giveUp()
		unheeded <- woken
	}()
	grant, err := a.Await(parked, max(round.MinGrace, roundTrip))
	giveUp()
	wokenInVain := <-unheeded

	q.mu.Lock()
	defer q.mu.Unlock()
	w.parked = false
	if wokenInVain && q.rounds.View.Electorate().IsMajority(w.wakers) {
		q.parkFrom = time.Now().Add(unheededPause)
	}
	if a.Op.Claim.IsParked() {
		w.ticket++ // see script/parked.go
	}
	round.Signal(w.woken) // the sleep above may have taken the signal of a wake-up that still counts
	return grant, err
}
