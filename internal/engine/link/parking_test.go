package link_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/link"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/view"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// lot is one master, on which a waiter is in line for the free name x under ticket 5.
type lot struct {
	*link.Masters
	t     *testing.T
	raw   redis.UniversalClient
	place *script.Claim
}

func inLot(t *testing.T, test func(l lot)) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		clients := bedtest.Clients(t, bedtest.Virtual(t, 1))
		m := link.Open(clients, []string{"only"}, link.Config{
			Layout: script.NewLayout(""), OnDamage: func() {},
			Config: view.Config{OnHealth: func(string, view.Health) {}, OnChange: func(view.Change) {}},
		})
		t.Cleanup(m.Drain)
		l := lot{Masters: m, t: t, raw: clients[0], place: m.Layout.NewClaim("x", "waiter", script.Exclusive, time.Now())}
		l.join(5)
		test(l)
	})
}

func (l lot) send(op script.Op) {
	op.Base().Start = time.Now()
	l.Lanes.Send(op)
	time.Sleep(time.Millisecond)
}

func (l lot) join(ticket int64) {
	l.send(&script.Join{Request: script.Request{Claim: l.place}, Ticket: ticket, OnReply: func(int64) {}})
}

func (l lot) newClaim() *script.Claim {
	return l.Layout.NewClaim("x", "holder", script.Exclusive, time.Now())
}

// overtaking is a claim as the parked acquire of newClaim leaves it, for requests that get to the master first.
func (l lot) overtaking() *script.Claim {
	claim := l.newClaim()
	claim.Sent.Add(0)
	claim.Parked.Add(0)
	return claim
}

// park parks an acquire under ticket 5, and waits for its reply.
func (l lot) park(claim *script.Claim) (granted bool, err error) {
	done := make(chan struct{})
	op := &script.Acquire{
		Request: script.Request{Claim: claim, Start: time.Now()}, TTL: time.Minute, Place: l.place, Ticket: 5,
		OnReply: func(_ int, reply script.AcquireReply, failure error) {
			granted, err = reply.Granted, failure
			close(done)
		},
	}
	require.True(l.t, l.Parking.Send(time.Second, func() *script.Acquire { return op }))
	<-done
	return granted, err
}

func (l lot) requireParkedRefused() {
	granted, err := l.park(l.newClaim())
	require.NoError(l.t, err)
	require.False(l.t, granted)
}

func TestAParkedAcquireRunsAtOnceIfItsTurnHasCome(t *testing.T) {
	inLot(t, func(l lot) {
		l.join(5)
		require.EqualValues(l.t, 1, l.raw.LLen(l.t.Context(), "__redfence__turn:waiter").Val(), "after two wake-ups")
		require.Positive(l.t, l.raw.PTTL(l.t.Context(), "__redfence__turn:waiter").Val())
		start := time.Now()
		granted, err := l.park(l.newClaim())
		require.NoError(l.t, err)
		require.True(l.t, granted)
		require.Zero(l.t, time.Since(start))
	})
}

func TestAParkedAcquireTakesNothingAfterItsRelease(t *testing.T) {
	inLot(t, func(l lot) {
		l.send(&script.Release{Request: script.Request{Claim: l.overtaking()}})
		l.requireParkedRefused()
	})
}

func TestAParkedAcquireTakesNothingOnceItsWaiterHasGoneOn(t *testing.T) {
	inLot(t, func(l lot) {
		l.join(6)
		l.requireParkedRefused()
	})
	inLot(t, func(l lot) {
		l.send(&script.Leave{Request: script.Request{Claim: script.ExistingClaim("x", "waiter")}})
		l.requireParkedRefused()
	})
}

func TestAParkedAcquireDoesNotShortenALeaseThatWasRestored(t *testing.T) {
	inLot(t, func(l lot) {
		l.send(&script.Extend{
			Request: script.Request{Claim: l.overtaking()}, TTL: time.Hour, Restore: true, Token: 1,
			OnReply: func(int, script.ExtendReply, error) {},
		})
		l.requireParkedRefused()
		require.Greater(l.t, l.raw.PTTL(l.t.Context(), "x").Val(), 59*time.Minute)
	})
}

func TestAParkedAcquireThatIsGrantedAfterItsEndIsReleased(t *testing.T) {
	inLot(t, func(l lot) {
		claim := l.newClaim()
		claim.Ended.Store(true)
		granted, _ := l.park(claim)
		require.True(l.t, granted)
		time.Sleep(time.Millisecond)
		require.Zero(l.t, l.raw.Exists(l.t.Context(), "x").Val())
	})
}

func TestAParkedReplyCountsOnlyAsTheViewAllows(t *testing.T) {
	inLot(t, func(l lot) {
		l.View.Failed(0, master.ErrSilent)
		require.False(l.t, l.Parking.Send(time.Second, nil), "no majority votes")
	})
	inLot(t, func(l lot) {
		_, _, barred := l.View.Observe(0, master.Answer{Reply: script.Reply{Presence: "promoted member 1"}})
		require.NoError(t, barred)
		_, err := l.park(l.newClaim())
		require.ErrorContains(l.t, err, "another server")
	})
}
