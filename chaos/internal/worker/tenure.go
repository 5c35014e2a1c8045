package worker

import (
	"slices"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
)

const (
	sampleEvery = 20 * time.Millisecond
	// renewalStep tells a renewal from the jitter between two readings of one deadline.
	renewalStep = 5 * time.Millisecond
)

// tenure reports for how long a lock claims to be valid. It reports each new
// deadline ahead of time, since a worker that is killed reports nothing more.
//
// It reads the clock before it asks the lock, so a pause between the two can
// only shorten the lease that is recorded: an overlap in the history is real.
type tenure struct {
	worker *worker
	lock   held
	leases []history.Lease // one for each name, without its end

	until      time.Duration // as last reported
	lastValid  time.Duration
	lostAt     time.Duration // when it was first seen to be invalid
	stop, done chan struct{}
}

func (w *worker) beginTenure(lock held, order Order, asked time.Duration) *tenure {
	id, now := w.nextID(), w.Clock.Now()
	t := &tenure{worker: w, lock: lock, lastValid: now, stop: make(chan struct{}), done: make(chan struct{})}
	for _, name := range order.Names {
		t.leases = append(t.leases, history.Lease{
			ID: id, Worker: w.Name, Name: name, Kind: order.Kind, Limit: order.Limit, Slot: lock.Slot(name), Token: lock.Token(name), Asked: asked, From: now,
		})
	}
	t.report(now + lock.Validity())
	go t.watch()
	return t
}

func (t *tenure) watch() {
	defer close(t.done)
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if !t.sample() {
				return
			}
		case <-t.stop:
			if t.sample() {
				t.report(t.lastValid)
			}
			return
		}
	}
}

// sample reports whether the lock is still valid.
func (t *tenure) sample() bool {
	now := t.worker.Clock.Now()
	left := t.lock.Validity()
	if left > 0 {
		t.lastValid = now
		if now+left > t.until+renewalStep {
			t.report(now + left)
		}
		return true
	}
	t.lostAt = t.worker.Clock.Now()
	if now < t.until {
		t.report(t.lastValid) // lost before its deadline, at some time since then
	}
	return false
}

// end comes before the release, which may let a rival in at once.
func (t *tenure) end() {
	close(t.stop)
	<-t.done
}

func (t *tenure) report(until time.Duration) {
	t.until = until
	leases := slices.Clone(t.leases)
	for i := range leases {
		leases[i].Until = until
	}
	t.worker.send(Message{Leases: leases})
}
