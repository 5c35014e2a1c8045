package simulation

import (
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

// injectFaults strikes once, and again and again until the calm.
func (w *world) injectFaults() {
	if w.calm() {
		return
	}
	m := oneOf(w.random, w.masters...)
	switch {
	case w.happens(w.disaster):
		w.loseMajority()
	case w.happens(w.expiry):
		w.expireEarly(m, w.random.IntN(w.names))
	case w.happens(w.loss):
		w.loseMinority(m)
	case w.happens(w.absence):
		w.log("m%d is cut off", m.index)
		w.reach(Absence)
		m.upAt = w.now + w.upTo(maxStall)
	default:
		m.snapshot = m.data
	}
	w.after(w.upTo(w.faultGap), w.injectFaults)
}

// expireEarly stands for a jump of the master's clock, or an eviction.
func (w *world) expireEarly(m *master, name int) {
	if holder, _ := m.lease(name); holder != "" {
		w.log("m%d expires name %d of %q early", m.index, name, holder)
		w.reach(EarlyExpiry)
		m.keys[name] = key{}
		w.checker.expiredEarly(name)
	}
}

// afterGrant aims a fault at the moment when a round relies on the master.
func (w *world) afterGrant(m *master, name int) {
	switch {
	case w.happens(w.lossAfterGrant):
		w.after(0, func() { w.loseMinority(m) })
	case w.happens(w.expiryAfterGrant):
		w.after(0, func() { w.expireEarly(m, name) })
	}
}

// afterAdmission sends a client at once, to find what the master has forgotten.
func (w *world) afterAdmission() {
	if w.happens(0.7) {
		w.spawn(oneOf(w.random, w.clients...).call)
	}
}

func (w *world) loseMinority(m *master) {
	if (w.outsiders() | quorum.Only(m.index)).Len() < quorum.Size(len(w.masters)) {
		w.loseData(m, oneOf(w.random, EmptyRestart, OldSnapshot, Flush))
	}
}

func (w *world) loseMajority() {
	how := oneOf(w.random, EmptyRestart, OldSnapshot, Flush)
	var holding quorum.Set
	for i, m := range w.masters {
		if holder, _ := m.lease(0); holder != "" {
			holding |= quorum.Only(i)
		}
	}
	for i := range oneOf(w.random, w.majority(), holding, holding, quorum.All(len(w.masters))).Each() {
		w.loseData(w.masters[i], oneOf(w.random, how, how, OldSnapshot))
	}
}

func (w *world) loseData(m *master, how Milestone) {
	w.log("m%d loses its data: %s", m.index, how)
	w.reach(how)
	m.data = data{}
	if how == OldSnapshot {
		m.data = m.snapshot
	}
	if how != Flush {
		m.run++
		m.upAt = w.now + oneOf(w.random, 0, 0, w.upTo(2*time.Second))
	}
	w.checker.noteMembers()
}

func (w *world) outsiders() (set quorum.Set) {
	for i, m := range w.masters {
		if !m.member() {
			set |= quorum.Only(i)
		}
	}
	return set
}
