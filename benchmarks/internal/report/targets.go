package report

import (
	"fmt"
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
	atLeast bound = "≥"
	atMost  bound = "≤"
	under   bound = "<"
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

func busiest(workload string) figure {
	return figure{workload, contender.Redfence1, measure.BusiestCPU}
}

var busy = five("distinct-256", measure.Rate)

var targets = []target{
	{"busy-redsync", "256 goroutines, against redsync", busy, ratesOf("distinct-256", contender.Redsync), atLeast, 14},
	{"busy-autopipeline", "256 goroutines, against batched redsync", busy, ratesOf("distinct-256", contender.RedsyncAutoPipeline), atLeast, 2},
	{"busy-plain", "256 goroutines, against the plain lock", busy, ratesOf("distinct-256", contender.Plain), atLeast, 1},
	{
		"busy-single", "One master, against rueidislock or redislock", figure{"distinct-256", contender.Redfence1, measure.Rate},
		ratesOf("distinct-256", contender.Rueidislock, contender.Redislock), atLeast, 2,
	},
	{"lone", "One goroutine, against redsync", five("distinct-1", measure.Rate), ratesOf("distinct-1", contender.Redsync), atLeast, 1.15},
	{
		"lone-instructions", "A master's instructions for a lone cycle, against the plain lock", figure{"instructions", contender.Redfence1, measure.Instructions},
		[]figure{{"instructions", contender.Plain, measure.Instructions}}, atMost, 4,
	},
	{
		"lone-waiter", "A lone cycle's instructions while another name has a waiter, against the plain lock", figure{"instructions-waiter", contender.Redfence1, measure.Instructions},
		[]figure{{"instructions", contender.Plain, measure.Instructions}}, atMost, 4,
	},
	{"fleet", "A fleet of 64 one-goroutine clients, against redsync", five("fleet-64", measure.Rate), ratesOf("fleet-64", contender.Redsync), atLeast, 1},
	{"overload-goodput", "Successes at twice the load that fits, against the most that fits", five("overload", measure.Rate), own("overload", measure.MostThatFits), atLeast, 0.8},
	{"overload-lost", "Held locks lost in that overload", five("overload", measure.Lost), nil, atMost, 0},
	{"frozen-p99", "Two frozen: p99 against healthy", five("frozen-2", measure.P99), own("distinct-64", measure.P99), atMost, 1.5},
	{"crowd", "2,560 goroutines against 256", five("distinct-2560", measure.Rate), own("distinct-256", measure.Rate), atLeast, 1},
	{"frozen-p50", "Two frozen: p50 against healthy", five("frozen-2", measure.P50), own("distinct-64", measure.P50), atMost, 1.5},
	{"dead-p50", "Two dead: p50 against healthy", five("dead-2", measure.P50), own("distinct-64", measure.P50), atMost, 1.5},
	{"frozen-memory", "Two frozen: memory growth", five("outage-frozen", measure.MemoryGrowth), nil, under, 1 << 20},
	{"dead-memory", "Two dead: memory growth", five("outage-dead", measure.MemoryGrowth), nil, under, 1 << 20},
	{"hot-share", "Hot name: least share", five("hot", measure.LeastShare), nil, atLeast, 0.9},
	{"hot-handoff", "Hot name: hand-off against a cycle", five("hot", measure.Handoff), own("distinct-1", measure.P50), atMost, 3},
	{"hot-frozen-share", "Hot name, one frozen: least share", five("hot-frozen", measure.LeastShare), nil, atLeast, 0.9},
	{"hot-frozen-handoff", "Hot name, one frozen: hand-off against a cycle", five("hot-frozen", measure.Handoff), own("distinct-1", measure.P50), atMost, 3},
	{"held-goroutines", "100,000 held: goroutines", five("held-100k", measure.Goroutines), nil, under, 100},
	{"held-memory", "100,000 held: memory each", five("held-100k", measure.MemoryPerLock), nil, under, 1 << 10},
	{"held-lost", "100,000 held: lost", five("held-100k", measure.Lost), nil, atMost, 0},
	{"multi-far", "100 names against one, 10 ms away", five("far-100", measure.P50), own("far-1", measure.P50), atMost, 1.5},
	{"acquire-p50", "Acquire p50, against a round trip", five("arrivals", measure.AcquireP50), own("arrivals", measure.RoundTrip), atMost, 1.15},
	{"acquire-p95", "Acquire p95, against a round trip", five("arrivals", measure.AcquireP95), own("arrivals", measure.RoundTrip), atMost, 1.3},
	{"handoff-across", "Hand-off between clients, against a round trip", five("handoff-across", measure.Handoff), own("handoff-across", measure.RoundTrip), atMost, 1.25},
	{"handoff-inside", "Hand-off inside a client, against a round trip", five("handoff-inside", measure.Handoff), own("handoff-inside", measure.RoundTrip), atMost, 1.25},
	{
		"delay", "5 ms away, against the fastest single-node lock", five("delay-5", measure.Rate),
		ratesOf("delay-5", contender.Plain, contender.PlainAutoPipeline, contender.Redislock, contender.Rueidislock), atLeast, 0.9,
	},
	{"limit-busy", "12 clients, 4 slots: busy", five("limit-busy", measure.Busy), nil, atLeast, 0.9},
	{"limit-share", "12 clients, 4 slots: least share", five("limit-busy", measure.LeastShare), nil, atLeast, 0.9},
	{"limit-cost", "1,024 slots against 2: p50", five("limit-1024", measure.P50), own("limit-2", measure.P50), atMost, 1.1},
	{"limit-far", "300 workers, 100 slots, 10 ms away: busy", five("limit-far", measure.Busy), nil, atLeast, 0.85},
	{"limit-refusal", "A refusal at 1,024 slots against a plain lock's: Redis CPU", five("refusal-1024", measure.RedisCPU), own("refusal-1", measure.RedisCPU), atMost, 5},
	{"readers", "1,000 readers against 1,000 names", five("readers-1000", measure.Rate), own("distinct-1000", measure.Rate), atLeast, 0.67},
	{"election-stop", "Leader stops: failover against etcd", five("election-stop", measure.Handoff), []figure{{"election-stop", contender.Etcd, measure.Handoff}}, atMost, 1},
	{"election-crash", "Leader crashes: failover against etcd", five("election-crash", measure.Failover), []figure{{"election-crash", contender.Etcd, measure.Failover}}, atMost, 1.1},
	{"resize-pause", "Resize, 10,000 held: pause", five("resize-10k", measure.GrantPause), nil, under, 5},
	{"cache-repair", "Repair beside a million cache keys, against none", five("cache-1m", measure.RepairTime), own("cache-0", measure.RepairTime), atMost, 1.2},
	{"cache-resize", "Resize beside a million cache keys, against none", five("cache-1m", measure.ResizeTime), own("cache-0", measure.ResizeTime), atMost, 1.2},
	{"cache-list", "List beside a million cache keys, against none", five("cache-1m", measure.ListTime), own("cache-0", measure.ListTime), atMost, 1.2},
	{"cluster-2", "Cluster of 2 against 1: busiest CPU", busiest("cluster-2"), []figure{busiest("cluster-1")}, under, 0.8},
	{"cluster-4", "Cluster of 4 against 1: busiest CPU", busiest("cluster-4"), []figure{busiest("cluster-1")}, under, 0.4},
}

// TargetNames lists the targets, in the order of the report.
func TargetNames() (names []string) {
	for _, t := range targets {
		names = append(names, t.name)
	}
	return names
}

// DescribeTargets returns a line for each target, with its name and its work.
func DescribeTargets() (lines []string) {
	for _, t := range targets {
		lines = append(lines, fmt.Sprintf("%-18s %s", t.name, t.work))
	}
	return lines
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
