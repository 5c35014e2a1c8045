package measure

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

// held measures what it costs to keep many locks for longer than their lease,
// which only renewal can do.
func (t *trial) held(ctx context.Context) (Figures, error) {
	names, locks := make([]string, t.locks), make([]contender.Lock, t.locks)
	for i := range names {
		names[i] = "held-" + strconv.Itoa(i)
	}
	memoryBefore, goroutinesBefore := liveMemory(), runtime.NumGoroutine()
	locker, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	if err := prepare(ctx, locker, names); err != nil {
		return nil, err
	}
	start := time.Now()
	failures := t.each(len(names), func(i int) error {
		lock, err := locker.Acquire(ctx, names[i])
		if err == nil {
			locks[i] = lock
		}
		return err
	})
	f := Figures{AcquireAll: time.Since(start).Seconds(), Failures: float64(failures)}
	acquired := len(names) - failures
	if acquired == 0 {
		return nil, *t.firstFailure.Load()
	}
	f[Goroutines] = float64(mostGoroutines(ctx, t.site.Lease*11/10) - goroutinesBefore)
	f[MemoryPerLock] = (liveMemory() - memoryBefore) / float64(acquired)
	runtime.KeepAlive(names) // they are in memoryBefore

	// The client is not taken at its word: the masters must have the keys too.
	onMasters := acquired
	if len(t.admin) > 0 {
		onMasters, err = heldByMajority(ctx, t.admin, t.site.Prefix)
	}
	lost := t.each(len(locks), func(i int) error {
		if locks[i] == nil {
			return nil
		}
		return locks[i].Release(ctx)
	})
	f[Lost] = float64(max(lost, acquired-onMasters))
	return f, errors.Join(err, ctx.Err())
}

// each calls do for 0 to n-1 on the workload's goroutines, and counts its failures.
func (t *trial) each(n int, do func(i int) error) int {
	var failures atomic.Int64
	var workers sync.WaitGroup
	for first := range t.goroutines {
		workers.Go(func() {
			for i := first; i < n; i += t.goroutines {
				if err := do(i); err != nil {
					failures.Add(1)
					t.noteFailure(err)
				}
			}
		})
	}
	workers.Wait()
	return int(failures.Load())
}

// mostGoroutines waits for d, and returns the highest count that it saw.
func mostGoroutines(ctx context.Context, d time.Duration) (most int) {
	for end := time.Now().Add(d); time.Now().Before(end) && ctx.Err() == nil; {
		time.Sleep(10 * time.Millisecond)
		most = max(most, runtime.NumGoroutine())
	}
	return most
}
