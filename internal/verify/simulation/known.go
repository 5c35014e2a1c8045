package simulation

import (
	"slices"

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
