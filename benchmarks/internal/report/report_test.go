package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/benchmarks/internal/measure"
)

// rounds returns one result for each value, in rounds 1, 2 and so on.
func rounds(workload, name string, metric measure.Metric, values ...float64) (results []measure.Result) {
	for i, value := range values {
		results = append(results, measure.Result{Workload: workload, Contender: name, Round: i + 1, Figures: measure.Figures{metric: value}})
	}
	return results
}

func rates(name string, values ...float64) []measure.Result {
	return rounds("distinct-256", name, measure.Rate, values...)
}

func runOf(results ...[]measure.Result) *measure.Run {
	return &measure.Run{Results: slices.Concat(results...), Nodes: map[string]int{contender.Redfence5: 5, contender.Plain: 1}}
}

func onlyVerdict(t *testing.T, run *measure.Run) Verdict {
	t.Helper()
	verdicts, unmeasured := Verdicts(run)
	require.Len(t, verdicts, 1)
	require.Equal(t, len(targets)-1, unmeasured)
	return verdicts[0]
}

func TestRatiosAreTakenWithinARound(t *testing.T) {
	// The ratio of the medians would be 20/15, and meet the target.
	v := onlyVerdict(t, runOf(rates(contender.Redfence5, 10, 20, 90), rates(contender.Plain, 15, 25, 10)))
	assert.Equal(t, []float64{10.0 / 15, 0.8, 9}, []float64{v.Lowest, v.Median, v.Highest})
	assert.False(t, v.Met)
	assert.Equal(t, "20 : 15", v.Compared)
}

func TestTheFasterRivalCountsAndBothMustBeMeasured(t *testing.T) {
	ours, slower := rates(contender.Redfence1, 100), rates(contender.Redislock, 10)
	assert.InDelta(t, 1.25, onlyVerdict(t, runOf(ours, slower, rates(contender.Rueidislock, 80))).Median, 1e-9)
	verdicts, _ := Verdicts(runOf(ours, slower))
	assert.Empty(t, verdicts)
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		workload    string
		metric      measure.Metric
		met, missed float64
	}{
		{"hot", measure.LeastShare, 0.9, 0.89},
		{"limit-busy", measure.Busy, 0.9, 0.89},
		{"resize-10k", measure.GrantPause, 4.99, 5},
		{"held-100k", measure.Goroutines, 99, 100},
		{"held-100k", measure.MemoryPerLock, 1023, 1024},
		{"held-100k", measure.Lost, 0, 1},
	} {
		assert.True(t, onlyVerdict(t, runOf(rounds(c.workload, contender.Redfence5, c.metric, c.met))).Met, c)
		assert.False(t, onlyVerdict(t, runOf(rounds(c.workload, contender.Redfence5, c.metric, c.missed))).Met, c)
	}
}

func TestOneFailedCycleMissesATarget(t *testing.T) {
	for _, metric := range []measure.Metric{measure.Failures, measure.Unfinished, measure.Lost} {
		run := runOf(rates(contender.Redfence5, 50, 50, 50), rates(contender.Plain, 10, 10, 10))
		require.True(t, onlyVerdict(t, run).Met)
		run.Results[2].Figures[metric] = 1
		assert.Contains(t, Markdown(run), "**missed**: 1 failed")
	}
}

func TestTargetsAndChartsNameRealWorkloads(t *testing.T) {
	var names []string
	for _, w := range measure.Workloads() {
		names = append(names, w.Name)
	}
	for _, target := range targets {
		for _, f := range append([]figure{target.of}, target.against...) {
			assert.Contains(t, names, f.workload)
		}
	}
	for _, c := range charts {
		assert.Contains(t, names, c.workload)
	}
}

func TestEveryTargetIsJudgedFromWhatItAsksFor(t *testing.T) {
	for _, chosen := range targets {
		needed := NeededBy([]string{chosen.name})
		run := runOf()
		for _, other := range targets {
			for _, f := range append([]figure{other.of}, other.against...) {
				if needed(f.workload, f.contender) {
					run.Results = append(run.Results, rounds(f.workload, f.contender, f.metric, 1)...)
				}
			}
		}
		_, judged := chosen.judge(run)
		assert.True(t, judged, chosen.name)
	}
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(TargetNames()))), len(targets), "a name is used twice")
}

func TestTableHasMediansOfSpeedsAndTotalsOfFailures(t *testing.T) {
	run := runOf(rates(contender.Redfence5, 1, 12345, 99999), rates(contender.Plain, 20000, 30000))
	run.Results[0].Figures[measure.Failures], run.Results[1].Figures[measure.Failures] = 2, 3
	run.Results[0].FirstFailure = "no\nquorum"
	run.Results[3].Figures[measure.P50] = 0.001234
	assert.Contains(t, Markdown(run), `
| Lock       | Nodes | Cycles/s |     p50 | Failures |
| ---------- | ----: | -------: | ------: | -------: |
| plain      |     1 |   25,000 | 1.23 ms |        – |
| redfence-5 |     5 |   12,300 |       – |        5 |

First failure of redfence-5: `+"`` no quorum ``")
}

func TestChartsAreDrawnForWhatWasMeasured(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, Charts(runOf(rates(contender.Redfence5, 12345), rates(contender.Plain, 0)), dir))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 1)
	data, err := os.ReadFile(filepath.Join(dir, "bench-throughput.svg"))
	require.NoError(t, err)
	var svg struct {
		Texts []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal(data, &svg))
	assert.Subset(t, svg.Texts, []string{"redfence-5 (5 nodes)", "12,300", "plain (1 node)", "0"})
}
