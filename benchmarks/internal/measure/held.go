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
	h := t.newHolding()
	memoryBefore, goroutinesBefore := liveMemory(), runtime.NumGoroutine()
	f, err := h.acquire(ctx)
	if err != nil {
		return nil, err
	}
	f[Goroutines] = float64(mostGoroutines(ctx, t.site.Lease*11/10) - goroutinesBefore)
	f[MemoryPerLock] = (liveMemory() - memoryBefore) / float64(h.acquired)
	f[Lost], err = h.release(ctx)
	return f, err
}

const heldStem = "held-"

// holding is the workload's many locks, held through one client.
type holding struct {
	*trial
	prefix   string // of their keys on the masters
	names    []string
	held     []contender.Lock // nil where the acquire failed
	acquired int
}

func (t *trial) newHolding() *holding {
	h := &holding{trial: t, prefix: t.site.Prefix, names: make([]string, t.locks), held: make([]contender.Lock, t.locks)}
	for i := range h.names {
		h.names[i] = heldStem + strconv.Itoa(i)
	}
	return h
}

func (h *holding) acquire(ctx context.Context) (Figures, error) {
	locker, err := h.open(ctx)
	if err != nil {
		return nil, err
	}
	if err := prepare(ctx, locker, h.names); err != nil {
		return nil, err
	}
	start := time.Now()
	failures := h.each(h.locks, func(i int) error {
		lock, err := locker.Acquire(ctx, h.names[i])
		if err == nil {
			h.held[i] = lock
		}
		return err
	})
	if h.acquired = h.locks - failures; h.acquired == 0 {
		return nil, *h.firstFailure.Load()
	}
	return Figures{AcquireAll: time.Since(start).Seconds(), Failures: float64(failures)}, nil
}

// release does not take the client at its word: the masters must have the keys too.
func (h *holding) release(ctx context.Context) (lost float64, err error) {
	onMasters := h.acquired
	if len(h.admin) > 0 {
		onMasters, err = heldByMajority(ctx, h.admin, h.prefix)
	}
	failures := h.each(h.locks, func(i int) error {
		if h.held[i] == nil {
			return nil
		}
		return h.held[i].Release(ctx)
	})
	return float64(max(failures, h.acquired-onMasters)), errors.Join(err, ctx.Err())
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
