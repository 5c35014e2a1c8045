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

var throughputTargets = []target{
	{"N = 5, 256 goroutines, against redsync on five", busy, ratesOf("distinct-256", contender.Redsync), atLeast, 10},
	{"N = 5, 256 goroutines, against redsync on `AutoPipeline`", busy, ratesOf("distinct-256", contender.RedsyncAutoPipeline), atLeast, 2},
	{"N = 5, 256 goroutines, against the plain lock on one node", busy, ratesOf("distinct-256", contender.Plain), atLeast, 1},
	{
		"N = 1, 256 goroutines, against the faster of rueidislock and redislock", figure{"distinct-256", contender.Redfence1, measure.Rate},
		ratesOf("distinct-256", contender.Rueidislock, contender.Redislock), atLeast, 2,
	},
	{"N = 5, one goroutine, against redsync on five", five("distinct-1", measure.Rate), ratesOf("distinct-1", contender.Redsync), atLeast, 1},
	{"Two of five frozen: p99 against healthy", five("frozen-2", measure.P99), own("distinct-64", measure.P99), atMost, 1.5},
	{"2,560 goroutines against 256", five("distinct-2560", measure.Rate), own("distinct-256", measure.Rate), atLeast, 1},
}

var targets = slices.Concat(throughputTargets, []target{
	{"Two of five frozen: median cycle against healthy", five("frozen-2", measure.P50), own("distinct-64", measure.P50), atMost, 1.5},
	{"Two of five dead: median cycle against healthy", five("dead-2", measure.P50), own("distinct-64", measure.P50), atMost, 1.5},
	{"Two of five frozen: memory growth in the second half", five("outage-frozen", measure.MemoryGrowth), nil, under, 1 << 20},
	{"Two of five dead: memory growth in the second half", five("outage-dead", measure.MemoryGrowth), nil, under, 1 << 20},
	{"One name: least share against the best", five("hot", measure.LeastShare), nil, atLeast, 0.9},
	{"One name: hand-off against an uncontended cycle", five("hot", measure.Handoff), own("distinct-1", measure.P50), atMost, 3},
	{"One name, one master frozen: least share against the best", five("hot-frozen", measure.LeastShare), nil, atLeast, 0.9},
	{"One name, one master frozen: hand-off against an uncontended cycle", five("hot-frozen", measure.Handoff), own("distinct-1", measure.P50), atMost, 3},
	{"100,000 held locks: goroutines", five("held-100k", measure.Goroutines), nil, under, 100},
	{"100,000 held locks: memory a lock", five("held-100k", measure.MemoryPerLock), nil, under, 1 << 10},
	{"100,000 held locks: lost", five("held-100k", measure.Lost), nil, atMost, 0},
	{"MultiLock of 100 against one name, 10 ms away: median cycle", five("far-100", measure.P50), own("far-1", measure.P50), atMost, 1.5},
})

// InThroughputTargets reports whether a throughput target needs this pair measured.
func InThroughputTargets(workload, contender string) bool {
	needs := func(f figure) bool { return f.workload == workload && f.contender == contender }
	return slices.ContainsFunc(throughputTargets, func(t target) bool { return needs(t.of) || slices.ContainsFunc(t.against, needs) })
}
