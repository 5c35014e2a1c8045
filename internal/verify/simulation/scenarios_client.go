package simulation

import (
	"context"
	"time"

	"github.com/redfence/redfence/redlock"
)

// These scenarios try a client's own machinery: its connections, its observers and its closing.

// hungMinority times calls while a minority does not answer.
func hungMinority(w *world) {
	h := w.foundOdd()
	c := w.clientOn(w.group...)
	c.acquire(mainName, lease{ttl: second}, patience).release()
	time.Sleep(50 * ms)
	for _, m := range h.right[1:] {
		defer oneOf(w.random, (*link).stall, (*link).mute)(c.link(m))()
	}
	// Three calls of one round trip, each way of which takes at most twice the latency.
	limit, start := 3*4*w.quality.latency, w.now()
	held := c.try(mainName, lease{ttl: 2 * second})
	extended := held != nil && held.lock.Extend(context.Background(), 2*second) == nil
	held.release()
	w.reach(OnTarget)
	w.expect(FastestMajority, extended && w.now()-start <= limit, "a cycle took %v, not %v; extended: %v", w.now()-start, limit, extended)
	held = c.try(mainName, lease{ttl: second})
	time.Sleep(3 * second)
	held.release()
}

// closeWhileHolding closes a client that holds one name, is releasing another, and waits for a third.
func closeWhileHolding(w *world) {
	w.foundOdd()
	c, other := w.clientOn(w.group...), w.clientOn(w.group...)
	long := lease{ttl: 30 * second}
	kept, leaving, blocker := c.try(mainName, long), c.try(siblingName, long), other.try("b", long)
	w.tasks.Go(func() { c.acquire("b", long, time.Minute).release() })
	time.Sleep(w.upTo(50 * ms))
	w.tasks.Go(func() { leaving.release() })
	time.Sleep(oneOf(w.random, 0, w.upTo(w.quality.latency)))
	c.close()
	blocker.release()
	if kept != nil {
		w.reach(OnTarget)
		w.expect(CloseReleases, !kept.valid(), "%s is valid after Close", kept)
		w.expectFree(CloseReleases, patience, mainName, siblingName, "b")
	}
}

// slowObserver lets one lease end under an observer that takes its time over another's loss.
func slowObserver(w *world) {
	w.foundOdd()
	w.blame(ObserverHarmless)
	c := w.newClient(w.random, w.group, redlock.WithObserver(func(_ context.Context, event redlock.Event) {
		if event.Kind == redlock.EventLoss && event.Name == "b" {
			time.Sleep(4 * second)
		}
	}))
	c.try("b", lease{ttl: 200 * ms, fixed: true})
	held := c.try(mainName, lease{ttl: second})
	w.challenge(mainName, 2*second, w.group...)
	held.release()
}

// silentDrop kills a holder's connections without a reset, with several in each pool.
func silentDrop(w *world) {
	w.foundOdd()
	c := w.clientOn(w.group...)
	for range 1 + w.IntN(4) {
		w.tasks.Go(func() { _, _ = c.Status(context.Background()) }) // only to open connections
	}
	held := c.acquire(mainName, lease{ttl: 6 * second}, patience)
	time.Sleep(100*ms + w.upTo(2*second))
	for _, l := range c.links {
		l.drop()
	}
	time.Sleep(7 * second)
	if held != nil {
		w.reach(OnTarget)
		w.expect(DropSurvived, held.valid(), "%s lost its lock, though new connections work", held)
	}
	held.release()
}

// deadSubscription times a hand-off to a waiter whose connections went silent long before.
func deadSubscription(w *world) {
	w.found(oneOf(w.random, 1, 3))
	held, waiter := w.clientOn(w.group...).try(mainName, lease{ttl: 30 * second}), w.clientOn(w.group...)
	next := make(chan *hold, 1)
	w.tasks.Go(func() { next <- waiter.acquire(mainName, lease{ttl: second}, 20*second) })
	time.Sleep(patience)
	for _, l := range waiter.links {
		l.drop()
	}
	time.Sleep(12*second + w.upTo(second))
	released := w.now()
	held.release()
	successor := <-next
	w.reach(OnTarget)
	w.expect(WakeUpsResume, w.now()-released < 100*ms, "the hand-off took %v", w.now()-released)
	successor.release()
}

// demotedMaster moves the only address to a promoted replica, while the old master keeps its connections.
func demotedMaster(w *world) {
	w.found(1)
	old, c := w.group[0], w.clientOn(w.group...)
	c.acquire(mainName, lease{ttl: second}, patience).release()
	replica := old.replicate()
	old.failOver(replica)
	old.follow(replica)
	held := c.acquire(mainName, lease{ttl: second}, 10*second)
	w.reach(OnTarget)
	w.expect(FailoverFollowed, held != nil, "%s still cannot acquire, 10s after a failover", c.name)
	held.release()
}
