package history

import (
	"context"
	"time"

	"github.com/redfence/redfence/redlock"
)

const holderName = "held"

// startHolder has a process hold a lock from now on. The servers' early
// snapshots have the holder before it, as a snapshot or a replica often has.
func (w *world) startHolder() {
	c := w.newClient(w.settingsFor(w.list))
	previous := must(c.TryAcquire(context.Background(), holderName, redlock.WithTTL(lease)))
	time.Sleep(10 * time.Millisecond)
	w.saveDisks(w.list)
	check(previous.Release(context.Background()))
	w.holder = &holder{client: c, lock: must(c.TryAcquire(context.Background(), holderName, redlock.WithTTL(lease)))}
	time.Sleep(10 * time.Millisecond)
}

// rollOut gives clients a list. A holder hands its lock over to a process that has the new one.
func (w *world) rollOut(list set) {
	w.useList(list)
	old := w.holder
	if old == nil || old.list == list {
		return
	}
	defer old.vanish()
	w.holder = nil
	text, err := old.lock.Handover(context.Background())
	if err == nil {
		next := &holder{client: w.newClient(w.settingsFor(list))}
		if next.lock, err = next.Resume(context.Background(), text, redlock.WithTTL(lease)); err == nil {
			w.holder = next
			return
		}
		next.vanish()
	}
	w.fail(LockLost, "the holder cannot hand its lock to a process that lists %v: %v", list, err)
}

// followHolder lets more than a lease pass after an event, and judges whether the holder still holds.
func (w *world) followHolder(before *checkpoint) {
	after := w.checkpoint()
	time.Sleep(patience)
	if w.holder.lock.Validity() > 0 {
		return
	}
	if before.keepsHolder(after) && !w.excused {
		w.fail(LockLost, "the holder reached a majority throughout, and yet: %v", context.Cause(w.holder.lock.Context()))
	}
	w.holder.vanish()
	w.holder = nil
}

// keepsHolder reports whether a holder can renew across the event that led to
// after: a majority of the voters works and is as it was, or works and has
// restarted. A mix of the two is a group that is stuck until it is forced.
func (c *checkpoint) keepsHolder(after *checkpoint) bool {
	t := after.truths[0]
	restarted := after.working().where(func(server int) bool { return !after.stored[server][0].current })
	if t.resizedAt != c.truths[0].resizedAt {
		return after.working().isMajorityOf(t.voters)
	}
	return restarted.isMajorityOf(t.voters) || (after.working() &^ restarted).isMajorityOf(t.voters)
}
