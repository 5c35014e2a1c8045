// Package measure runs workloads on contenders, in interleaved rounds.
package measure

import (
	"math"
	"slices"
	"time"
)

// Metric names a figure, and its unit.
type Metric string

// The figures of workloads that repeat a cycle: one acquire and its release.
const (
	Rate        Metric = "cycles_per_second"
	P50         Metric = "p50_seconds"
	P99         Metric = "p99_seconds"
	Allocations Metric = "allocations_per_cycle"
	RedisCPU    Metric = "redis_cpu_seconds_per_cycle"   // of all masters together
	BusiestCPU  Metric = "busiest_cpu_seconds_per_cycle" // of one node of a Cluster
	RedisCalls  Metric = "redis_commands_per_cycle"      // of all masters, those inside scripts too
	OneTrip     Metric = "one_round_trip_share"
	Failures    Metric = "failures"
	Unfinished  Metric = "unfinished" // cycles that were given up on
)

// Instructions is what one master executes for a cycle, outside the kernel.
const Instructions Metric = "instructions_per_cycle"

// The figures of an overload, in which Rate counts the successes.
const (
	MostThatFits Metric = "most_cycles_per_second"
	Offered      Metric = "offered_per_second"
	TurnedAway   Metric = "turned_away_share" // of the acquires, which is no failure there
)

// The figures of masters that are far away.
const (
	RoundTrip  Metric = "round_trip_seconds" // through the proxy of the same trial
	AcquireP50 Metric = "acquire_p50_seconds"
	AcquireP95 Metric = "acquire_p95_seconds"
)

// The figures of one contended name.
const (
	Handoff     Metric = "handoff_p50_seconds"
	LeastShare  Metric = "least_share_of_best"
	Retaken     Metric = "retaken_share"
	LongestWait Metric = "longest_wait_seconds"
	Busy        Metric = "busy_share" // of the time, over all slots
)

// The figures of a change that holds grants up.
const (
	Failover   Metric = "failover_p50_seconds"
	GrantPause Metric = "grant_pause_seconds"
)

// The figures of an operator's calls.
const (
	ListTime   Metric = "list_p50_seconds"
	RepairTime Metric = "repair_seconds" // without the fixed wait of a master that rejoins
	ResizeTime Metric = "resize_seconds"
)

// The figures of memory, and of locks that stay held.
const (
	Memory        Metric = "memory_bytes"
	MemoryGrowth  Metric = "memory_growth_bytes"
	MemoryPerLock Metric = "memory_bytes_per_lock"
	Goroutines    Metric = "goroutines"
	AcquireAll    Metric = "acquire_all_seconds"
	Lost          Metric = "lost"
)

// Figures holds what was measured. A metric that was not is absent.
type Figures map[Metric]float64

// Result is one contender on one workload in one round.
type Result struct {
	Workload     string  `json:"workload"`
	Contender    string  `json:"contender"`
	Round        int     `json:"round"`
	Figures      Figures `json:"figures,omitempty"`
	FirstFailure string  `json:"first_failure,omitempty"` // of a single cycle
	Error        string  `json:"error,omitempty"`         // why there are no figures
}

// Run is all that one run measured, and on what.
type Run struct {
	Started  time.Time         `json:"started"`
	Machine  Machine           `json:"machine"`
	Servers  map[string]string `json:"servers"` // their versions
	Nodes    map[string]int    `json:"nodes"`   // how many servers each contender uses
	Rounds   int               `json:"rounds"`
	Duration time.Duration     `json:"duration_ns"`
	Lease    time.Duration     `json:"held_lease_ns,omitempty"`
	Skipped  []string          `json:"skipped,omitempty"`
	Results  []Result          `json:"results"`
}

// ByRound returns a metric for each round that measured it.
func (r *Run) ByRound(workload, contender string, metric Metric) map[int]float64 {
	values := map[int]float64{}
	for _, result := range r.Results {
		if value, ok := result.Figures[metric]; ok && result.Workload == workload && result.Contender == contender {
			values[result.Round] = value
		}
	}
	return values
}

// Contenders lists those that have figures for a workload.
func (r *Run) Contenders(workload string) (names []string) {
	for _, result := range r.Results {
		if result.Workload == workload && result.Error == "" && !slices.Contains(names, result.Contender) {
			names = append(names, result.Contender)
		}
	}
	return names
}

// quantile is the nearest-rank quantile, in seconds, of a sorted list that is not empty.
func quantile(sorted []time.Duration, q float64) float64 {
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1].Seconds()
}
