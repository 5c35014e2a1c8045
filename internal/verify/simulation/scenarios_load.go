package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

// cycle takes and releases a name that no one else wants. The judge and the trace
// are not told, since they look at every name that they know after every request.
func (c *client) cycle(name string, wait time.Duration) error {
	nothing := func(context.Context, fencing.Token) error { return nil }
	return c.Do(context.Background(), name, nothing, redlock.WithTTL(10*second), redlock.WithWait(wait))
}

// holdMany takes n renewed locks, untold as with cycle. Its result checks that they were kept, and releases them.
func (c *client) holdMany(stem string, n int, ttl time.Duration) (finish func(Check)) {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(stem, i)
	}
	locks, err := c.TryEach(context.Background(), names, redlock.WithTTL(ttl))
	locks = slices.DeleteFunc(locks, func(lock *redlock.Lock) bool { return lock == nil })
	c.world.expect(NamesFree, len(locks) == n, "%s got %d of %d free names: %v", c.name, len(locks), n, err)
	return func(check Check) {
		lost := slices.DeleteFunc(slices.Clone(locks), func(lock *redlock.Lock) bool { return lock.Validity() > 0 })
		if len(lost) > 0 {
			c.world.expect(check, false, "%s lost %d of %d locks: %v", c.name, len(lost), n, context.Cause(lost[0].Context()))
		}
		if err := redlock.ReleaseAll(context.Background(), locks...); err != nil {
			c.world.log("%s: ReleaseAll fails: %.200v", c.name, err)
		}
	}
}

// mostThatFits is the cycles a second of callers that keep the masters busy, and are too few to overload them.
func (c *client) mostThatFits() float64 {
	var callers sync.WaitGroup
	var done atomic.Int64
	w, start := c.world, c.world.now()
	for i := range 64 {
		callers.Go(func() {
			for j := 0; w.now() < start+500*ms && c.cycle(fmt.Sprint("fit-", i, "-", j), second) == nil; j++ {
				done.Add(1)
			}
		})
	}
	callers.Wait()
	return float64(done.Load()) / (w.now() - start).Seconds()
}

// twiceTheLoad has calls arrive at twice the rate that slow masters can serve, whatever becomes of earlier ones.
func twiceTheLoad(w *world) {
	const settling, counted, tick = 3 * second, 2 * second, 20 * ms
	w.found(oneOf(w.random, 1, 1, 3))
	c := w.clientOn(w.group...)
	finish := c.holdMany("held-", 20, 3*second)
	cost := oneOf(w.random, ms/2, ms)
	for _, m := range w.group {
		defer m.slowDown(cost)()
	}
	fits := c.mostThatFits()
	w.log("a lock takes a master %v, and %.0f cycles a second fit", cost, fits)

	var calls sync.WaitGroup
	var succeeded, shed atomic.Int64
	var unnamed sync.Once
	start := w.now()
	for sent := 0; w.now() < start+settling+counted; time.Sleep(tick) {
		for mayWait := false; float64(sent) < 2*fits*(w.now()-start).Seconds(); sent, mayWait = sent+1, true {
			name, wait := fmt.Sprint("load-", sent), time.Duration(0)
			if mayWait {
				wait = second
			}
			calls.Go(func() {
				switch err, at := c.cycle(name, wait), w.now()-start; {
				case err == nil && at >= settling && at < settling+counted:
					succeeded.Add(1)
				case err == nil || wait > 0:
				case errors.Is(err, redlock.ErrNoQuorum) && strings.Contains(err.Error(), "overloaded"):
					shed.Add(1)
				default:
					unnamed.Do(func() { w.expect(OverloadNamed, false, "a call that may not wait fails with: %v", err) })
				}
			})
		}
	}
	calls.Wait()
	goodput := float64(succeeded.Load()) / counted.Seconds()
	w.log("%.0f cycles a second succeeded, and %d calls that may not wait were shed", goodput, shed.Load())
	if shed.Load() > 0 {
		w.reach(OnTarget)
	}
	w.expect(OverloadWorks, fits > 0 && goodput >= fits/2, "%.0f cycles a second succeed, where %.0f fit", goodput, fits)
	finish(OverloadKeeps)
}

// narrowLink leaves a holder little more than its renewals need, so that a round of them takes over a second.
func narrowLink(w *world) {
	const ttl = 6 * second
	w.found(oneOf(w.random, 1, 1, 3))
	c := w.clientOn(w.group...)
	finish := c.holdMany(strings.Repeat("x", 500), 120+w.IntN(60), ttl)
	time.Sleep(patience)
	var books []*ledger
	for _, l := range c.links {
		books = append(books, l.record())
	}
	time.Sleep(ttl)
	share := oneOf(w.random, 0.6, 0.75, 0.9)
	for i, l := range c.links {
		var needed float64
		w.locked(func() { needed = float64(books[i].bytes) / ttl.Seconds() })
		w.log("%s: the renewals need %.0f bytes a second, which will be %.0f%% of the link", l, needed, 100*share)
		defer l.narrow(int(needed / share))()
	}
	time.Sleep(2 * ttl)
	w.reach(OnTarget)
	w.expectNoRepeats(books...)
	finish(NarrowKeeps)
}

func (w *world) expectNoRepeats(books ...*ledger) {
	repeats := 0
	w.locked(func() {
		for _, book := range books {
			repeats += book.repeats
		}
	})
	w.expect(SentOnce, repeats == 0, "%d requests were sent again while on their way", repeats)
}

// refusedRelease counts the tries of a release on a master that takes no writes, and then lets it through.
func refusedRelease(w *world) {
	// Pauses that double from a few milliseconds stay below mostTries, and a steady one of a second does not.
	const refusal, mostTries, longestPause = 20 * second, 15, 6 * second
	w.found(oneOf(w.random, 1, 3, 5))
	m, c := oneOf(w.random, w.group...), w.clientOn(w.group...)
	held := c.acquire(mainName, lease{ttl: time.Minute, shared: w.chance(0.3)}, patience)
	time.Sleep(50 * ms)
	if held == nil {
		return
	}
	book, accept := c.link(m).record(), m.refuseWrites()
	held.release()
	time.Sleep(refusal)
	var tries, pauses []time.Duration
	w.locked(func() {
		tries = slices.Clone(book.times[mainName])
		if m.server.Get(prefix+mainName) != "" {
			w.result.Reached[OnTarget]++
		}
	})
	for i := 1; i < len(tries); i++ {
		pauses = append(pauses, tries[i]-tries[i-1])
	}
	w.log("the release was sent %d times, after pauses of %v", len(tries), pauses[:min(len(pauses), mostTries)])
	growing := len(pauses) > 1 && pauses[len(pauses)-1] >= 4*pauses[0]
	for i := 1; i < len(pauses); i++ {
		// Each includes a round trip, whose length varies.
		growing = growing && pauses[i] >= pauses[i-1]-4*w.quality.latency
	}
	w.expect(PausesGrow, growing && len(tries) <= mostTries, "a refused release was sent %d times; its pauses grow: %v", len(tries), growing)
	accept()
	time.Sleep(longestPause)
	w.expectAbsent(NothingStranded, m, mainName)
}

// shortPause stops a master while an acquire, an extension and a release are on their way to it.
func shortPause(w *world) {
	w.found(oneOf(w.random, 1, 1, 3))
	c := w.clientOn(w.group...)
	extended, leaving := c.acquire(siblingName, outlasting, patience), c.acquire("b", outlasting, patience)
	time.Sleep(50*ms + w.upTo(second))
	if extended == nil || leaving == nil {
		return
	}
	l := c.link(oneOf(w.random, w.group...))
	book := l.record()
	w.endAfter(600*ms+w.upTo(1400*ms), l.stall())
	var taken *hold
	for _, call := range shuffled(w.random, []func(){
		func() { taken = c.try(mainName, outlasting) },
		func() { extended.failed(extended.lock.Extend(context.Background(), outlasting.ttl)) },
		func() { leaving.release() },
	}) {
		w.tasks.Go(call)
		time.Sleep(oneOf(w.random, 0, w.upTo(20*ms)))
	}
	w.tasks.Wait()
	time.Sleep(2 * second)
	w.expectNoRepeats(book)
	once := []string{siblingName, "b"}
	if len(w.group) == 1 { // among several masters an acquire may need a second round
		once = append(once, mainName)
	}
	w.locked(func() {
		for _, name := range once {
			if sent := book.times[name]; len(sent) > 1 {
				w.violateLocked(SentOnce, "the request for %q was sent at %v", name, sent)
			} else if len(sent) == 1 {
				w.result.Reached[OnTarget]++
			}
		}
	})
	taken.release()
	extended.release()
}
