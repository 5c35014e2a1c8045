package partition_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/partition"
	"github.com/redfence/redfence/redlock"
)

const afterJoin, afterStop = 5 * time.Second, 3 * time.Second

func TestBadArgumentsAreRefused(t *testing.T) {
	onOneMaster(t, func(t *testing.T, g *testbed.Group) {
		c, ctx := connect(t, g).Client, t.Context()
		for _, n := range []int{-1, 0, 1025} {
			require.ErrorContains(t, partition.Run(ctx, c, "w", n, untilStopped), "not from 1 to 1024")
		}
		require.ErrorContains(t, partition.Run(ctx, c, "", 1, untilStopped), "empty")
		require.ErrorContains(t, partition.Run(ctx, c, "a__redfence__", 1, untilStopped), "reserved")
		require.ErrorContains(t, partition.Run(ctx, c, strings.Repeat("w", 1017), 1, untilStopped), "limit is 1016")
		require.ErrorContains(t, partition.Run(ctx, c, "w", 1, nil), "nil")
		require.ErrorContains(t, partition.Run(ctx, c, "w", 1, untilStopped, redlock.Shared()), "shared or limited")
		require.ErrorContains(t, partition.Run(ctx, c, "w", 1, untilStopped, redlock.WithLimit(2)), "shared or limited")
	})
}

func TestTheLongestNameMayLookLikeAPattern(t *testing.T) {
	onOneMaster(t, func(t *testing.T, g *testbed.Group) {
		name := strings.Repeat(`[a]\*?b]`, 127)
		start(t, g, name, 64, untilStopped).awaitRunning(t, 64, afterJoin)
		start(t, g, name, 64, untilStopped).awaitRunning(t, 32, afterJoin)
	})
}

func TestAListShowsWhoHasWhich(t *testing.T) {
	onOneMaster(t, func(t *testing.T, g *testbed.Group) {
		a := start(t, g, "outbox", 2, untilStopped, redlock.WithLabel("pod-a"))
		a.awaitRunning(t, 2, afterJoin)
		locks, err := a.List(t.Context(), "outbox/*")
		require.NoError(t, err)
		labels := map[string]string{}
		for _, lock := range locks {
			labels[lock.Name] = lock.Holder.Label
		}
		require.Equal(t, map[string]string{"outbox/0": "pod-a", "outbox/1": "pod-a", "outbox/members": "", "outbox/n": ""}, labels)
		require.ErrorIs(t, a.stop(), context.Canceled)
		require.NotContains(t, a.logged(), "check=owner")
	})
}

func TestASlowFunctionHoldsUpOnlyItsOwnPartition(t *testing.T) {
	onOneMaster(t, func(t *testing.T, g *testbed.Group) {
		finish := make(chan struct{})
		a := start(t, g, "w", 4, func(ctx context.Context, p int, _ fencing.Token) error {
			if <-ctx.Done(); p == 0 {
				select {
				case <-finish:
				case <-t.Context().Done():
				}
			}
			return nil
		})
		a.awaitRunning(t, 4, afterJoin)
		b := start(t, g, "w", 4, untilStopped)
		a.cancel()
		b.awaitRunning(t, 3, afterStop)
		time.Sleep(time.Minute)
		require.Equal(t, 3, b.called())
		select {
		case <-a.done:
			t.Fatal("Run returned before its function")
		default:
		}
		close(finish)
		b.awaitRunning(t, 4, afterStop)
	})
}

func TestAnInstanceThatTakesAnothersPlaceIsNoticed(t *testing.T) {
	onOneMaster(t, func(t *testing.T, g *testbed.Group) {
		a := start(t, g, "w", 3, untilStopped)
		a.awaitRunning(t, 3, afterJoin)
		b := start(t, g, "w", 3, untilStopped)
		b.awaitRunning(t, 1, afterJoin)
		time.Sleep(10*time.Second + lookOffset)
		require.ErrorIs(t, a.stop(), context.Canceled)
		c := start(t, g, "w", 3, untilStopped)
		b.awaitRunning(t, 2, afterStop)
		c.awaitRunning(t, 1, afterStop)
	})
}

// lookOffset puts a change between two looks of the other instances.
const lookOffset = 333 * time.Millisecond

func TestAFunctionThatEndsIsCalledAgainAfterAGrowingPause(t *testing.T) {
	onOneMaster(t, func(t *testing.T, g *testbed.Group) {
		var starts []time.Time
		var tokens []fencing.Token
		a := start(t, g, "w", 1, func(ctx context.Context, p int, token fencing.Token) error {
			starts, tokens = append(starts, time.Now()), append(tokens, token)
			switch len(starts) {
			case 1:
				return nil
			case 2:
				panic("out of lamps")
			case 10:
				time.Sleep(2 * time.Minute)
			case 11:
				return untilStopped(ctx, p, token)
			}
			return errors.New("the database is down")
		})
		require.Eventually(t, func() bool { return a.called() == 11 }, 5*time.Minute, time.Second)
		require.ErrorIs(t, a.stop(), context.Canceled)
		for i, want := range []float64{.1, .2, .4, .8, 1.6, 3.2, 6.4, 10, 10, 120.1} {
			require.InDelta(t, want, starts[i+1].Sub(starts[i]).Seconds(), .05)
			require.Greater(t, tokens[i+1], tokens[i])
		}
		require.Equal(t, 10, strings.Count(a.logged(), "a partition's function ended"))
		require.Contains(t, a.logged(), `name=w error="the database is down" partition=0 after=400ms`)
		require.Contains(t, a.logged(), `error="panic: out of lamps" stack=`)
	})
}

func TestALostLockIsTakenAgain(t *testing.T) {
	for _, lost := range []string{"w/0", "w/members", "w/n"} {
		onOneMaster(t, func(t *testing.T, g *testbed.Group) {
			a := start(t, g, "w", 1, untilStopped)
			a.awaitRunning(t, 1, afterJoin)
			_, err := a.ForceRelease(t.Context(), lost)
			require.NoError(t, err)
			require.Eventually(t, func() bool { return a.called() == 2 }, 10*time.Second, time.Second, lost)
			a.awaitRunning(t, 1, time.Second)
		})
	}
}

func TestALostPartitionIsNotTakenAgainWhileItsFunctionRuns(t *testing.T) {
	onOneMaster(t, func(t *testing.T, g *testbed.Group) {
		a := start(t, g, "w", 2, func(ctx context.Context, _ int, _ fencing.Token) error {
			<-ctx.Done()
			time.Sleep(time.Minute)
			return nil
		})
		a.awaitRunning(t, 2, afterJoin)
		// One function is told to stop for a newcomer, which leaves again. Its instance then lacks a partition.
		b := start(t, g, "w", 2, untilStopped)
		time.Sleep(afterJoin)
		require.ErrorIs(t, b.stop(), context.Canceled)
		for _, name := range []string{"w/0", "w/1"} {
			_, err := a.ForceRelease(t.Context(), name)
			require.NoError(t, err)
		}
		time.Sleep(30 * time.Second)
		require.Equal(t, 2, a.called())
		require.Eventually(t, func() bool { return a.called() == 4 }, time.Minute, time.Second)
	})
}

func TestAnInstanceWithAnotherNIsToldAndStandsBy(t *testing.T) {
	onOneMaster(t, func(t *testing.T, g *testbed.Group) {
		old := start(t, g, "w", 2, func(ctx context.Context, _ int, _ fencing.Token) error {
			<-ctx.Done()
			time.Sleep(5 * time.Second)
			return nil
		})
		old.awaitRunning(t, 2, afterJoin)
		next, wrong := start(t, g, "w", 4, untilStopped), start(t, g, "w", 3, untilStopped)
		time.Sleep(20 * time.Second)
		require.Equal(t, 2, old.called())
		require.Equal(t, 1, strings.Count(next.logged(), "disagree on n: this one has 4 partitions"))
		err := wrong.stop()
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorContains(t, err, "disagree on n")

		old.cancel()
		time.Sleep(4 * time.Second)
		require.Zero(t, next.called(), "it began while functions with the old n still ran")
		next.awaitRunning(t, 4, afterStop)
		require.Equal(t, context.Canceled, next.stop())
	})
}

func TestOfInstancesThatDisagreeAndBeginTogetherOneWorks(t *testing.T) {
	onOneMaster(t, func(t *testing.T, g *testbed.Group) {
		// Both read the lock as free, and then wait for it.
		gate, err := connect(t, g).Acquire(t.Context(), "w/n")
		require.NoError(t, err)
		a, b := start(t, g, "w", 2, untilStopped), start(t, g, "w", 4, untilStopped)
		time.Sleep(time.Second)
		require.NoError(t, gate.Release(t.Context()))
		time.Sleep(10 * time.Second)
		require.Contains(t, [][2]int{{2, 0}, {0, 4}}, [2]int{a.called(), b.called()})
	})
}

func TestShutdownAndCloseEndRun(t *testing.T) {
	onOneMaster(t, func(t *testing.T, g *testbed.Group) {
		a := start(t, g, "w", 2, untilStopped)
		a.awaitRunning(t, 2, afterJoin)
		b, standby := start(t, g, "w", 2, untilStopped), start(t, g, "w", 3, untilStopped)
		b.awaitRunning(t, 1, afterJoin)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.NoError(t, standby.Shutdown(ctx))
		require.NoError(t, a.Shutdown(ctx))
		b.awaitRunning(t, 2, afterStop)
		require.NoError(t, b.Close())
		for _, n := range []*node{a, b, standby} {
			<-n.done
			require.ErrorIs(t, n.err, redlock.ErrClosed)
		}
	})
}
