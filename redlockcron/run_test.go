package redlockcron_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockcron"
)

func nothing(context.Context, time.Time, fencing.Token) error { return nil }

func TestRunAsksNothingOfItsJobWhileItWaitsAndEndsWithItsClient(t *testing.T) {
	t.Parallel()
	raw := bedtest.Clients(t, bedtest.Real(t, 1))
	client, err := redlock.New(raw)
	require.NoError(t, err)
	defer client.Close()
	ended := make(chan error)
	go func() { ended <- redlockcron.Run(t.Context(), client, "yearly", "@yearly", nothing) }()

	// Every question about the job touches its record, which resets the key's idle time.
	const record = "lock:yearly__redfence__once"
	require.Eventually(t, func() bool { return raw[0].ObjectIdleTime(t.Context(), record).Val() >= 3*time.Second }, time.Minute, 50*time.Millisecond)
	require.NoError(t, client.Shutdown(t.Context()))
	require.ErrorIs(t, <-ended, redlock.ErrClosed)
}

func TestRunRefusesWhatCouldNeverRun(t *testing.T) {
	t.Parallel()
	client, err := redlock.New(bedtest.Clients(t, bedtest.Any(t, 1)))
	require.NoError(t, err)
	defer client.Close()
	require.ErrorContains(t, redlockcron.Run(t.Context(), client, "job", "0 0 30 2 *", nothing), "never due")
	require.ErrorContains(t, redlockcron.Run(t.Context(), client, "", "@daily", nothing), "name is empty")
	require.ErrorContains(t, redlockcron.Run(t.Context(), client, strings.Repeat("x", 2000), "@daily", nothing), "too long")
	require.ErrorContains(t, redlockcron.Run(t.Context(), client, "job", "@daily", nil), "is nil")
	require.ErrorContains(t, redlockcron.Run(t.Context(), client, "job", "@daily", nothing, redlock.Shared()), "cannot be shared")
}
