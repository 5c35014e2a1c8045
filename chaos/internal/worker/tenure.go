package worker

import (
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
	names  []string
	lease  history.Lease

	lastValid  time.Duration
	lostAt     time.Duration // when it was first seen to be invalid
	stop, done chan struct{}
}

func (w *worker) beginTenure(lock held, names []string, asked time.Duration) *tenure {
	now := w.Clock.Now()
	t := &tenure{
		worker: w, lock: lock, names: names, lastValid: now, stop: make(chan struct{}), done: make(chan struct{}),
		lease: history.Lease{ID: w.nextID(), Worker: w.Name, Asked: asked, From: now},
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
		if now+left > t.lease.Until+renewalStep {
			t.report(now + left)
		}
		return true
	}
	t.lostAt = t.worker.Clock.Now()
	if now < t.lease.Until {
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
	t.lease.Until = until
	leases := make([]history.Lease, len(t.names))
	for i, name := range t.names {
		leases[i] = t.lease
		leases[i].Name, leases[i].Token = name, t.lock.Token(name)
	}
	t.worker.send(Message{Leases: leases})
}
