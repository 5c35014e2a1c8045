// Package report turns a run into verdicts, Markdown tables and charts.
package report

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/redfence/redfence/benchmarks/internal/measure"
)

// absent stands for a figure that was not measured.
const absent = "–"

// median reports false if there are no values.
func median(byRound map[int]float64) (float64, bool) {
	values := slices.Sorted(maps.Values(byRound))
	if len(values) == 0 {
		return 0, false
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2, true
}

func total(byRound map[int]float64) (sum float64, ok bool) {
	for _, value := range byRound {
		sum += value
	}
	return sum, len(byRound) > 0
}

// threeDigits keeps no more digits than a benchmark can repeat.
func threeDigits(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64) // it was just a number
	return humanize.Commaf(rounded)
}

func count(v float64) string   { return humanize.Comma(int64(math.Round(v))) }
func percent(v float64) string { return threeDigits(100*v) + "%" }
func times(v float64) string   { return threeDigits(v) + "×" }

func seconds(v float64) string {
	switch {
	case v >= 1:
		return threeDigits(v) + " s"
	case v >= 1e-3:
		return threeDigits(v*1e3) + " ms"
	default:
		return threeDigits(v*1e6) + " µs"
	}
}

func size(v float64) string {
	switch {
	case math.Abs(v) >= 1<<20:
		return threeDigits(v/(1<<20)) + " MiB"
	case math.Abs(v) >= 1<<10:
		return threeDigits(v/(1<<10)) + " KiB"
	default:
		return count(v) + " B"
	}
}

// column is how a metric is shown.
type column struct {
	metric  measure.Metric
	heading string
	format  func(float64) string
	combine func(byRound map[int]float64) (float64, bool)
}

var columns = []column{
	{measure.Rate, "Cycles/s", threeDigits, median},
	{measure.MostThatFits, "Most that fits", threeDigits, median},
	{measure.Offered, "Offered", threeDigits, median},
	{measure.TurnedAway, "Turned away", percent, median},
	{measure.Instructions, "Master's instructions", threeDigits, median},
	{measure.P50, "p50", seconds, median},
	{measure.P99, "p99", seconds, median},
	{measure.AcquireP50, "Acquire p50", seconds, median},
	{measure.AcquireP95, "Acquire p95", seconds, median},
	{measure.RoundTrip, "Round trip", seconds, median},
	{measure.Allocations, "Allocations", count, median},
	{measure.RedisCPU, "Redis CPU", seconds, median},
	{measure.BusiestCPU, "Busiest node's CPU", seconds, median},
	{measure.OneTrip, "One round trip", percent, median},
	{measure.Handoff, "Hand-off", seconds, median},
	{measure.LeastShare, "Least share", percent, median},
	{measure.Retaken, "Retaken", percent, median},
	{measure.LongestWait, "Longest wait", seconds, median},
	{measure.Busy, "Slots busy", percent, median},
	{measure.Failover, "Failover", seconds, median},
	{measure.GrantPause, "Pause in grants", seconds, median},
	{measure.ListTime, "List", seconds, median},
	{measure.RepairTime, "Repair", seconds, median},
	{measure.ResizeTime, "Resize", seconds, median},
	{measure.Memory, "Memory", size, median},
	{measure.MemoryGrowth, "Growth in the second half", size, median},
	{measure.AcquireAll, "Time to acquire", seconds, median},
	{measure.Goroutines, "Goroutines", count, median},
	{measure.MemoryPerLock, "Memory a lock", size, median},
	{measure.Lost, "Lost", count, total},
	{measure.Failures, "Failures", count, total},
	{measure.Unfinished, "Unfinished", count, total},
}

func columnOf(metric measure.Metric) column {
	return columns[slices.IndexFunc(columns, func(c column) bool { return c.metric == metric })]
}
