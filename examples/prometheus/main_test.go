package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlocktest"
)

func TestAScrapeShowsTheWorkAndTheMasters(t *testing.T) {
	group := redlocktest.New(t, 3)
	group.Masters[0].Kill()
	var out strings.Builder
	require.NoError(t, run(t.Context(), group.Addrs, &out))

	lines := strings.Split(out.String(), "\n")
	require.Subset(t, lines, []string{
		`redlock_acquire_duration_seconds_count{redlock_outcome="ok"} 20`,
		`redlock_hold_duration_seconds_count{redlock_outcome="ok"} 20`,
		`redlock_held 0`,
		`redlock_losses_total 0`,
		fmt.Sprintf(`redlock_master_state{redlock_master=%q,redlock_state="failing"} 1`, group.Addrs[0]),
		fmt.Sprintf(`redlock_master_state{redlock_master=%q,redlock_state="member"} 1`, group.Addrs[1]),
	})
	require.NotContains(t, out.String(), "example:metrics")

	manual, err := os.ReadFile("../../docs/telemetry.md")
	require.NoError(t, err)
	_, alerts, found := strings.Cut(string(manual), "```promql")
	require.True(t, found)
	for _, name := range regexp.MustCompile(`redlock_\w+`).FindAllString(alerts, -1) {
		require.Contains(t, out.String(), name, "an alert in the manual uses it")
	}
}
