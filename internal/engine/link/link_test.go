package link_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/link"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/view"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// open returns the parts for n real masters that are blank, and need no membership to vote.
func open(t *testing.T, n int) (*link.Masters, *testbed.Group) {
	group := bedtest.Real(t, n)
	masters := link.Open(bedtest.Clients(t, group), group.Addrs(), link.Config{
		Layout: script.NewLayout("lock:"), ClientID: "CLIENT0123456789", OnDamage: func() {},
		Config: view.Config{OnHealth: func(string, view.Health) {}, OnChange: func(view.Change) {}},
	})
	return masters, group
}

// acquire sends an acquire of x to all masters, and returns a channel with the error of each reply.
func acquire(masters *link.Masters) <-chan error {
	replies, now := make(chan error, 16), time.Now()
	masters.Lanes.Send(&script.Acquire{
		Request: script.Request{Claim: masters.Layout.NewClaim("x", "ann", script.Exclusive, now), Start: now}, TTL: time.Minute,
		OnReply: func(_ int, _ script.AcquireReply, err error) { replies <- err },
	})
	return replies
}

func TestDrainSendsWhatIsQueuedAndTakesNothingMore(t *testing.T) {
	masters, group := open(t, 1)
	replies := acquire(masters)
	masters.Drain()
	require.NoError(t, <-replies)
	require.Equal(t, "ann", bedtest.Clients(t, group)[0].Get(t.Context(), "lock:x").Val())
	require.ErrorIs(t, <-acquire(masters), lane.ErrClosed)
}

func TestAMasterThatIsDownCountsAsStalledAndTheViewSaysWhy(t *testing.T) {
	masters, group := open(t, 2)
	defer masters.Drain()
	require.NoError(t, group.Masters[1].Kill())
	acquire(masters)
	<-masters.View.AllHeard()
	require.NoError(t, masters.View.Cause(0))
	require.ErrorContains(t, masters.View.Cause(1), "refused")
	require.True(t, masters.Lanes.Stalled(quorum.Only(1), time.Hour))
	require.False(t, masters.Lanes.Stalled(quorum.All(2), time.Hour))
}

func TestARefusedOperationComesWithItsMeaning(t *testing.T) {
	masters, group := open(t, 1)
	defer masters.Drain()
	require.NoError(t, <-acquire(masters))
	require.NoError(t, bedtest.Clients(t, group)[0].ConfigSet(t.Context(), "maxmemory", "1").Err())
	replies, now := make(chan error, 16), time.Now()
	masters.Lanes.Send(&script.Acquire{
		Request: script.Request{Claim: masters.Layout.NewClaim("y", "ann", script.Exclusive, now), Start: now}, TTL: time.Minute,
		OnReply: func(_ int, _ script.AcquireReply, err error) { replies <- err },
	})
	require.ErrorContains(t, <-replies, "Redis is full")
}
