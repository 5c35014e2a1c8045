package fencing_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

func nothing(context.Context) error { return nil }

func memoryCounter(t *testing.T, values map[string]int) guardtest.Counter {
	var guard fencing.Memory
	return guardtest.Counter{Update: func(resource string, token fencing.Token, fn func(int) (int, error)) error {
		return guard.Do(t.Context(), resource, token, func(context.Context) error {
			n, err := fn(values[resource])
			runtime.Gosched()
			if err == nil {
				values[resource] = n
			}
			return err
		})
	}}
}

// startDo calls Do in a synctest bubble, and returns once the call is blocked or done.
func startDo(ctx context.Context, guard *fencing.Memory, token fencing.Token, fn func(context.Context) error) <-chan error {
	defer synctest.Wait()
	return guardtest.InBackground(func() error { return guard.Do(ctx, "stock", token, fn) })
}

func TestMemoryKeepsTheRule(t *testing.T) {
	guardtest.Rule(t, func(t *testing.T) guardtest.Counter { return memoryCounter(t, map[string]int{}) })
}

func TestMemoryFencedReadPreventsTheLostUpdate(t *testing.T) {
	values := map[string]int{}
	memoryCounter(t, values).LostUpdate(t, func() int { return values["stock"] })
}

func TestMemoryTellsOnlyOvertakenWorkToStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var guard fencing.Memory
		old := startDo(t.Context(), &guard, 1, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		queued := startDo(t.Context(), &guard, 1, nothing)
		require.Empty(t, old)
		require.Empty(t, queued)

		require.NoError(t, guard.Do(t.Context(), "stock", 2, func(ctx context.Context) error { return ctx.Err() }))
		guardtest.RequireStale(t, <-old, 1, 2)
		guardtest.RequireStale(t, <-queued, 1, 2)
	})
}

func TestMemoryStuckWorkBlocksOnlyItsResourceAndOnlyUntilTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var guard fencing.Memory
		unstick := make(chan error)
		old := startDo(t.Context(), &guard, 1, func(context.Context) error { return <-unstick })
		require.NoError(t, guard.Do(t.Context(), "other", 1, nothing))

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		require.ErrorIs(t, guard.Do(ctx, "stock", 2, nothing), context.DeadlineExceeded)
		guardtest.RequireStale(t, guard.Do(t.Context(), "stock", 1, nothing), 1, 2)

		close(unstick)
		require.NoError(t, <-old, "work that finished before newer work began has happened")
		require.NoError(t, guard.Do(t.Context(), "stock", 2, nothing))
	})
}

func TestMemorySurvivesAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var guard fencing.Memory
		require.PanicsWithValue(t, "oops", func() {
			_ = guard.Do(t.Context(), "stock", 2, func(context.Context) error { panic("oops") })
		})
		guardtest.RequireStale(t, guard.Do(t.Context(), "stock", 1, nothing), 1, 2)
		require.NoError(t, guard.Do(t.Context(), "stock", 2, nothing))
	})
}

func TestMemoryRunsNothingForAnEndedContext(t *testing.T) {
	var guard fencing.Memory
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, guard.Do(ctx, "stock", 1, nothing), context.Canceled)
}

// BenchmarkMemory also reports what stays on the heap, which must not grow with the calls.
func BenchmarkMemory(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	var guard fencing.Memory
	before := heap()
	for token := guardtest.Base; b.Loop(); token++ {
		if err := guard.Do(b.Context(), "stock", token, nothing); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric((heap()-before)/float64(b.N), "kept-B/op")
	runtime.KeepAlive(&guard)
}
