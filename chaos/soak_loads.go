package chaos

import (
	"slices"
	"strconv"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/chaos/internal/worker"
)

const (
	soakWorkers = 5
	// fullCrowd is how many goroutines of each worker update counters. So many
	// let the client batch, which is what makes an operation cheap.
	fullCrowd = 96
	// fullCrowdFor is the longest soak that has them all.
	fullCrowdFor = 6 * time.Minute
	// keptLease is long enough to be renewed after a reconnection.
	keptLease = 4 * time.Second
	// leadership is the name of the soak's election.
	leadership = "leader"
)

// traffic is what the workers of a soak do. Every worker runs every load, and a
// new kind of lock is one more load.
type traffic struct {
	loads   []worker.Load
	lasting worker.Load // for the end, with leases that outlast the soak
	busy    []string    // the names of plain locks that always have a rival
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
	// Half of them outlast their lease.
	jobs := worker.Load{
		Seed: seed, Goroutines: 4, Choices: numbered("job-", 8*soakWorkers),
		TTL: keptLease, MustKeep: true, Hold: keptLease,
	}
	lasting := worker.Load{
		Seed: seed, Goroutines: crowd, Choices: numbered("order-", 12*crowd), TTL: longLease, Hold: 500 * time.Millisecond,
	}
	due := append(otherKinds(seed, 1+crowd/24), contended, counters)
	return traffic{names: namesOf(due...), loads: append(due, jobs), lasting: lasting, busy: namesOf(contended, counters)}
}

// otherKinds has about a name for each goroutine of a worker, so each is contended by all five.
func otherKinds(seed uint64, goroutines int) []worker.Load {
	load := func(kind history.LockKind, stem string, hold, rest time.Duration) worker.Load {
		return worker.Load{
			Seed: seed, Goroutines: goroutines, Choices: numbered(stem, goroutines), Kind: kind,
			TTL: time.Second, FixedShare: 0.5, Hold: hold, Rest: rest,
		}
	}
	limited := load(history.Limited, "pool-", 100*time.Millisecond, 20*time.Millisecond)
	limited.Limit = 3
	once := load(history.Once, "mailing-", 20*time.Millisecond, 200*time.Millisecond)
	ensure := load(history.Ensure, "billing-", 20*time.Millisecond, 200*time.Millisecond)
	once.TTL, ensure.TTL = shortLease, shortLease // their records take two more rounds
	return []worker.Load{
		load(history.Shared, "catalogue-", 30*time.Millisecond, 50*time.Millisecond),
		load(history.Plain, "catalogue-", 5*time.Millisecond, 300*time.Millisecond),
		limited, once, ensure,
		{Seed: seed, Choices: [][]string{{leadership}}, Kind: history.Election, TTL: keptLease, MustKeep: true, Hold: 500 * time.Millisecond},
	}
}

func (t traffic) start(w *Worker) {
	for _, load := range t.loads {
		w.work(load)
	}
	w.do(worker.Order{Verb: worker.Observe, Names: []string{leadership}})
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
