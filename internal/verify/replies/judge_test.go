package replies

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// judge searches m. The test fails unless the faults are exactly those that
// knownFailures lists for it, and the search has reached every situation.
func judge[S comparable](t *testing.T, m model[S], situations ...situation) {
	t.Helper()
	known := knownFailures[t.Name()]
	found := search(m, known)
	t.Logf("%d states", found.states)
	for f, trace := range found.traces {
		if slices.Contains(known, f) {
			t.Logf("known failure: %s\n%s", f, trace)
		} else {
			t.Errorf("broken promise: %s\n%s", f, trace)
		}
	}
	if t.Failed() {
		return // The search has stopped early, so what it did not reach says nothing.
	}
	for _, f := range known {
		assert.Contains(t, found.traces, f, "a known failure no longer happens, so take it off the list")
	}
	for _, s := range situations {
		assert.True(t, found.reached[s], "the search never reached this situation: %s", s)
	}
}
