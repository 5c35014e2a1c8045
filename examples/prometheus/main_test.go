package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlockcron"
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
		`redlock_losses_total{redlock_reason="gone"} 0`,
		fmt.Sprintf(`redlock_master_state{redlock_master=%q,redlock_state="failing"} 1`, group.Addrs[0]),
		fmt.Sprintf(`redlock_master_state{redlock_master=%q,redlock_state="member"} 1`, group.Addrs[1]),
	})
	require.NotContains(t, lines, "redlock_losses_total 0", "every series has a reason")
	require.NotContains(t, out.String(), "example:metrics")
}

func TestAScrapeHasEveryNameThatAnAlertUses(t *testing.T) {
	group := redlocktest.New(t, 3)
	client, metrics, err := dial(t.Context(), group.Addrs)
	require.NoError(t, err)
	defer client.Close()

	// Some series begin only with a lock or a scheduled job, and some last only while there is an election.
	require.NoError(t, work(t.Context(), client))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_ = redlockcron.Run(ctx, client, "report", "@every 1s", func(context.Context, time.Time, fencing.Token) error {
		stop() // which is why Run returns
		return nil
	})

	scraped := httptest.NewRecorder()
	require.NoError(t, election.Run(t.Context(), client, "relay", "only", func(context.Context, fencing.Token) error {
		metrics.ServeHTTP(scraped, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return nil
	}))
	alerts, err := os.ReadFile("../../deploy/alerts.yml")
	require.NoError(t, err)
	names := regexp.MustCompile(`redlock_\w+`).FindAllString(string(alerts), -1)
	require.Contains(t, names, "redlock_quorum_margin")
	for _, name := range names {
		require.Regexp(t, `\b`+name+`\b`, scraped.Body.String(), "an alert uses it")
	}
}
