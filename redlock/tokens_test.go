package redlock_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

const raised fencing.Token = 5_000_000_000_000_000

func TestRaisedTokensAreHigherOnEveryMajorityAndHeldLocksStay(t *testing.T) {
	b := anyBed(t, 3)
	c, paths := b.breakable()
	other := b.client()
	held := b.acquire(other, "held")
	b.cycle(other, "x") // so that its next acquire has the short form
	paths[0].Sever()
	require.NoError(t, c.RaiseTokens(b.ctx, raised))
	require.NoError(t, c.RaiseTokens(b.ctx, 7), "a lower value changes nothing")
	paths[0].Heal()
	paths[2].Sever()
	require.Greater(t, b.cycle(other, "x"), raised)
	require.Greater(t, b.cycle(c, "y"), raised)
	require.NoError(t, held.Extend(b.ctx, time.Minute))
	require.ErrorContains(t, c.RaiseTokens(b.ctx, 1<<53-1), "enough are left")
}

func TestALoneAcquireSeesARaiseAtOnce(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	for range 3 {
		b.cycle(c, "x")
	}
	require.NoError(t, b.client().RaiseTokens(b.ctx, raised))
	for range 3 {
		require.Greater(t, b.cycle(c, fmt.Sprint("new", rand.Int())), raised)
	}
}

func TestRaisedTokensGoOnRisingThroughALossOfTheCounters(t *testing.T) {
	for _, witness := range []string{"a snapshot", "a client", "a master that was repaired"} {
		t.Run(witness, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := virtualBed(t, 3).founded()
				operator, busy := b.client(), b.client()
				require.NoError(t, operator.RaiseTokens(b.ctx, raised))
				b.cycle(operator, "quiet")
				if witness == "a master that was repaired" {
					b.roll()
				}
				b.everywhere("SAVE")
				var last fencing.Token
				for range 20 {
					last = b.cycle(busy, "hot")
				}
				require.NoError(t, busy.Close())
				if witness != "a client" {
					require.NoError(t, operator.Close())
				}
				for _, master := range b.Masters {
					require.NoError(t, master.Restart(witness != "a client"))
				}
				if witness == "a client" {
					time.Sleep(2 * time.Second) // in which it marks them
					require.NoError(t, operator.Close())
				}
				next := b.client()
				lock, err := next.Acquire(t.Context(), "hot", redlock.WithWait(2*time.Minute))
				require.NoError(t, err)
				require.Greater(t, lock.Token(), last)
			})
		})
	}
}
