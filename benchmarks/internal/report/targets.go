package report

import (
	"slices"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/benchmarks/internal/measure"
)

// figure is one metric of one contender on one workload.
type figure struct {
	workload, contender string
	metric              measure.Metric
}

// bound is the side of its limit on which a target is met.
type bound string

const (
	atLeast bound = "at least"
	atMost  bound = "at most"
	under   bound = "under"
)

// target limits a figure, or its ratio to the highest of some others.
type target struct {
	name    string // for --targets
	work    string
	of      figure
	against []figure
	bound   bound
	limit   float64
}

func five(workload string, metric measure.Metric) figure {
	return figure{workload, contender.Redfence5, metric}
}

func ratesOf(workload string, contenders ...string) (rates []figure) {
	for _, name := range contenders {
		rates = append(rates, figure{workload, name, measure.Rate})
	}
	return rates
}

func own(workload string, metric measure.Metric) []figure { return []figure{five(workload, metric)} }

var busy = five("distinct-256", measure.Rate)

var targets = []target{
	{"busy-redsync", "N = 5, 256 goroutines, against redsync on five", busy, ratesOf("distinct-256", contender.Redsync), atLeast, 10},
	{"busy-autopipeline", "N = 5, 256 goroutines, against redsync on `AutoPipeline`", busy, ratesOf("distinct-256", contender.RedsyncAutoPipeline), atLeast, 2},
	{"busy-plain", "N = 5, 256 goroutines, against the plain lock on one node", busy, ratesOf("distinct-256", contender.Plain), atLeast, 1},
	{
		"busy-single", "N = 1, 256 goroutines, against the faster of rueidislock and redislock", figure{"distinct-256", contender.Redfence1, measure.Rate},
		ratesOf("distinct-256", contender.Rueidislock, contender.Redislock), atLeast, 2,
	},
	{"lone", "N = 5, one goroutine, against redsync on five", five("distinct-1", measure.Rate), ratesOf("distinct-1", contender.Redsync), atLeast, 1.2},
	{"frozen-p99", "Two of five frozen: p99 against healthy", five("frozen-2", measure.P99), own("distinct-64", measure.P99), atMost, 1.5},
	{"crowd", "2,560 goroutines against 256", five("distinct-2560", measure.Rate), own("distinct-256", measure.Rate), atLeast, 1},
	{"frozen-p50", "Two of five frozen: median cycle against healthy", five("frozen-2", measure.P50), own("distinct-64", measure.P50), atMost, 1.5},
	{"dead-p50", "Two of five dead: median cycle against healthy", five("dead-2", measure.P50), own("distinct-64", measure.P50), atMost, 1.5},
	{"frozen-memory", "Two of five frozen: memory growth in the second half", five("outage-frozen", measure.MemoryGrowth), nil, under, 1 << 20},
	{"dead-memory", "Two of five dead: memory growth in the second half", five("outage-dead", measure.MemoryGrowth), nil, under, 1 << 20},
	{"hot-share", "One name: least share against the best", five("hot", measure.LeastShare), nil, atLeast, 0.9},
	{"hot-handoff", "One name: hand-off against an uncontended cycle", five("hot", measure.Handoff), own("distinct-1", measure.P50), atMost, 3},
	{"hot-frozen-share", "One name, one master frozen: least share against the best", five("hot-frozen", measure.LeastShare), nil, atLeast, 0.9},
	{"hot-frozen-handoff", "One name, one master frozen: hand-off against an uncontended cycle", five("hot-frozen", measure.Handoff), own("distinct-1", measure.P50), atMost, 3},
	{"held-goroutines", "100,000 held locks: goroutines", five("held-100k", measure.Goroutines), nil, under, 100},
	{"held-memory", "100,000 held locks: memory a lock", five("held-100k", measure.MemoryPerLock), nil, under, 1 << 10},
	{"held-lost", "100,000 held locks: lost", five("held-100k", measure.Lost), nil, atMost, 0},
	{"multi-far", "MultiLock of 100 against one name, 10 ms away: median cycle", five("far-100", measure.P50), own("far-1", measure.P50), atMost, 1.5},
	{
		"multi-redislock", "N = 1, 100 names together, against redislock", figure{"multi-100", contender.Redfence1, measure.Rate},
		ratesOf("multi-100", contender.Redislock), atLeast, 0.6,
	},
	{"acquire-p50", "300 acquires a second, 20 ms away: p50 against a round trip", five("arrivals", measure.AcquireP50), own("arrivals", measure.RoundTrip), atMost, 1.15},
	{"acquire-p95", "300 acquires a second, 20 ms away: p95 against a round trip", five("arrivals", measure.AcquireP95), own("arrivals", measure.RoundTrip), atMost, 1.3},
	{"handoff-across", "Hand-off between clients against a round trip", five("handoff-across", measure.Handoff), own("handoff-across", measure.RoundTrip), atMost, 2.15},
	{"handoff-inside", "Hand-off inside one client against a round trip", five("handoff-inside", measure.Handoff), own("handoff-inside", measure.RoundTrip), atMost, 1.25},
	{
		"delay", "N = 5, 16 goroutines, 5 ms away, against the fastest single-node lock", five("delay-5", measure.Rate),
		ratesOf("delay-5", contender.Plain, contender.PlainAutoPipeline, contender.Redislock, contender.Rueidislock), atLeast, 0.9,
	},
}

// TargetNames lists the targets, in the order of the report.
func TargetNames() (names []string) {
	for _, t := range targets {
		names = append(names, t.name)
	}
	return names
}

// NeededBy returns a test of whether one of the named targets needs a pair measured.
func NeededBy(names []string) func(workload, contender string) bool {
	return func(workload, contender string) bool {
		needs := func(f figure) bool { return f.workload == workload && f.contender == contender }
		return slices.ContainsFunc(targets, func(t target) bool {
			return slices.Contains(names, t.name) && (needs(t.of) || slices.ContainsFunc(t.against, needs))
		})
	}
}
