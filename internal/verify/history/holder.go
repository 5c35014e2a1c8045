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
	w.suspendHolder()
	time.Sleep(10 * time.Millisecond)
}

// suspendHolder hands the holder's lock over to the world, since a live process cannot be put in a checkpoint.
func (w *world) suspendHolder() {
	defer w.dropHolder()
	var err error
	if w.handover, err = w.holder.lock.Handover(context.Background()); err != nil {
		w.fail(LockLost, "the holder cannot renew a lock that is still valid: %v", err)
	}
}

// resumeHolder has a process with the current list take the holder's lock up again.
func (w *world) resumeHolder() {
	text := w.handover
	w.handover, w.holder = "", &holder{client: w.newClient(w.settingsFor(w.list))}
	var err error
	if w.holder.lock, err = w.holder.Resume(context.Background(), text, redlock.WithTTL(lease)); err != nil {
		w.fail(LockLost, "a process that lists %v cannot take the holder's lock over: %v", w.list, err)
		w.dropHolder()
	}
	time.Sleep(10 * time.Millisecond) // for the slower servers
}

func (w *world) dropHolder() {
	w.holder.vanish()
	w.holder = nil
}

// rollOut gives clients a list. A holder hands its lock over to a process that has the new one.
func (w *world) rollOut(list set) {
	w.useList(list)
	if w.holder == nil || w.holder.list == list {
		return
	}
	w.suspendHolder()
	if w.handover != "" {
		w.resumeHolder()
	}
}

// followHolder lets more than a lease pass after an event, and judges whether the holder still holds.
func (w *world) followHolder(before *checkpoint) {
	after := w.checkpoint()
	time.Sleep(patience)
	if w.holder.lock.Validity() > 0 {
		w.suspendHolder()
		return
	}
	if before.keepsHolder(after) && !w.excused {
		w.fail(LockLost, "the holder reached a majority throughout, and yet: %v", context.Cause(w.holder.lock.Context()))
	}
	w.dropHolder()
}

// keepsHolder reports whether a holder can renew across the event that led to
// after: a majority of the voters works and is as it was, or works and has
// restarted without being admitted since. A mix of the two is a group that is
// stuck until it is forced.
func (c *checkpoint) keepsHolder(after *checkpoint) bool {
	t := after.truths[0]
	restarted := after.working().where(func(server int) bool {
		s := after.stored[server][0]
		return !s.current || !s.admitted
	})
	if t.resizedAt != c.truths[0].resizedAt {
		return after.working().isMajorityOf(t.voters)
	}
	return restarted.isMajorityOf(t.voters) || (after.working() &^ restarted).isMajorityOf(t.voters)
}
