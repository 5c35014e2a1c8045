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

	alerts, err := os.ReadFile("../../deploy/alerts.yml")
	require.NoError(t, err)
	names := regexp.MustCompile(`redlock_\w+`).FindAllString(string(alerts), -1)
	require.Contains(t, names, "redlock_quorum_margin")
	for _, name := range names {
		require.Regexp(t, `\b`+name+`\b`, out.String(), "an alert uses it")
	}
}
