package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// BenchmarkCycle acquires and releases a new name. Its ns/op is the inverse of
// the throughput, and is a latency only at one goroutine.
func BenchmarkCycle(b *testing.B) {
	addrs := bedtest.Real(b, 5).Addrs()
	for _, goroutines := range []int{1, 64, 256, 2560} {
		for _, c := range contender.Builtin() {
			b.Run(fmt.Sprintf("goroutines=%d/lock=%s", goroutines, benchstatName(c)), func(b *testing.B) {
				locker := open(b, c, addrs)
				run(b, goroutines, locker.Acquire)
			})
		}
	}
}

// BenchmarkMultiLock acquires and releases several new names together.
func BenchmarkMultiLock(b *testing.B) {
	addrs := bedtest.Real(b, 5).Addrs()
	for _, size := range []int{2, 10, 100} {
		for _, c := range contender.Builtin() {
			if !c.Multi {
				continue
			}
			b.Run(fmt.Sprintf("names=%d/lock=%s", size, benchstatName(c)), func(b *testing.B) {
				locker := open(b, c, addrs).(contender.MultiLocker)
				names := make([]string, size)
				run(b, 1, func(ctx context.Context, stem string) (contender.Lock, error) {
					for i := range names {
						names[i] = stem + "." + strconv.Itoa(i)
					}
					return locker.AcquireAll(ctx, names)
				})
			})
		}
	}
}

// benchstatName avoids a final "-5", which benchstat would read as GOMAXPROCS.
func benchstatName(c contender.Contender) string { return strings.ReplaceAll(c.Name, "-", "_") }

func open(b *testing.B, c contender.Contender, addrs []string) contender.Locker {
	locker, err := c.Open(b.Context(), contender.Site{
		Addrs: addrs[:c.Masters], Prefix: c.Name + ":", Lease: contender.Lease,
	})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, locker.Close()) })
	return locker
}

// run shares b.N cycles among exactly this many goroutines, which RunParallel cannot.
func run(b *testing.B, goroutines int, acquire func(context.Context, string) (contender.Lock, error)) {
	var last atomic.Int64
	cycles := func(count int) error {
		end := last.Load() + int64(count)
		var workers errgroup.Group
		for range goroutines {
			workers.Go(func() error {
				for n := last.Add(1); n <= end; n = last.Add(1) {
					lock, err := acquire(context.Background(), strconv.FormatInt(n, 36))
					if err == nil {
						err = lock.Release(context.Background())
					}
					if err != nil {
						return err
					}
				}
				return nil
			})
		}
		return workers.Wait()
	}
	require.NoError(b, cycles(goroutines), "warming up")
	b.ReportAllocs()
	b.ResetTimer()
	require.NoError(b, cycles(b.N))
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "cycles/s")
}
