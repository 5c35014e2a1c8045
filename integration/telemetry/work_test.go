package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/partition"
	"github.com/redfence/redfence/redlock"
)

func TestAnElectionThatAnErrorEndedIsLoggedAndStillNeedsALeader(t *testing.T) {
	r := newRig(t)
	var log strings.Builder
	client := r.NewClient(r.telemetry, redlock.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	down := errors.New("the database is down")
	for _, c := range []struct {
		result error
		parts  float64
	}{{down, 1}, {nil, 0}} {
		err := election.Run(t.Context(), client, "relay", "a", func(context.Context, fencing.Token) error {
			r.await(series{"redlock.work.parts relay": 1, "redlock.work.owned relay": 1})
			return c.result
		})
		require.Equal(t, c.result, err)
		require.Subset(t, r.collect(), series{"redlock.work.parts relay": c.parts, "redlock.work.owned relay": 0})
	}
	require.NoError(t, client.Close())
	require.Equal(t, 1, strings.Count(log.String(), "an error ended Run"))
	require.Contains(t, log.String(), `name=relay error="the database is down"`)
}

func TestAPartitionWhoseFunctionFailsIsNotOwned(t *testing.T) {
	r := newRig(t)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		done <- partition.Run(ctx, r.client, "outbox", 4, func(ctx context.Context, p int, _ fencing.Token) error {
			if p > 0 {
				<-ctx.Done()
			}
			return nil
		})
	}()
	r.await(series{"redlock.work.parts outbox": 4, "redlock.work.owned outbox": 3})
	stop()
	require.ErrorIs(t, <-done, context.Canceled)
	require.Subset(t, r.collect(), series{"redlock.work.parts outbox": 0, "redlock.work.owned outbox": 0})
}

func TestElectionsThatHaveEndedMakeRoomForNewOnes(t *testing.T) {
	r := newRig(t)
	ended, stop := context.WithCancel(t.Context())
	stop()
	for i := range 501 {
		err := election.Run(ended, r.client, fmt.Sprint("e", i), "a", func(context.Context, fencing.Token) error { return nil })
		require.ErrorIs(t, err, context.Canceled)
	}
	require.Contains(t, r.collect(), "redlock.work.parts e500")
	require.NotContains(t, r.collect(), "redlock.work.parts e0")
}
