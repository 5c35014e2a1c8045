package repair_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/redlock"
)

func TestARestartedMasterIsAdmittedOnceItsVotesHaveLapsed(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		b.restartEmpty(0)
		start := time.Now()
		b.repair()
		require.True(t, b.isAdmitted(0))
		require.GreaterOrEqual(t, time.Since(start), quorum.VoteLifetime)
		require.Less(t, time.Since(start), quorum.VoteLifetime+time.Second)
	})
}

func TestARepairOfAWholeGroupChangesNothing(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		b.leave("x")
		before := b.raw[0].HGetAll(b.ctx, stateKey).Val()
		b.repair()
		require.Equal(t, before, b.raw[0].HGetAll(b.ctx, stateKey).Val())
	})
}

func TestAnIdleClientRepairsEachMasterThatRestarts(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		b.leave("x")
		require.NoError(t, b.client().Repair(b.ctx))
		for i := range b.Masters {
			b.restartEmpty(i)
			b.await("it is a member", func() bool { return b.isAdmitted(i) })
		}
		_, err := b.client().TryAcquire(b.ctx, "x")
		require.ErrorIs(t, err, redlock.ErrHeld)
	})
}

func TestShortLivedClientsRepairAMasterBetweenThem(t *testing.T) {
	onGroup(t, 5, func(t *testing.T, b *bed) {
		b.leave("long")
		b.restartEmpty(4)
		b.await("it is a member", func() bool {
			c := b.client()
			_, err := c.TryAcquire(b.ctx, "x")
			require.NoError(t, err)
			time.Sleep(100 * time.Millisecond)
			require.NoError(t, c.Close())
			return b.isAdmitted(4)
		})
		require.Greater(t, b.raw[4].PTTL(b.ctx, "lock:long").Val(), 55*time.Minute)
	})
}

func TestAMasterThatFailsAStepHoldsUpTheRepairOfNoOther(t *testing.T) {
	onGroup(t, 5, func(t *testing.T, b *bed) {
		b.leave("x")
		var refused atomic.Bool
		c := b.client(func(master int, cmd redis.Cmder) error {
			if master == 0 && isStep(cmd, "edit_holders") {
				refused.Store(true)
				return errors.New("the write is refused")
			}
			return nil
		})
		require.NoError(t, c.Repair(b.ctx))
		b.restartEmpty(0, 1)
		b.await("one is refused and the other admitted", func() bool { return refused.Load() && b.isAdmitted(1) })
		require.False(t, b.isAdmitted(0))
	})
}

func TestASurvivorThatMissedARaiseOfTheTokensGetsItInARecover(t *testing.T) {
	onGroup(t, 3, func(t *testing.T, b *bed) {
		var cut atomic.Bool
		cut.Store(true)
		operator := b.client(cutOffFromFirst(&cut))
		require.NoError(t, operator.RaiseTokens(b.ctx, 7_000_000_000_000_000))
		require.NoError(t, operator.Close())
		leadOf := func(master int) string { return b.raw[master].HGet(t.Context(), stateKey, "lead").Val() }
		raised := leadOf(1)
		require.NotEqual(t, raised, leadOf(0))
		for _, i := range []int{1, 2} {
			b.do(i, "SAVE")
			require.NoError(t, b.Masters[i].Restart(true))
		}
		require.NoError(t, b.client().Repair(t.Context()))
		require.Equal(t, raised, leadOf(0))
	})
}
