package lease

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/link"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/testbed"
)

// idleKeeper returns a keeper whose watchdog does not run, as after a freeze.
func idleKeeper() (*Keeper, script.Layout) {
	layout := script.NewLayout("")
	unused := struct{ redis.UniversalClient }{}
	masters := link.Open([]redis.UniversalClient{unused}, []string{"unused"}, link.Config{Layout: layout})
	closed := make(chan struct{})
	close(closed)
	rounds := round.NewAsker(masters, closed, func(o round.Outage) error { return o }, nil)
	return NewKeeper("id", NewActivity(), rounds, event.NewBus(nil, false), func(...*script.Release) {}, 2*time.Hour), layout
}

// withLease gives test a lease of a minute from such a keeper.
func withLease(t *testing.T, test func(*Handle)) {
	synctest.Test(t, func(t *testing.T) {
		keeper, layout := idleKeeper()
		synctest.Wait()
		grant := round.Grant{Claim: layout.NewClaim("x", "holder", script.Exclusive, time.Now()), At: time.Now(), Validity: time.Minute, Stay: round.Stay{Sent: time.Now()}}
		test(keeper.Begin(t.Context(), "x", lockopt.Options{TTL: time.Minute}, grant))
	})
}

func TestTheContextReadsTheClockWhenNoTimerHasRun(t *testing.T) {
	withLease(t, func(h *Handle) {
		ctx := h.Context()
		time.Sleep(time.Minute - 1)
		require.NoError(t, ctx.Err())
		time.Sleep(time.Nanosecond)
		require.Error(t, ctx.Err())
		require.ErrorIs(t, context.Cause(ctx), round.ErrLost)
	})
}

func TestTheContextOfAnEndedLeaseCarriesNoLock(t *testing.T) {
	withLease(t, func(h *Handle) {
		ctx := context.WithoutCancel(h.Context())
		require.Same(t, h, h.lease.keeper.Held(ctx, "x"))
		time.Sleep(time.Minute)
		require.Nil(t, h.lease.keeper.Held(ctx, "x"))
	})
}

func TestAnExtensionThatEndsAfterTheDeadlineDoesNotCount(t *testing.T) {
	withLease(t, func(h *Handle) {
		time.Sleep(time.Minute - time.Second)
		extension := h.lease.newExtension(time.Hour, time.Now())
		time.Sleep(time.Second)
		require.Error(t, h.lease.Extended(extension))
		_, err := h.Check()
		require.ErrorIs(t, err, round.ErrLost)
	})
}

func TestMissingKeysAddUpOverExtensionsUntilTheDeadlineTheyWereFoundUnder(t *testing.T) {
	for pause, lost := range map[time.Duration]bool{time.Minute - 1: true, time.Minute: false} {
		withLease(t, func(h *Handle) {
			require.False(t, h.lease.Lacking(0, script.Vanished, quorum.Of(3)))
			require.NoError(t, h.lease.Extended(h.lease.newExtension(time.Hour, time.Now())))
			time.Sleep(pause)
			require.Equal(t, lost, h.lease.Lacking(1, script.Vanished, quorum.Of(3)))
		})
	}
}

func TestALeaseEndsThoughTheMachineWasSuspendedThroughIt(t *testing.T) {
	keeper, layout := idleKeeper()
	granted := testbed.WithWallClockMoved(time.Now(), -time.Hour)
	grant := round.Grant{Claim: layout.NewClaim("x", "holder", script.Exclusive, granted), At: granted, Validity: time.Minute, Stay: round.Stay{Sent: granted}}
	_, err := keeper.Begin(t.Context(), "x", lockopt.Options{TTL: time.Minute}, grant).Check()
	require.ErrorIs(t, err, ErrExpired)
}
