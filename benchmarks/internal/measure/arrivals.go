package measure

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

// arrivals measures acquires that come at random times, whether or not earlier
// ones are done. Goroutines that loop fall into step with a client's batches,
// and so hide the wait for a call in flight.
func (t *trial) arrivals(ctx context.Context) (Figures, error) {
	if _, err := t.startDistinct(ctx); err != nil {
		return nil, err
	}
	defer time.AfterFunc(t.duration+t.patience(), func() { _ = t.giveUp() }).Stop() // measure reports its error
	var (
		random   = rand.New(rand.NewPCG(1, 0)) // every contender meets the same arrivals
		calls    sync.WaitGroup
		mu       sync.Mutex
		done     tally
		acquires []time.Duration
		start    = time.Now()
	)
	for due, serial := time.Duration(0), 0; due < t.duration && ctx.Err() == nil; serial++ {
		time.Sleep(due - time.Since(start))
		due += time.Duration(random.ExpFloat64() * float64(time.Second) / t.perSecond)
		// A hold of any length keeps the releases out of step with the acquires.
		hold := time.Duration(random.Float64() * float64(t.fault.delay))
		calls.Go(func() {
			began := time.Since(start)
			took, err := holdFor(ctx, t.lockers[0], "arrival-"+strconv.Itoa(serial), hold)
			ended := time.Since(start)
			mu.Lock()
			defer mu.Unlock()
			if t.count(ctx, &done, err, began, ended, t.duration) {
				acquires = append(acquires, took)
			}
		})
	}
	calls.Wait()
	f := done.figures(t.duration)
	slices.Sort(acquires)
	if len(acquires) > 0 {
		f[AcquireP50], f[AcquireP95] = quantile(acquires, 0.5), quantile(acquires, 0.95)
	}
	return f, nil
}

// holdFor makes one cycle, and returns how long its acquire took.
func holdFor(ctx context.Context, locker contender.Locker, name string, hold time.Duration) (time.Duration, error) {
	asked := time.Now()
	lock, err := locker.Acquire(ctx, name)
	if err != nil {
		return 0, err
	}
	took := time.Since(asked)
	time.Sleep(hold)
	return took, lock.Release(ctx)
}
