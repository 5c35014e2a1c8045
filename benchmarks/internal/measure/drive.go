package measure

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// cycle is one goroutine's unit of work: an acquire and its release.
type cycle func(context.Context) error

// tally is what became of the cycles of one stretch.
type tally struct {
	latencies            []time.Duration // of those that succeeded
	inTime               int             // how many of those ended within the stretch
	last                 time.Duration   // when the last of them ended
	failures, unfinished int
}

// drive repeats each cycle on a goroutine of its own for the time given, at
// least once. It waits for those in flight, so that the slowest count too.
func (t *trial) drive(ctx context.Context, cycles []cycle, length, patience time.Duration) tally {
	tallies := make([]tally, len(cycles))
	var workers sync.WaitGroup
	start := time.Now()
	defer time.AfterFunc(length+patience, func() { _ = t.giveUp() }).Stop() // measure reports its error
	for i, c := range cycles {
		workers.Go(func() { tallies[i] = t.repeat(ctx, c, start, length) })
	}
	workers.Wait()
	var sum tally
	for _, part := range tallies {
		sum.latencies = append(sum.latencies, part.latencies...)
		sum.inTime += part.inTime
		sum.last = max(sum.last, part.last)
		sum.failures += part.failures
		sum.unfinished += part.unfinished
	}
	return sum
}

func (t *trial) repeat(ctx context.Context, c cycle, start time.Time, length time.Duration) (part tally) {
	// With one context for all, libraries that derive from it would queue on its mutex.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for began := time.Since(start); ; {
		err := c(ctx)
		ended := time.Since(start)
		t.count(ctx, &part, err, began, ended, length)
		began = ended
		if ended >= length || part.unfinished > 0 {
			return part
		}
	}
}

// count adds a cycle to the tally of a stretch, and reports whether it succeeded.
func (t *trial) count(ctx context.Context, s *tally, err error, began, ended, length time.Duration) bool {
	switch {
	case ctx.Err() != nil:
		s.unfinished++
		return false
	case err != nil:
		s.failures++
		t.noteFailure(err)
		return false
	}
	s.latencies, s.last = append(s.latencies, ended-began), max(s.last, ended)
	if ended <= length {
		s.inTime++
	}
	return true
}

func (t *trial) noteFailure(err error) { t.firstFailure.CompareAndSwap(nil, &err) }

// warmUp opens connections and loads scripts while the masters are healthy.
func (t *trial) warmUp(ctx context.Context, cycles []cycle) error {
	done := t.drive(ctx, cycles[:min(len(cycles), 256)], t.warming, 30*time.Second)
	failure := t.firstFailure.Swap(nil)
	switch {
	case ctx.Err() != nil:
		return errors.New("the warm-up did not finish")
	case len(done.latencies) == 0:
		return *failure
	default:
		return nil
	}
}

func (s tally) figures(length time.Duration) Figures {
	f := Figures{Rate: 0, Failures: float64(s.failures), Unfinished: float64(s.unfinished)}
	if len(s.latencies) == 0 {
		return f
	}
	// Both understate the rate: the first if cycles are long, the second if one straggles.
	f[Rate] = max(float64(s.inTime)/length.Seconds(), float64(len(s.latencies))/max(s.last, length).Seconds())
	slices.Sort(s.latencies)
	f[P50], f[P99] = quantile(s.latencies, 0.5), quantile(s.latencies, 0.99)
	return f
}
