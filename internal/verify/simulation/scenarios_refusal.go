package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/redlock"
)

// downSpare has a new client ask for a lock while the spare in its list refuses connections.
func downSpare(w *world) {
	w.found(1)
	spare := w.newMaster("")
	spare.kill()
	held := w.newClient(w.random, []*master{w.group[0], spare}).try(mainName, lease{ttl: second})
	w.reach(OnTarget)
	w.expect(NamesFree, held != nil, "a spare that is down keeps a new client from a free name")
	held.release()
}

// ownLeftover has a try meet the keys of its own first attempt, whose release is late.
func ownLeftover(w *world) {
	w.found(3)
	c, stray := w.clientOn(w.group...), w.clientOn(w.group[0])
	c.acquire(mainName, lease{ttl: second}, patience).release()
	time.Sleep(patience)
	stray.catch(deletes(mainName), w.group[0])
	stray.try(mainName, lease{ttl: 5 * second})

	// One master refuses and one is slow, so the first attempt is given up though it has a majority.
	resume, late := c.link(w.group[2]).mute(), c.catch(deletes(mainName), w.group[1:]...)
	w.tasks.Go(func() {
		sprung := late.anySprung(patience)
		resume()
		time.Sleep(w.upTo(300 * ms))
		late.open()
		if sprung {
			w.reach(OnTarget)
		}
	})
	held := c.try(mainName, lease{ttl: 5 * second})
	w.expect(NamesFree, held != nil, "a try was refused for the keys of its own attempt")
	held.release()
	stray.crash()
}

// cancelledLeftover has a try meet the keys of the call before it, which ran out of time and whose release is late.
// That call may have asked to read, in which case its keys do not name it.
func cancelledLeftover(w *world) {
	const name = "cancelled"
	w.found(3)
	c := w.clientOn(w.group...)
	c.acquire(name, lease{ttl: second}, patience).release()
	time.Sleep(patience)

	var muted []func()
	for _, m := range w.group {
		muted = append(muted, c.link(m).mute())
	}
	late := c.catch(deletes(name), w.group...)
	c.acquire(name, lease{ttl: 5 * second, shared: w.upTo(second) < second/2}, 50*ms).release()
	for _, resume := range muted {
		resume()
	}
	if late.anySprung(patience) {
		w.reach(OnTarget)
	}
	w.tasks.Go(func() {
		time.Sleep(w.upTo(second))
		late.open()
	})
	held := c.try(name, lease{ttl: 5 * second})
	w.expect(NamesFree, held != nil, "a try was refused for the keys of a call that had run out of time")
	held.release()
}

// waitRunsOut has a slow answer hold a waiter's attempt back until too little of its
// wait is left to send it. The attempts before it have shown why the wait was in vain.
func waitRunsOut(w *world) {
	// A waiter asks again after a second, and a master this near gets one call at a time.
	const wait, muteAt, latency = 1100 * ms, 950 * ms, ms / 10
	w.found(1)
	w.locked(func() { w.quality.latency = latency })
	held, c := w.clientOn(w.group...).acquire(mainName, outlasting, patience), w.clientOn(w.group...)
	c.acquire("b", lease{ttl: second}, patience).release()
	for i := 0; i < 8 && held != nil; i++ {
		w.tasks.Go(func() {
			time.Sleep(muteAt)
			w.endAfter(wait-muteAt-w.upTo(4*latency), c.link(w.group[0]).mute())
			c.try("b", lease{ttl: second}).release()
		})
		_, err := c.Acquire(context.Background(), mainName, redlock.WithWait(wait))
		w.expect(CauseNamed, errors.Is(err, redlock.ErrHeld) && !errors.Is(err, redlock.ErrNoQuorum), "a wait for a held lock ends with: %v", err)
		w.reach(OnTarget)
		w.tasks.Wait()
	}
	held.release()
}
