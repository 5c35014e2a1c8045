package simulation

import (
	"slices"
	"strings"

	"github.com/redfence/redfence/internal/verify/promise"
)

// knownFailure is a kind of breach that nothing excuses, and that the product has yet to prevent.
type knownFailure struct {
	kind string
	// caused recognises it by its cause, so that it hides no other failure. It runs under world.mu.
	caused func(*world, breach) bool
}

// knownFailures are counted, and fail no schedule. Delete a row and its function once its fault is mended.
var knownFailures = []knownFailure{
	{"flush", flushTakenForNewGroup},
	{"hasty-founding", foundingDidNotWait},
	{"stand-in-recovers", standInRecovered},
	{"stand-in-renews", standInRenewed},
	{"forced-holder-returns", forcedHolderReturned},
}

func (w *world) knownFailureLocked(b breach) (kind string, found bool) {
	for _, failure := range knownFailures {
		if failure.kind != w.strict && failure.caused(w, b) {
			return failure.kind, true
		}
	}
	return "", false
}

// flushTakenForNewGroup is a client that remembers the group, finds every master flushed, and founds another.
func flushTakenForNewGroup(w *world, b breach) bool {
	return refounded(w, b, func(e *epoch) bool {
		return e.groupRemembered && !slices.ContainsFunc(e.list, func(m *master) bool { return !m.flushed })
	})
}

// foundingDidNotWait is a new client that grants on blank servers before a live holder can put its key back.
func foundingDidNotWait(w *world, b breach) bool {
	return refounded(w, b, func(e *epoch) bool { return !e.groupRemembered && !e.groupShown })
}

// refounded reports whether b is two holders on either side of a second founding of some kind.
func refounded(w *world, b breach, how func(*epoch) bool) bool {
	return b.promise == promise.OneHolder && !w.judge.despiteOutage &&
		slices.ContainsFunc(w.judge.epochsAfterOutage(b), func(e *epoch) bool { return e.refounds && how(e) })
}

// standInRecovered is a Recover that counts a server which is not the group's, while a majority of the group
// goes on granting. There are two groups from then on, so any promise can break.
func standInRecovered(w *world, _ breach) bool {
	j := &w.judge
	return !j.despiteOutage && slices.ContainsFunc(j.epochs, func(e *epoch) bool {
		return !e.refounds && e.besideMajority && len(e.standIns) > 0
	})
}

// standInRenewed is a holder that renews on a server which is not the group's, and on a master
// that has restarted or been unseated.
func standInRenewed(w *world, b breach) bool {
	j := &w.judge
	return b.promise == promise.OneHolder && !j.despiteOutage && b.either(func(h *hold) bool {
		// The first lease is over, but for the drift of a master's clock.
		renewed := w.now() > h.start+h.lease.ttl*99/100
		absent := func(m *master) bool { return j.absent[m].since(h.start) }
		listed := common(h.client.mastersLocked(), w.group)
		return renewed && len(w.standInsLocked(h.client)) > 0 && slices.ContainsFunc(listed, absent)
	})
}

// forcedHolderReturned is a holder that one master tells that it was forced out,
// and that puts its key back on another, which has lost its note of that.
func forcedHolderReturned(w *world, b breach) bool {
	j := &w.judge
	return b.promise == promise.OneHolder && b.either(func(h *hold) bool {
		forgot := func(m *master) bool { return j.absent[m].since(h.start) && m.forcedNotesLocked(h.name) == 0 }
		return j.forcedSince(h, 0) && slices.ContainsFunc(h.client.mastersLocked(), forgot)
	})
}

// stoppedBetweenTwoGroups counts the one known failure that breaks no safety promise. The masters have been
// taken for a new group, and have lost their data again. Clients then tell them of the first group and of
// the second in turn, and the Recover's wait begins again each time. Delete it with its call in checkHealing.
func (w *world) stoppedBetweenTwoGroups() bool {
	const kind = "told-of-two-groups"
	groups := map[string]bool{}
	stopped := w.strict != kind && w.within(10*second, func() bool {
		for _, e := range w.judge.epochs {
			told := func(m *master) bool { return strings.Contains(m.server.Field(stateKey, "told"), e.group) }
			if slices.ContainsFunc(w.group, told) {
				groups[e.group] = true
			}
		}
		return len(groups) > 1 && outsidersLocked(w.group) == len(w.group)
	})
	if stopped {
		w.reach(known(kind))
	}
	return stopped
}
