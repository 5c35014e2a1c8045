package measure

import (
	"context"
	"time"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

// Workload is one way of using a lock.
type Workload struct {
	Name  string
	Title string

	goroutines int
	separate   bool          // each goroutine has a client of its own
	perClient  int           // goroutines that share a client, if not all
	perSecond  float64       // arrivals, if they do not wait for earlier calls
	together   int           // names a cycle, if they are taken with AcquireAll
	limit      int           // slots of each name, if it is a semaphore
	readers    bool          // all take one name, shared
	election   bool          // they campaign, and resign
	hold       time.Duration // of a contended name, if not hotHold
	primaries  int           // of its own Cluster
	locks      int           // locks held at once
	cacheKeys  int           // keys of another program on each master
	waiter     bool          // a caller waits for another name throughout
	lease      time.Duration // if not contender.Lease
	fault      fault
	stretch    int          // how many times the plan's duration it is measured for, if not once
	once       bool         // too long to repeat in every round
	needs      func() error // says what the machine lacks for it, if anything
	only       func(contender.Contender) bool
	run        func(*trial, context.Context) (Figures, error)
}

// fault is what is wrong with the first of a contender's masters, or with its client.
type fault struct {
	frozen, dead int
	slow         int           // how many are delayed; all of them if 0
	delay        time.Duration // added to a round trip
	commandCost  time.Duration // what each command takes on every master
	cutOff       bool          // a client loses all its links
}

func (f fault) down() int { return f.frozen + f.dead }

// Workloads returns every workload, in the order of the report.
func Workloads() []Workload {
	cycles, hot, outage, held, cluster := (*trial).cycles, (*trial).hot, (*trial).outage, (*trial).held, (*trial).onCluster
	far := fault{delay: 10 * time.Millisecond}
	remote := fault{delay: 20 * time.Millisecond}
	return []Workload{
		{Name: "distinct-1", Title: "Distinct names, one goroutine", run: cycles, goroutines: 1},
		{Name: "distinct-64", Title: "Distinct names, 64 goroutines", run: cycles, goroutines: 64},
		{Name: "distinct-256", Title: "Distinct names, 256 goroutines", run: cycles, goroutines: 256},
		{Name: "distinct-1000", Title: "Distinct names, 1,000 goroutines", run: cycles, goroutines: 1000, only: isRedfence5},
		{Name: "distinct-2560", Title: "Distinct names, 2,560 goroutines", run: cycles, goroutines: 2560},
		{Name: "fleet-64", Title: "Distinct names, 64 clients with one goroutine each", run: cycles, goroutines: 64, separate: true, only: onRedis},
		{Name: "instructions", Title: "A master's instructions for a lone cycle", run: (*trial).instructions, goroutines: 1, needs: findCallgrind, once: true, only: isRedfence1OrPlain},
		{Name: "instructions-waiter", Title: "A master's instructions for a lone cycle, while another name has a waiter", run: (*trial).instructions, goroutines: 1, waiter: true, needs: findCallgrind, once: true, only: isRedfence1},
		{Name: "overload", Title: "Twice the load that fits, with 100 held locks", run: (*trial).overload, stretch: 4, goroutines: 512, locks: 100, lease: 3 * time.Second, fault: fault{commandCost: 200 * time.Microsecond}, once: true, only: isRedfence5},
		{Name: "hot", Title: "Eight clients on one name, 2 ms hold", run: hot, stretch: 2, goroutines: 8, separate: true},
		{Name: "hot-frozen", Title: "Eight clients on one name, one master frozen", run: hot, stretch: 2, goroutines: 8, separate: true, fault: fault{frozen: 1}},
		{
			Name: "hot-far", Title: "Turns on one hot name, one master 5 ms away, against PostgreSQL's advisory lock",
			run: hot, stretch: 4, goroutines: 8, separate: true, fault: fault{delay: 5 * time.Millisecond}, only: isRedfence1OrPostgres,
		},
		{Name: "handoff-across", Title: "Eight clients on one name, 20 ms away", run: hot, stretch: 4, goroutines: 8, separate: true, fault: remote, only: isRedfence5},
		{Name: "handoff-inside", Title: "Eight goroutines of one client on one name, 20 ms away", run: hot, stretch: 4, goroutines: 8, fault: remote, only: isRedfence5},
		{Name: "arrivals", Title: "300 random arrivals a second, 20 ms away", run: (*trial).arrivals, stretch: 4, goroutines: 16, perSecond: 300, fault: remote, only: onRedis},
		{Name: "slow-1", Title: "One master 20 ms slow, 64 goroutines", run: cycles, goroutines: 64, fault: fault{slow: 1, delay: 20 * time.Millisecond}},
		{Name: "frozen-1", Title: "One master frozen, 64 goroutines", run: cycles, goroutines: 64, fault: fault{frozen: 1}},
		{Name: "frozen-2", Title: "Two masters frozen, 64 goroutines", run: cycles, goroutines: 64, fault: fault{frozen: 2}},
		{Name: "dead-1", Title: "One master dead, 64 goroutines", run: cycles, goroutines: 64, fault: fault{dead: 1}},
		{Name: "dead-2", Title: "Two masters dead, 64 goroutines", run: cycles, goroutines: 64, fault: fault{dead: 2}},
		{Name: "delay", Title: "1 ms of added delay, 16 goroutines", run: cycles, goroutines: 16, fault: fault{delay: time.Millisecond}},
		{Name: "delay-5", Title: "5 ms of added delay, 16 goroutines", run: cycles, stretch: 2, goroutines: 16, fault: fault{delay: 5 * time.Millisecond}, only: onRedis},
		{Name: "multi-2", Title: "2 names together, one goroutine", run: cycles, goroutines: 1, together: 2},
		{Name: "multi-10", Title: "10 names together, one goroutine", run: cycles, goroutines: 1, together: 10},
		{Name: "multi-100", Title: "100 names together, one goroutine", run: cycles, goroutines: 1, together: 100},
		{Name: "far-1", Title: "One name, 10 ms of added delay", run: cycles, goroutines: 1, fault: far, only: isRedfence5},
		{Name: "far-100", Title: "100 names together, 10 ms of added delay", run: cycles, goroutines: 1, together: 100, fault: far, only: isRedfence5},
		{Name: "readers-1000", Title: "1,000 readers of one name", run: cycles, goroutines: 1000, readers: true, only: isRedfence5},
		{Name: "limit-2", Title: "Free semaphores of 2 slots, one goroutine", run: cycles, goroutines: 1, limit: 2, only: isRedfence5},
		{Name: "limit-1024", Title: "Free semaphores of 1,024 slots, one goroutine", run: cycles, goroutines: 1, limit: 1024, only: isRedfence5},
		{Name: "limit-busy", Title: "Twelve clients on four slots, 50 ms hold", run: hot, stretch: 8, goroutines: 12, separate: true, limit: 4, hold: 50 * time.Millisecond, only: isRedfence5},
		{Name: "limit-far", Title: "300 workers of four clients on 100 slots, 200 ms hold, 10 ms away", run: hot, stretch: 8, goroutines: 300, perClient: 75, limit: 100, hold: 200 * time.Millisecond, fault: far, only: isRedfence5},
		{Name: "refusal-1", Title: "Tries for a held lock, 64 goroutines", run: (*trial).refusals, stretch: 2, goroutines: 64, only: isRedfence5},
		{Name: "refusal-1024", Title: "Tries for a full semaphore of 1,024 slots, 64 goroutines", run: (*trial).refusals, stretch: 2, goroutines: 64, limit: 1024, only: isRedfence5},
		{Name: "election-stop", Title: "Two candidates, each resigning after 20 ms", run: hot, stretch: 2, goroutines: 2, separate: true, election: true, hold: 20 * time.Millisecond, only: elects},
		{Name: "election-crash", Title: "A leader vanishes under a 10 s lease", run: (*trial).failover, goroutines: 9, lease: 10 * time.Second, fault: fault{cutOff: true}, once: true, only: elects},
		{Name: "resize-10k", Title: "From three masters to five, with 10,000 held locks", run: (*trial).resize, goroutines: 256, locks: 10_000, only: isRedfence5},
		{Name: "cache-0", Title: "List, repair and resize with 1,000 held locks", run: (*trial).besideCache, goroutines: 64, locks: 1000, needs: findServer, only: isRedfence5},
		{Name: "cache-1m", Title: "List, repair and resize with 1,000 held locks, beside a million cache keys", run: (*trial).besideCache, goroutines: 64, locks: 1000, cacheKeys: 1_000_000, needs: findServer, only: isRedfence5},
		{Name: "cluster-1", Title: "A Cluster of one primary, 4,096 goroutines", run: cluster, stretch: 2, goroutines: 4096, primaries: 1, only: isRedfence1},
		{Name: "cluster-2", Title: "A Cluster of two primaries, 4,096 goroutines", run: cluster, stretch: 2, goroutines: 4096, primaries: 2, only: isRedfence1},
		{Name: "cluster-4", Title: "A Cluster of four primaries, 4,096 goroutines", run: cluster, stretch: 2, goroutines: 4096, primaries: 4, only: isRedfence1},
		{Name: "outage-frozen", Title: "Memory while two masters stay frozen", run: outage, stretch: 8, goroutines: 64, fault: fault{frozen: 2}, once: true, only: isRedfence5},
		{Name: "outage-dead", Title: "Memory while two masters stay dead", run: outage, stretch: 8, goroutines: 64, fault: fault{dead: 2}, once: true, only: isRedfence5},
		{Name: "held-10k", Title: "10,000 held locks", run: held, goroutines: 256, locks: 10_000, lease: 5 * time.Second, once: true, only: renews},
		{Name: "held-100k", Title: "100,000 held locks", run: held, goroutines: 256, locks: 100_000, once: true, only: isRedfence5},
	}
}

func isRedfence5(c contender.Contender) bool { return c.Name == contender.Redfence5 }

func isRedfence1(c contender.Contender) bool { return c.Name == contender.Redfence1 }

func isRedfence1OrPlain(c contender.Contender) bool {
	return isRedfence1(c) || c.Name == contender.Plain
}

func isRedfence1OrPostgres(c contender.Contender) bool {
	return isRedfence1(c) || c.Name == contender.Postgres
}

func elects(c contender.Contender) bool { return isRedfence5(c) || c.Name == contender.Etcd }

func onRedis(c contender.Contender) bool { return c.Masters > 0 }

// renews leaves out three masters, which would show nothing that one and five do not.
func renews(c contender.Contender) bool { return c.Renews && c.Masters != 3 }

// suits reports whether the workload means anything for c.
func (w Workload) suits(c contender.Contender) bool {
	faulty := w.fault.down() + w.fault.slow
	keepsMajority := faulty == 0 || 2*faulty < c.Masters
	return keepsMajority && (w.together == 0 || c.Multi) && (w.only == nil || w.only(c))
}
