package measure

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

// cycles measures goroutines that never wait for each other.
func (t *trial) cycles(ctx context.Context) (Figures, error) {
	cycles, err := t.startDistinct(ctx)
	if err != nil {
		return nil, err
	}
	return t.measureCycles(ctx, cycles), nil
}

// measureCycles runs cycles that are warm, and adds what they cost the client and the masters.
func (t *trial) measureCycles(ctx context.Context, cycles []cycle) Figures {
	runtime.GC()
	live := t.admin[t.fault.down():]
	usageBefore, knownBefore := usageOf(ctx, live)
	acquiresBefore, inOneBefore := t.trips()
	allocated := -allocations()
	done := t.drive(ctx, cycles, t.duration, t.patience())
	allocated += allocations()
	usageAfter, knownAfter := usageOf(ctx, live)

	f, count := done.figures(t.duration), float64(len(done.latencies))
	if count == 0 {
		return f
	}
	if t.fault.delay == 0 { // or the proxy's would be among them
		f[Allocations] = allocated / count
	}
	if knownBefore && knownAfter {
		for i, before := range usageBefore {
			cpu := (usageAfter[i].cpuSeconds - before.cpuSeconds) / count
			f[RedisCPU] += cpu
			f[RedisCalls] += (usageAfter[i].commands - before.commands) / count
			if t.primaries > 0 {
				f[BusiestCPU] = max(f[BusiestCPU], cpu)
			}
		}
	}
	if acquires, inOne := t.trips(); acquires > acquiresBefore {
		f[OneTrip] = float64(inOne-inOneBefore) / float64(acquires-acquiresBefore)
	}
	return f
}

// outage measures whether memory levels off while masters stay down.
func (t *trial) outage(ctx context.Context) (Figures, error) {
	before := liveMemory()
	cycles, err := t.startDistinct(ctx)
	if err != nil {
		return nil, err
	}
	first := t.drive(ctx, cycles, t.duration, contender.Lease).figures(t.duration)
	halfway := liveMemory()
	f := t.drive(ctx, cycles, t.duration, contender.Lease).figures(t.duration)
	if f[Rate] == 0 {
		return nil, errors.New("no cycle succeeded, so the memory says nothing")
	}
	end := liveMemory()
	f[Memory], f[MemoryGrowth] = end-before, end-halfway
	f[Failures] += first[Failures]
	return f, nil
}

// startDistinct opens the clients, warms them up, and then breaks the masters.
func (t *trial) startDistinct(ctx context.Context) ([]cycle, error) {
	lockers, err := t.openForGoroutines(ctx)
	if err != nil {
		return nil, err
	}
	cycles := make([]cycle, t.goroutines)
	var all []string
	for i := range cycles {
		names := make([]string, max(t.together, 1))
		for j := range names {
			names[j] = fmt.Sprintf("g%d-%03d", i, j) // in sorted order
		}
		cycles[i], all = t.distinct(lockers[i], names), append(all, names...)
	}
	for _, locker := range t.lockers {
		if err := prepare(ctx, locker, all); err != nil {
			return nil, err
		}
	}
	if err := t.warmUp(ctx, cycles); err != nil {
		return nil, err
	}
	return cycles, t.breakMasters()
}

// distinct returns a cycle on new names made from stems, or on the stems
// themselves if the locker had to prepare them.
func (t *trial) distinct(locker contender.Locker, stems []string) cycle {
	_, prepared := locker.(contender.Preparer)
	names := append([]string(nil), stems...)
	var serial int64
	return func(ctx context.Context) error {
		serial++
		if !prepared {
			var digits [16]byte
			for i, stem := range stems {
				names[i] = stem + "-" + string(strconv.AppendInt(digits[:0], serial, 36))
			}
		}
		lock, err := t.acquire(ctx, locker, names)
		if err != nil {
			return err
		}
		return lock.Release(ctx)
	}
}

func (t *trial) acquire(ctx context.Context, locker contender.Locker, names []string) (contender.Lock, error) {
	switch {
	case t.together > 0:
		return locker.(contender.MultiLocker).AcquireAll(ctx, names)
	case t.limit > 0:
		return locker.(contender.SharingLocker).AcquireSlot(ctx, names[0], t.limit)
	case t.readers:
		return locker.(contender.SharingLocker).AcquireShared(ctx, hotName)
	case t.election:
		return locker.(contender.Candidate).Campaign(ctx, names[0])
	default:
		return locker.Acquire(ctx, names[0])
	}
}

func (t *trial) trips() (acquires, inOne int64) {
	for _, locker := range t.lockers {
		if counter, ok := locker.(contender.TripCounter); ok {
			all, fast := counter.Trips()
			acquires, inOne = acquires+all, inOne+fast
		}
	}
	return acquires, inOne
}
