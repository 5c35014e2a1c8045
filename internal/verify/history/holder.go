package history

import (
	"context"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/verify/promise"
	"github.com/redfence/redfence/redlock"
)

const holderName = "held"

// startHolder has a process hold a lock from now on. The servers' early
// snapshots have the holder before it, as a snapshot or a replica often has.
func (w *world) startHolder() {
	c, ttl := w.newClient(w.settingsFor(w.list)), redlock.WithTTL(w.start.holderLease())
	previous := must(c.TryAcquire(context.Background(), holderName, ttl))
	time.Sleep(10 * time.Millisecond)
	// A long lease in the snapshot would keep every rival out by itself.
	if w.start.holder != longWriter {
		w.saveDisks(w.list)
	}
	check(previous.Release(context.Background()))
	w.saveDisks(w.list)
	w.holder = &holder{client: c, lock: must(c.TryAcquire(context.Background(), holderName, ttl))}
	w.holderList = w.list
	w.suspendHolder()
}

// suspendHolder hands the holder's lock over to the world, since a live process cannot be put
// in a checkpoint. A reader's cannot be handed over, so it is released, and taken anew for the next event.
func (w *world) suspendHolder() {
	var err error
	if w.start.holder == reader {
		err = w.holder.lock.Release(context.Background())
	} else {
		w.handover, err = w.holder.lock.Handover(context.Background())
	}
	// A long lease is still valid for a while after its servers have stopped working.
	if err != nil && w.working().isMajorityOf(w.voters()) {
		w.fail(LockLost, "the holder cannot renew or release a lock that is still valid: %v", err)
	}
	time.Sleep(10 * time.Millisecond) // for the slower servers
	w.dropHolder()
	w.held = err == nil
}

// resumeHolder has a process with the holder's list take its lock up again.
func (w *world) resumeHolder() {
	h, ttl := &holder{client: w.newClient(w.settingsFor(w.holderList))}, redlock.WithTTL(w.start.holderLease())
	h.memory = &memory{settings: h.settings, saw: w.checkpoint()}
	var err error
	if w.start.holder == reader {
		h.lock, err = h.Acquire(context.Background(), holderName, ttl, redlock.Shared(), redlock.WithWait(time.Second))
	} else {
		h.lock, err = h.Resume(context.Background(), w.handover, ttl)
	}
	if w.holder = h; err != nil {
		if c := w.checkpoint(); c.intact(w.holderList).isMajorityOf(c.voters()) {
			w.fail(LockLost, "a process that lists %v cannot take the holder's lock up again: %v", w.holderList, err)
		}
		w.dropHolder()
	}
	time.Sleep(10 * time.Millisecond) // for the slower servers
}

func (w *world) dropHolder() {
	w.holder.vanish()
	w.holder, w.held = nil, false
}

// rollOut gives clients a list. A holder hands its lock over to a process that has the
// new one, unless the list has another group's servers, with which that process would not start.
func (w *world) rollOut(list set) {
	w.useList(list)
	if !w.held || w.holderList == list || list&w.checkpoint().strangers() != 0 {
		return
	}
	w.holderList = list
	if w.suspendHolder(); w.held {
		w.resumeHolder()
	}
}

// challengeHolder has a new process with each list ask for the holder's own lock, at once and
// after each wait that a repair may end. It ends the holder.
func (w *world) challengeHolder() {
	defer w.dropHolder()
	h, c, reach := w.holder, w.checkpoint(), everyServer
	if h.split {
		reach &^= h.reach
	}
	silent := h.split && h.reach == 0
	excuses := map[*client]promise.Circumstances{}
	var rivals []*client
	for _, list := range w.lists {
		if !c.informed(list&reach, nil) {
			w.locked(func() { w.uninformed |= list & reach })
		}
		rival := w.newClient(w.settingsFor(list))
		defer rival.vanish()
		rival.reachOnly(reach)
		rivals, excuses[rival] = append(rivals, rival), c.ignorance(list&reach, nil)
		excuses[rival][promise.GroupUntraced] = excuses[rival][promise.GroupUntraced] && silent
		excuses[rival][promise.OldPrimaryAddressed] = c.leadsToOldPrimary(list&reach | h.list&h.reach)
		// A holder whose list leads to a replaced server may be the one that cannot know.
		excuses[rival][promise.ChangeUntraced] = excuses[rival][promise.ChangeUntraced] || (h.split && !silent && !c.informed(h.list&h.reach, h.memory))
	}
	began := time.Now()
	for _, after := range slices.Compact([]time.Duration{0, shortWait + 300*time.Millisecond, min(lease+1500*time.Millisecond, w.patience()), w.patience()}) {
		time.Sleep(time.Until(began.Add(after)))
		for _, rival := range rivals {
			lock, err := rival.TryAcquire(context.Background(), holderName, briefly...)
			if err != nil {
				continue
			}
			circumstances := excuses[rival]
			circumstances[promise.PauseShortened] = w.start.shortWait && silent && time.Since(began) >= shortWait
			if h.lock.Validity() > 0 {
				w.breach(promise.OneHolder, circumstances, "a new client that %v gets the lock that a live process holds", rival.settings)
			}
			if lock.Token() <= h.lock.Token() {
				w.breach(promise.TokensRise, circumstances, "a new client that %v gets a token that is not above the live holder's", rival.settings)
			}
			return
		}
	}
}

// checkForcedOut lets more than a lease pass after a forced release. By then
// the holder has had to renew, and must have learnt from that that it is out.
func (w *world) checkForcedOut(successor *redlock.Lock) {
	time.Sleep(w.patience())
	if w.holder.lock.Validity() > 0 && successor.Validity() > 0 {
		w.breach(promise.OneHolder, nil, "a holder that was forced out goes on renewing beside its successor")
	}
}

// followHolder lets more than a lease pass after an event, and judges whether the holder still holds.
func (w *world) followHolder(before *checkpoint) {
	after := w.checkpoint()
	time.Sleep(w.patience())
	if w.holder.lock.Validity() > 0 {
		w.suspendHolder()
		return
	}
	if before.keepsHolder(after) {
		w.fail(LockLost, "the holder reached a majority throughout, and yet: %v", context.Cause(w.holder.lock.Context()))
	}
	w.dropHolder()
}

// keepsHolder reports whether a holder can renew across the event that led to
// after: a majority of the voters works and is as it was, or works and has
// restarted without being admitted since. A mix of the two is a group that is
// stuck until it is forced.
func (c *checkpoint) keepsHolder(after *checkpoint) bool {
	t, working, intact := after.truths[0], after.working()&after.holderList, after.intact(after.holderList)
	if t.resizedAt != c.truths[0].resizedAt {
		return working.isMajorityOf(t.voters)
	}
	return (working &^ intact).isMajorityOf(t.voters) || intact.isMajorityOf(t.voters)
}

// intact is those of servers that work, and have been admitted since they last lost data.
func (c *checkpoint) intact(servers set) set {
	return (servers & c.working()).where(func(server int) bool {
		s := c.stored[server][0]
		return s.current && s.admitted
	})
}
