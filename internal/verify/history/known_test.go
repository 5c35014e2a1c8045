package history

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var strict = flag.Bool("strict", false, "fail for the known failures too")

// expectKnown fails for a failure that is not in the list, and for a listed history that has passed.
func expectKnown(t *testing.T, failures []Outcome, starts *regexp.Regexp) {
	text, err := os.ReadFile("testdata/known-failures.txt")
	require.NoError(t, err)
	known := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		events := strings.Split(strings.TrimSpace(line), separator)
		if !*strict && strings.HasPrefix(line, "start") && starts.MatchString(events[0]) && len(events)-1 <= *length {
			known[strings.TrimSpace(line)] = true
		}
	}
	for _, o := range failures {
		if !known[o.History] {
			t.Error(describe(o))
		}
		delete(known, o.History)
	}
	for history := range known {
		t.Errorf("this history is listed as a known failure, and does not fail: %s", history)
	}
}
