package measure

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

const (
	// overloadWait is how long an acquire may take, which also bounds the calls in flight.
	overloadWait = time.Second
	// These bound an overload whatever the flags and the machine.
	longestOverloadStretch = 4 * time.Second
	mostArrivals           = 100_000
)

// overload finds the most that slowed masters can do, and then offers them twice
// that. The same client holds locks throughout.
func (t *trial) overload(ctx context.Context) (Figures, error) {
	h := t.newHolding()
	h.prefix += heldStem // or keys that the load has left behind would make up for lost locks
	taken, err := h.acquire(ctx)
	if err != nil {
		return nil, err
	}
	locker, length := t.lockers[0], min(t.duration, longestOverloadStretch)
	slow := throttle(ctx, t.admin, t.fault.commandCost)
	var f Figures
	fit, err := t.mostThatFits(ctx, locker, slow, length*3/4)
	if err == nil {
		f, err = t.offer(ctx, locker, 2*fit[Rate], length*3/2, length)
	}
	if err := errors.Join(err, slow.stop()); err != nil {
		return nil, err
	}
	f[MostThatFits], f[Unfinished] = fit[Rate], fit[Unfinished]
	f[Failures] += taken[Failures] + fit[Failures]
	f[Lost], err = h.release(ctx)
	return f, err
}

// mostThatFits is the best rate of closed loops of three sizes. Too few goroutines
// leave batches small and too many are shed, and either would flatter the overload.
func (t *trial) mostThatFits(ctx context.Context, locker contender.Locker, slow *throttled, length time.Duration) (Figures, error) {
	best := Figures{}
	for _, goroutines := range []int{t.goroutines, 2 * t.goroutines, 4 * t.goroutines} {
		f, err := t.saturate(ctx, locker, slow, goroutines, length)
		if err != nil {
			return nil, err
		}
		best[Rate] = max(best[Rate], f[Rate])
		best[Failures] += f[Failures]
		best[Unfinished] += f[Unfinished]
	}
	return best, nil
}

// saturate runs a closed loop, which must keep the masters busy.
func (t *trial) saturate(ctx context.Context, locker contender.Locker, slow *throttled, goroutines int, length time.Duration) (Figures, error) {
	cycles := make([]cycle, goroutines)
	for i := range cycles {
		cycles[i] = t.distinct(locker, []string{fmt.Sprint("fit-", goroutines, "-", i)})
	}
	start, before := time.Now(), slow.charged()
	done := t.drive(ctx, cycles, length, t.patience())
	took := time.Since(start)
	if busy := float64(slow.charged()-before) / float64(took); busy < 0.5 {
		return nil, fmt.Errorf("the masters were busy for only %.0f%% of the time, so they were not what limited the load", 100*busy)
	}
	f := done.figures(length)
	if f[Rate] == 0 {
		return nil, errors.New("no cycle succeeded, so nothing fits")
	}
	return f, nil
}

// offer starts cycles at a steady rate, whatever becomes of earlier ones. It counts
// those that end after settling, since a collapse takes time to build up.
func (t *trial) offer(ctx context.Context, locker contender.Locker, rate float64, settling, counted time.Duration) (Figures, error) {
	length := settling + counted
	arrivals := int(rate * length.Seconds())
	if arrivals > mostArrivals {
		return nil, fmt.Errorf("twice the load that fits is %d calls, and at most %d are made", arrivals, mostArrivals)
	}
	defer time.AfterFunc(length+t.patience(), func() { _ = t.giveUp() }).Stop() // measure reports its error
	var calls sync.WaitGroup
	var succeeded, turnedAway, failed atomic.Int64
	start := time.Now()
	for i := 0; i < arrivals && ctx.Err() == nil; i++ {
		time.Sleep(time.Duration(float64(i)/rate*float64(time.Second)) - time.Since(start))
		calls.Go(func() {
			waiting, cancel := context.WithTimeout(ctx, overloadWait)
			defer cancel()
			lock, err := locker.Acquire(waiting, "load-"+strconv.Itoa(i))
			if err != nil {
				turnedAway.Add(1)
			} else if err := lock.Release(ctx); err != nil {
				failed.Add(1)
				t.noteFailure(err)
			} else if ended := time.Since(start); ended > settling && ended <= length {
				succeeded.Add(1)
			}
		})
	}
	offered := float64(arrivals) / max(time.Since(start), length).Seconds()
	calls.Wait()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("the calls of the overload did not end: %w", ctx.Err())
	}
	if offered < 0.9*rate {
		return nil, fmt.Errorf("the client could offer only %.0f of %.0f calls a second", offered, rate)
	}
	return Figures{
		Rate: float64(succeeded.Load()) / counted.Seconds(), Offered: offered,
		TurnedAway: float64(turnedAway.Load()) / float64(max(arrivals, 1)), Failures: float64(failed.Load()),
	}, nil
}

// throttled is masters that sleep for each command that they have run. Sleeps of a
// fixed length would cap only the round trips, which more connections get round.
type throttled struct {
	masters  int
	total    atomic.Int64 // of all sleeps, in nanoseconds
	stopping atomic.Bool
	workers  sync.WaitGroup
	errs     []error
}

func throttle(ctx context.Context, masters []*redis.Client, cost time.Duration) *throttled {
	s := &throttled{masters: len(masters), errs: make([]error, len(masters))}
	for i, master := range masters {
		s.workers.Go(func() { s.errs[i] = s.charge(ctx, master, cost) })
	}
	return s
}

func (s *throttled) charge(ctx context.Context, master *redis.Client, cost time.Duration) error {
	for paid := int64(-1); !s.stopping.Load(); {
		info := master.InfoMap(ctx, "stats")
		commands, err := strconv.ParseInt(info.Item("Stats", "total_commands_processed"), 10, 64)
		if err != nil {
			return fmt.Errorf("count a master's commands: %w", errors.Join(info.Err(), err))
		}
		owed := time.Duration(commands-paid) * cost
		idle := paid < 0 || owed <= 0
		paid = commands + 1
		if idle { // our own commands are free
			time.Sleep(time.Millisecond)
			continue
		}
		paid++
		s.total.Add(int64(owed))
		if err := master.Do(ctx, "DEBUG", "SLEEP", owed.Seconds()).Err(); err != nil {
			return fmt.Errorf("slow a master down: %w", err)
		}
	}
	return nil
}

// charged is how long a master has been told to sleep so far, on average.
func (s *throttled) charged() time.Duration { return time.Duration(s.total.Load() / int64(s.masters)) }

func (s *throttled) stop() error {
	s.stopping.Store(true)
	s.workers.Wait()
	return errors.Join(s.errs...)
}
