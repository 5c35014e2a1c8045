package chaos

import (
	"slices"
	"strconv"
	"time"

	"github.com/redfence/redfence/chaos/internal/worker"
)

const (
	soakWorkers = 5
	// fullCrowd is how many goroutines of each worker update counters. So many
	// let the client batch, which is what makes an operation cheap.
	fullCrowd = 96
	// fullCrowdFor is the longest soak that has them all.
	fullCrowdFor = 6 * time.Minute
)

// traffic is what the workers of a soak do. Every worker runs every load, and a
// new kind of lock is one more load.
type traffic struct {
	loads   []worker.Load
	lasting worker.Load // for the end, with leases that outlast the soak
	names   []string    // those that are asked for often enough to be due after each round
}

// crowdFor keeps a soak of a few seconds light enough to run beside other
// scenarios, and the history of a long one within memory.
func crowdFor(length time.Duration) int {
	return min(fullCrowd, 2*int(length.Seconds()), int(fullCrowd*fullCrowdFor/length))
}

func newTraffic(s *Stage, length time.Duration, seed uint64) traffic {
	crowd := crowdFor(length)
	contended := worker.Load{
		Seed: seed, Goroutines: 2, Choices: append(s.openAccounts(), []string{stock}, []string{stock}, []string{stock}),
		TTL: time.Second, FixedShare: 0.5, Hold: 5 * time.Millisecond, Rest: 10 * time.Millisecond,
	}
	counters := worker.Load{
		Seed: seed, Goroutines: crowd, Choices: numbered("counter-", 12*crowd),
		TTL: time.Second, FixedShare: 0.5, Hold: 5 * time.Millisecond, Rest: 100 * time.Millisecond,
	}
	// Their lease is long enough to renew after a reconnection, and half of them outlast it.
	jobs := worker.Load{
		Seed: seed, Goroutines: 4, Choices: numbered("job-", 8*soakWorkers),
		TTL: 4 * time.Second, MustKeep: true, Hold: 4 * time.Second,
	}
	lasting := worker.Load{
		Seed: seed, Goroutines: crowd, Choices: numbered("order-", 12*crowd), TTL: longLease, Hold: 500 * time.Millisecond,
	}
	return traffic{loads: []worker.Load{contended, counters, jobs}, lasting: lasting, names: namesOf(contended, counters)}
}

func (t traffic) start(w *Worker) {
	for _, load := range t.loads {
		w.work(load)
	}
}

// numbered returns so many choices of one name each.
func numbered(stem string, count int) [][]string {
	choices := make([][]string, count)
	for i := range choices {
		choices[i] = []string{stem + strconv.Itoa(i)}
	}
	return choices
}

func namesOf(loads ...worker.Load) (names []string) {
	for _, load := range loads {
		names = append(names, slices.Concat(load.Choices...)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
