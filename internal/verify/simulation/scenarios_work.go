package simulation

import (
	"context"
	"time"
)

// shutDownWhileWorking shuts a client down under work that outlasts its lease.
func shutDownWhileWorking(w *world) {
	w.foundOdd()
	c := w.clientOn(w.group...)
	held := c.acquire(mainName, lease{ttl: second}, patience)
	ended := make(chan error, 1)
	w.tasks.Go(func() { ended <- c.shutdown(10 * second) })
	w.challenge(mainName, 2*second, w.group...)
	w.expect(ShutdownWaits, c.try("b", lease{ttl: second}) == nil, "%s takes a new lock while it shuts down", c.name)
	w.expect(ShutdownWaits, held != nil && held.valid(), "%s has lost its lock to Shutdown", held)
	held.release()
	err := <-ended
	w.expect(ShutdownWaits, err == nil, "Shutdown fails, though the work has ended: %v", err)
	w.expectFree(CloseReleases, patience, mainName)
}

// unfinishedJob has the first run of a slot fail, die or lose its lock, and others take over.
func unfinishedJob(w *world) {
	h := w.foundOdd()
	l, first := lease{ttl: second}, w.clientOn(w.group...)
	succeed := func(*hold) error { return nil }
	takeOver := func(slot int64, reachable []*master) bool {
		ran, _ := w.clientOn(reachable...).ensure(slot, l, 3*second, succeed) // the judge has seen the error
		return ran
	}
	_, _ = first.ensure(1, l, patience, oneOf(w.random, // likewise
		func(*hold) error { return errChore },
		func(*hold) error { first.crash(); return errChore },
		func(*hold) error {
			// Its record of slot 1 must not wipe out that of slot 2.
			w.clientOn(w.group...).forceRelease(choreName)
			takeOver(2, h.left)
			return nil
		},
	))
	w.reach(OnTarget)
	// A success is recorded even if its lock was lost meanwhile.
	var succeeded bool
	w.locked(func() { succeeded = w.judge.succeeded[1] })
	w.expect(SlotFinishes, takeOver(1, h.left) != succeeded, "a slot must be taken over if its run has not succeeded, and only then")
	takeOver(1, h.right)
	takeOver(2, h.right)
}

// succession stops a leader that takes longer than its lease to wind down, beside a standby and an observer.
func succession(w *world) {
	h := w.foundOdd()
	l := lease{ttl: second}
	first, standby, observer := w.clientOn(w.group...), w.clientOn(w.group...), w.clientOn(w.group...)
	ctx, stop := context.WithCancel(context.Background())
	var leftAt, tookAt time.Duration
	w.tasks.Go(func() {
		first.campaign(ctx, l, func(ctx context.Context, _ *hold) {
			<-ctx.Done()
			time.Sleep(2 * l.ttl)
			w.locked(func() { leftAt = w.now() })
		})
	})
	time.Sleep(100 * ms)
	w.tasks.Go(func() {
		standby.campaign(context.Background(), l, func(context.Context, *hold) {
			w.locked(func() { tookAt = w.now() })
			time.Sleep(2 * second)
		})
	})
	w.endAfter(w.upTo(second), stop)
	observer.reachOnly(h.right...)
	last := observer.observe(4 * second)
	w.tasks.Wait()
	w.reach(OnTarget)
	w.expect(Succession, leftAt > 0 && tookAt >= leftAt && tookAt < leftAt+100*ms, "one leader left at %v, and the next began at %v", leftAt, tookAt)
	w.expect(Succession, last.ID == standby.name, "the observer last saw %v", last)
}

// laggingObserver shows an observer a leader, and then a master that still has the one before.
func laggingObserver(w *world) {
	w.found(3)
	h := w.halves()
	l, lagging := lease{ttl: 20 * second}, h.right[1]
	first, next, observer := w.clientOn(w.group...), w.clientOn(h.left...), w.clientOn(h.left...)
	first.campaign(context.Background(), l, func(context.Context, *hold) {
		time.Sleep(50 * ms)
		first.reachOnly(h.left...)
	})
	w.tasks.Go(func() { observer.observe(4 * second) })
	next.campaign(context.Background(), l, func(context.Context, *hold) { time.Sleep(1500 * ms) })
	observer.reachOnly(h.pivot, lagging)
	w.reach(OnTarget)
}

// twoJobHolders stops two calls for one slot, each at a step of recording it,
// takes the lock from the first, and lets them go on in either order.
func twoJobHolders(w *world) {
	w.found(oneOf(w.random, 1, 3, 3, 5))
	operator := w.clientOn(w.group...)
	var stopped []traps
	sprung := true
	for i := range 2 {
		if i > 0 {
			operator.forceRelease(jobName)
		}
		c := w.clientOn(w.group...)
		step := c.catch(changesRecord(jobName, oneOf(w.random, "promised", "value")), w.group...)
		w.tasks.Go(func() { c.once(1, lease{ttl: 5 * second}, 2*second, func(*hold) {}) })
		sprung = step.sprung(patience) && sprung
		stopped = append(stopped, step)
	}
	if sprung {
		w.reach(OnTarget)
	}
	for _, step := range shuffled(w.random, stopped) {
		step.open()
		time.Sleep(100 * ms)
	}
}
