package measure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// fake is a lock that takes what time the test says.
type fake struct {
	acquire func(ctx context.Context, name string) error
	release func(name string)
}

type fakeLock func()

func (f fake) Acquire(ctx context.Context, name string) (contender.Lock, error) {
	return fakeLock(func() {
		if f.release != nil {
			f.release(name)
		}
	}), f.acquire(ctx, name)
}

func (f fake) AcquireShared(ctx context.Context, name string) (contender.Lock, error) {
	return f.Acquire(ctx, name)
}

func (f fake) AcquireSlot(ctx context.Context, name string, _ int) (contender.Lock, error) {
	return f.Acquire(ctx, name)
}

func (fake) Close() error { return nil }

func (l fakeLock) Release(context.Context) error {
	l()
	return nil
}

func workload(name string) Workload {
	all := Workloads()
	return all[slices.IndexFunc(all, func(w Workload) bool { return w.Name == name })]
}

// onFakeClock measures for a second in which nothing but the lock takes time.
func onFakeClock(t *testing.T, name string, newLock func() fake) (f Figures, err error) {
	synctest.Test(t, func(t *testing.T) {
		lock := newLock()
		open := func(context.Context, contender.Site) (contender.Locker, error) { return lock, nil }
		f, err = (&trial{Workload: workload(name), duration: time.Second, opener: open}).measure(t.Context())
	})
	return f, err
}

func taking(d time.Duration) func() fake {
	return func() fake {
		return fake{acquire: func(context.Context, string) error { time.Sleep(d); return nil }}
	}
}

func TestRateIsRightForShortCyclesAndForLongOnes(t *testing.T) {
	for _, cycle := range []time.Duration{10 * time.Millisecond, 300 * time.Millisecond, 4 * time.Second} {
		f, err := onFakeClock(t, "distinct-64", taking(cycle))
		require.NoError(t, err)
		assert.InDelta(t, 64/cycle.Seconds(), f[Rate], 1e-6)
		assert.InDelta(t, cycle.Seconds(), f[P99], 1e-9)
	}
}

func TestOnlySuccessfulCyclesCountAndNoNameRepeats(t *testing.T) {
	seen := map[string]bool{}
	f, err := onFakeClock(t, "distinct-1", func() fake {
		return fake{acquire: func(_ context.Context, name string) error {
			assert.False(t, seen[name])
			seen[name] = true
			if len(seen)%2 == 0 {
				time.Sleep(time.Millisecond)
				return errors.New("refused")
			}
			time.Sleep(9 * time.Millisecond)
			return nil
		}}
	})
	require.NoError(t, err)
	assert.Equal(t, []float64{100, 100, 0.009}, []float64{f[Rate], f[Failures], f[P50]})
}

func TestACycleThatHangsIsGivenUpOn(t *testing.T) {
	f, err := onFakeClock(t, "distinct-1", func() fake {
		calls := 0
		return fake{acquire: func(ctx context.Context, _ string) error {
			if calls++; calls > 1 { // the first is the warm-up
				<-ctx.Done()
			}
			return ctx.Err()
		}}
	})
	require.NoError(t, err)
	assert.Equal(t, Figures{Rate: 0, Failures: 0, Unfinished: 1}, f)
}

func TestHotNameMeasuresTheHandoffOfAFairLock(t *testing.T) {
	f, err := onFakeClock(t, "hot", func() fake {
		turn := make(chan struct{}, 1) // senders are served in order
		return fake{
			acquire: func(context.Context, string) error { turn <- struct{}{}; time.Sleep(3 * time.Millisecond); return nil },
			release: func(string) { <-turn },
		}
	})
	require.NoError(t, err)
	assert.Equal(t, []float64{0.003, 1, 0}, []float64{f[Handoff], f[LeastShare], f[Retaken]})
}

func TestHotNameRejectsALockThatDoesNotExclude(t *testing.T) {
	_, err := onFakeClock(t, "hot", taking(0))
	require.ErrorContains(t, err, "more than 1 held the name at once")
}

func TestASemaphoresIdleSlotsAndExtraHoldersShow(t *testing.T) {
	admitting := func(holders int) func() fake {
		return func() fake {
			slots := make(chan struct{}, holders)
			return fake{acquire: func(context.Context, string) error { slots <- struct{}{}; return nil }, release: func(string) { <-slots }}
		}
	}
	for holders, busy := range map[int]float64{4: 1, 3: 0.75} {
		f, err := onFakeClock(t, "limit-busy", admitting(holders))
		require.NoError(t, err)
		assert.InDelta(t, busy, f[Busy], 1e-9)
	}
	_, err := onFakeClock(t, "limit-busy", admitting(5))
	require.ErrorContains(t, err, "more than 4 held the name at once")
}

func TestArrivalsDoNotWaitForEarlierCalls(t *testing.T) {
	var calls atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		slow := fake{acquire: func(context.Context, string) error { calls.Add(1); time.Sleep(2 * time.Second); return nil }}
		open := func(context.Context, contender.Site) (contender.Locker, error) { return slow, nil }
		f, err := (&trial{Workload: workload("arrivals"), duration: 10 * time.Second, opener: open}).measure(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []float64{2, 2}, []float64{f[AcquireP50], f[AcquireP95]}, "without the hold")
	})
	assert.InEpsilon(t, 3000, calls.Load(), 0.05)
}

func TestGoroutinesShareAClientUnlessTheyAreSeparate(t *testing.T) {
	for name, clients := range map[string]int{"distinct-64": 1, "fleet-64": 64, "hot": 8, "handoff-across": 8, "handoff-inside": 1} {
		open := func(context.Context, contender.Site) (contender.Locker, error) { return &fake{}, nil }
		lockers, err := (&trial{Workload: workload(name), opener: open}).openForGoroutines(t.Context())
		require.NoError(t, err)
		assert.Len(t, slices.Compact(lockers), clients, name)
	}
}

func TestTheDelayIsInBothDirections(t *testing.T) {
	group := bedtest.Real(t, 1)
	proxy, err := delayed(group.Addrs()[0], 100*time.Millisecond)
	require.NoError(t, err)
	defer proxy.Stop()
	client := redis.NewClient(&redis.Options{Addr: proxy.Listen})
	defer client.Close()
	require.NoError(t, client.Ping(t.Context()).Err())
	sent := time.Now()
	ran, err := client.Time(t.Context()).Result()
	require.NoError(t, err)
	assert.Greater(t, ran.Sub(sent), 45*time.Millisecond)
	assert.Greater(t, time.Since(ran), 45*time.Millisecond)
}

func TestRoundsInterleaveAndRotate(t *testing.T) {
	contenders := []contender.Contender{{Name: "one", Masters: 1, Renews: true}, {Name: "three", Masters: 3}, {Name: "five", Masters: 5}}
	var order []string
	for _, e := range (Plan{Rounds: 2}).schedule([]Workload{workload("dead-1"), workload("dead-2"), workload("held-10k")}, contenders) {
		order = append(order, fmt.Sprint(e.round, " ", e.workload.Name, " ", e.contender.Name))
	}
	assert.Equal(t, []string{
		"1 dead-1 three", "1 dead-1 five", "1 dead-2 five",
		"2 dead-1 five", "2 dead-1 three", "2 dead-2 five", "2 held-10k one",
	}, order)
}

func builtin(name string) contender.Contender {
	all := contender.Builtin()
	return all[slices.IndexFunc(all, func(c contender.Contender) bool { return c.Name == name })]
}

func TestHeldLocksAreLostWithoutRenewal(t *testing.T) {
	addrs := bedtest.Real(t, 1).Addrs()
	few := workload("held-10k")
	few.locks, few.only = 20, nil
	// It reports no loss, so only the look at the masters can find one.
	boaster := contender.Contender{Name: "boaster", Masters: 1, Open: func(context.Context, contender.Site) (contender.Locker, error) {
		return taking(0)(), nil
	}}
	run, err := Plan{
		Workloads: []Workload{few}, Contenders: []contender.Contender{builtin(contender.Plain), boaster},
		Masters: addrs, Rounds: 1, Lease: 50 * time.Millisecond, Progress: io.Discard,
	}.Execute(t.Context())
	require.NoError(t, err)
	for _, name := range []string{contender.Plain, "boaster"} {
		assert.Equal(t, map[int]float64{1: 20}, run.ByRound(few.Name, name, Lost), name)
	}
}

func TestHeldByMajorityIgnoresMinoritiesAndInternalKeys(t *testing.T) {
	m, err := openMasters(t.Context(), bedtest.Real(t, 3).Addrs())
	require.NoError(t, err)
	defer m.close()
	for key, copies := range map[string]int{"p:all": 3, "p:most": 2, "p:one": 1, "p:__redfence__state": 3, "other": 3} {
		for _, server := range m.admin[:copies] {
			require.NoError(t, server.Set(t.Context(), key, "x", 0).Err())
		}
	}
	held, err := heldByMajority(t.Context(), m.admin, "p:")
	require.NoError(t, err)
	assert.Equal(t, 2, held)
}

func TestFaultsReachTheMastersAndAreMended(t *testing.T) {
	bedtest.Real(t, 1) // or skip
	// The plain lock uses only the first master, which is the one that breaks.
	fragile := builtin(contender.Plain)
	fragile.Masters = 5
	var workloads []Workload
	for _, name := range []string{"frozen-2", "dead-2", "slow-1", "distinct-1"} {
		w := workload(name)
		w.goroutines = 2
		workloads = append(workloads, w)
	}
	run, err := Plan{
		Workloads: workloads, Contenders: []contender.Contender{fragile}, Rounds: 1, Duration: 10 * time.Millisecond, Progress: io.Discard,
	}.Execute(t.Context())
	require.NoError(t, err)
	for _, result := range run.Results {
		require.Empty(t, result.Error)
	}
	frozen, dead, slow, healthy := run.Results[0].Figures, run.Results[1].Figures, run.Results[2].Figures, run.Results[3].Figures
	assert.Equal(t, Figures{Rate: 0, Failures: 0, Unfinished: 2}, frozen)
	assert.Zero(t, dead[Rate])
	assert.Positive(t, dead[Failures]+dead[Unfinished])
	assert.GreaterOrEqual(t, slow[P50], 0.04, "two replies, each held back")
	assert.Positive(t, healthy[Rate])
	assert.Zero(t, healthy[Failures])
}

func TestRedfenceIsMeasuredOnEveryKindOfLockAndGroup(t *testing.T) {
	bedtest.Real(t, 1) // or skip
	var workloads []Workload
	for _, name := range []string{"readers-1000", "limit-1024", "limit-busy", "refusal-1024", "election-stop", "election-crash", "resize-10k", "cluster-2"} {
		w := workload(name)
		w.goroutines, w.locks, w.lease = min(w.goroutines, 6), min(w.locks, 50), min(w.lease, 3*time.Second)
		workloads = append(workloads, w)
	}
	run, err := Plan{Workloads: workloads, Contenders: contender.Builtin(), Rounds: 1, Duration: 20 * time.Millisecond, Progress: io.Discard}.Execute(t.Context())
	require.NoError(t, err)
	f := map[string]Figures{}
	for _, result := range run.Results {
		require.Empty(t, result.Error+result.FirstFailure, result.Workload)
		f[result.Workload] = result.Figures
	}
	for _, name := range []string{"readers-1000", "limit-1024", "limit-busy", "refusal-1024", "election-stop"} {
		assert.Positive(t, f[name][Rate], name)
	}
	assert.Positive(t, f["election-crash"][Failover])
	assert.Positive(t, f["resize-10k"][GrantPause])
	assert.Zero(t, f["resize-10k"][Lost])
	assert.Positive(t, f["cluster-2"][BusiestCPU])
	assert.Less(t, f["cluster-2"][BusiestCPU], f["cluster-2"][RedisCPU])
}

func TestAnOverloadIsAnOpenLoopThatCountsOnlySuccesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		halfHangs := fake{acquire: func(ctx context.Context, _ string) error {
			if calls.Add(1)%2 == 0 {
				<-ctx.Done()
			}
			return ctx.Err()
		}}
		f, err := (&trial{}).offer(t.Context(), halfHangs, 1000, 3*time.Second, 2*time.Second)
		require.NoError(t, err)
		assert.InDelta(t, 500, f[Rate], 1)
		assert.Equal(t, []float64{1000, 0.5, 0}, []float64{f[Offered], f[TurnedAway], f[Failures]})
		_, err = (&trial{}).offer(t.Context(), halfHangs, mostArrivals, time.Second, time.Second)
		require.ErrorContains(t, err, "at most")
	})
}

func TestInstructionsAreNotMeasuredWithoutValgrind(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	plan := Plan{Workloads: []Workload{workload("instructions")}, Contenders: contender.Builtin(), Progress: io.Discard}
	r := &runner{Plan: plan, run: &Run{}, masters: &masters{own: &testbed.Group{}}}
	assert.Empty(t, r.usableWorkloads())
	assert.Equal(t, []string{"instructions: not measured: valgrind is not on PATH"}, r.run.Skipped)
}
