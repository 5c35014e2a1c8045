package replies

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// judge searches m. The test fails unless the faults are exactly those that
// limits lists for it, and the search has reached every situation.
func judge[S comparable](t *testing.T, m model[S], situations ...situation) {
	t.Helper()
	stated := limits[t.Name()]
	found := search(m, stated)
	t.Logf("%d states", found.states)
	for f, trace := range found.traces {
		if slices.Contains(stated, f) {
			t.Logf("stated limit: %s\n%s", f, trace)
		} else {
			t.Errorf("broken promise: %s\n%s", f, trace)
		}
	}
	if t.Failed() {
		return // The search has stopped early, so what it did not reach says nothing.
	}
	for _, f := range stated {
		assert.Contains(t, found.traces, f, "this limit is gone, so take it out of the guarantees")
	}
	for _, s := range situations {
		assert.True(t, found.reached[s], "the search never reached this situation: %s", s)
	}
}
