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

// standInRenewed is a holder that renews on a restarted master and on a server which is not the group's.
func standInRenewed(w *world, b breach) bool {
	j := &w.judge
	return b.promise == promise.OneHolder && !j.despiteOutage && b.either(func(h *hold) bool {
		renewed := w.now() > h.won+h.lease.ttl/2 && !h.lease.fixed
		restarted := func(m *master) bool { return j.absent[m].since(h.start) }
		return renewed && len(w.standInsLocked(h.client)) > 0 && slices.ContainsFunc(common(h.client.mastersLocked(), w.group), restarted)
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
// taken for a new group and lost their data again, and clients have told some of the first group and some
// of the second. No repair then ends. Delete it with its call in checkHealing.
func (w *world) stoppedBetweenTwoGroups() (stopped bool) {
	const kind = "told-of-two-groups"
	w.locked(func() {
		groups := map[string]bool{}
		for _, e := range w.judge.epochs {
			told := func(m *master) bool { return strings.Contains(m.server.Field(stateKey, "told"), e.group) }
			if slices.ContainsFunc(w.group, told) {
				groups[e.group] = true
			}
		}
		if stopped = len(groups) > 1 && outsidersLocked(w.group) == len(w.group) && w.strict != kind; stopped {
			w.result.Reached[known(kind)]++
		}
	})
	return stopped
}
