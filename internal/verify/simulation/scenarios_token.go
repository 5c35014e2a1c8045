package simulation

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/redlock"
)

// bareMajorities grants on one bare majority after another, to holders that die
// before a release can even out the counters.
func bareMajorities(w *world) {
	w.foundOdd()
	for range 4 {
		c := w.clientOn(w.halves().left...)
		for range w.IntN(3) {
			c.acquire(mainName, lease{ttl: 100 * ms}, patience).release()
		}
		if c.acquire(mainName, lease{ttl: 100 * ms}, patience) != nil {
			w.reach(OnTarget)
		}
		c.crash()
		time.Sleep(110 * ms)
	}
}

// stallSecondRound starts an attempt on mainName that is granted by the left
// half, where the pivot's counter lags. Then hinder stops its link to the pivot
// until resume.
func (w *world) stallSecondRound(h halves, hinder func(*link) (resume func())) (resume func(), ok bool) {
	leader := w.clientOn(slices.Concat(h.left[1:], h.right[1:])...)
	leader.acquire(mainName, lease{ttl: second}, patience).release()
	time.Sleep(50 * ms)
	leader.crash()

	slow := w.clientOn(w.group...)
	slow.acquire("b", lease{ttl: second}, patience).release()
	var resumes []func()
	for _, m := range h.right[1:] {
		resumes = append(resumes, slow.link(m).stall())
	}
	grant := slow.catch(sets(mainName), h.pivot)
	w.tasks.Go(func() {
		if held := slow.try(mainName, lease{ttl: 5 * second}); held != nil {
			slow.crash()
		}
	})
	ok = grant.sprung(patience)
	grant.open()
	resumes = append(resumes, hinder(slow.link(h.pivot)))
	return func() {
		for _, resume := range resumes {
			resume()
		}
		time.Sleep(100 * ms)
	}, ok
}

// overtakenAttempt lets a rival win with the very token that an attempt wants endorsed.
func overtakenAttempt(w *world) {
	h := w.foundOdd()
	resume, ok := w.stallSecondRound(h, (*link).stall)
	defer resume()
	if ok {
		h.pivot.jumpClock(6 * second)
		w.challenge(mainName, patience, h.right...)
	}
}

// resentAttempt does so between the two runs of an acquire whose first reply is lost.
func resentAttempt(w *world) {
	h := w.foundOdd()
	var path *link
	var unmute func()
	resume, ok := w.stallSecondRound(h, func(l *link) func() {
		path, unmute = l, l.mute()
		return func() {}
	})
	defer resume()
	if ok {
		h.pivot.jumpClock(6 * second)
		w.challenge(mainName, patience, h.right...)
	}
	path.reset()
	unmute()
	time.Sleep(300 * ms)
}

// hotCounter has a distant client ask for a name whose counter a busy one keeps moving.
func hotCounter(w *world) {
	w.foundOdd()
	var rounds atomic.Int32
	near := w.clientOn(w.group...)
	far := w.newClient(w.random, w.group, redlock.WithObserver(func(_ context.Context, e redlock.Event) {
		rounds.Store(max(rounds.Load(), int32(e.Rounds)))
	}))
	far.acquire("b", lease{ttl: second}, patience).release()
	w.locked(func() {
		for i, l := range far.links {
			l.distance = time.Duration(5+5*i) * w.quality.latency
		}
	})
	var done atomic.Bool
	w.tasks.Go(func() {
		for !done.Load() {
			near.acquire(siblingName, lease{ttl: second}, patience).release()
		}
	})
	held := far.try(mainName, lease{ttl: 5 * second})
	done.Store(true)
	w.expect(FewRounds, held != nil && rounds.Load() <= 3, "an acquire took %d rounds, or failed", rounds.Load())
	if rounds.Load() > 1 {
		w.reach(OnTarget)
	}
	held.release()
}

// lateWrite has a holder write after its lease has gone to another.
func lateWrite(w *world) {
	w.foundOdd()
	first := w.clientOn(w.group...).acquire(mainName, lease{ttl: 100 * ms, fixed: true}, patience)
	next := w.clientOn(w.group...).acquire(mainName, lease{ttl: second}, patience)
	if first != nil && next != nil {
		w.reach(OnTarget)
		w.write(next)
		w.write(first)
	}
	next.release()
}

// sharedCounter moves a counter on, by another name, under an attempt that seeks endorsements.
func sharedCounter(w *world) {
	h := w.foundOdd()
	resume, ok := w.stallSecondRound(h, (*link).stall)
	busy := w.clientOn(h.right...)
	for range 3 + w.IntN(3) {
		busy.acquire(siblingName, lease{ttl: second}, patience).release()
	}
	time.Sleep(50 * ms)
	busy.crash()
	resume()
	if ok {
		w.challenge(siblingName, patience, h.left...)
	}
}
