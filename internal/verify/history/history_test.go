package history

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	length       = flag.Int("length", 1, "the most events in a history")
	startPattern = flag.String("start", "", "a regular expression that picks the starts")
	themeName    = flag.String("theme", "", "the one theme to play: resizing, hosting, doubting or upgrading")
	history      = flag.String("history", "", "one history to replay, as a failure prints it")

	// summary is the last line of a run.
	summary string
)

func TestMain(m *testing.M) {
	logging.Disable()
	debug.SetGCPercent(400)
	code := m.Run()
	if summary != "" {
		fmt.Println(summary)
	}
	os.Exit(code)
}

func newSearch(t *testing.T) *Search {
	return &Search{Bubble: func(play func()) {
		stuck := time.AfterFunc(2*time.Minute, func() {
			debug.SetTraceback("all")
			panic("the virtual clock stands still: a goroutine spins, or waits for a mutex that is held across a wait")
		})
		defer stuck.Stop()
		synctest.Test(t, func(*testing.T) { play() })
	}}
}

func describe(o Outcome) string {
	return fmt.Sprintf("%s: %s\n    %s\n    replay: go test ./internal/verify/history -run Replay -history '%s'",
		o.Failure.Kind, o.Failure.Detail, strings.ReplaceAll(o.History, separator, "\n    then "), o.History)
}

func TestEveryShortHistory(t *testing.T) {
	if testing.Short() {
		*startPattern = cmp.Or(*startPattern, "A and a holder$")
	}
	picked, err := regexp.Compile(*startPattern)
	require.NoError(t, err)
	starts := slices.DeleteFunc(slices.Clone(Starts), func(s Start) bool { return !picked.MatchString(s.String()) })
	if *themeName != "" {
		for i := range starts {
			starts[i].themes &= map[string]theme{"resizing": resizing, "hosting": hosting, "doubting": doubting, "upgrading": upgrading}[*themeName]
		}
		starts = slices.DeleteFunc(starts, func(s Start) bool { return s.themes == 0 })
	}
	require.NotEmpty(t, starts)
	began, histories := time.Now(), 0
	var failures []Outcome
	newSearch(t).Explore(starts, *length, func(n int, level Level) {
		t.Logf("length %d: %d histories, %d new states, %d excused, %d failures, after %v",
			n, level.Histories, level.States, level.Excused, len(level.Failures), time.Since(began).Round(time.Second))
		histories, failures = histories+level.Histories, append(failures, level.Failures...)
	})
	summary = fmt.Sprintf("%d histories, %d failures", histories, len(failures))
	for _, o := range failures {
		t.Error(describe(o))
	}
}

func TestReplay(t *testing.T) {
	if *history == "" {
		t.Skip("-history names the history to replay")
	}
	o, err := newSearch(t).Replay(*history)
	require.NoError(t, err)
	if o.Failure != nil {
		t.Error(describe(o))
	}
}

func TestAReplayRefusesWhatIsNoHistory(t *testing.T) {
	for history, reason := range map[string]string{
		"start with ABCD":               "none of the starts",
		"start with A; restart B empty": "not an event that can follow",
	} {
		_, err := newSearch(t).Replay(history)
		assert.ErrorContains(t, err, reason)
	}
}
