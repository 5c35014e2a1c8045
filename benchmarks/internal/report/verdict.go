package report

import (
	"maps"
	"slices"

	"github.com/redfence/redfence/benchmarks/internal/measure"
)

// Verdict is how a run did on one target.
type Verdict struct {
	Name    string  `json:"name"`
	Work    string  `json:"work"`
	Target  string  `json:"target"`
	Median  float64 `json:"median"`
	Lowest  float64 `json:"lowest"`
	Highest float64 `json:"highest"`
	// Compared gives the medians of the two sides of a ratio.
	Compared string `json:"compared,omitempty"`
	// Faults counts redfence's failed cycles and trials, and its lost locks. Speed does not make up for any.
	Faults int  `json:"faults"`
	Met    bool `json:"met"`

	format func(float64) string
}

// Verdicts judges the targets that the run has figures for, and counts the others.
func Verdicts(run *measure.Run) (verdicts []Verdict, unmeasured int) {
	for _, t := range targets {
		if verdict, ok := t.judge(run); ok {
			verdicts = append(verdicts, verdict)
		}
	}
	return verdicts, len(targets) - len(verdicts)
}

func (t target) judge(run *measure.Run) (Verdict, bool) {
	values, format := t.of.in(run), columnOf(t.of.metric).format
	var compared string
	if t.against != nil {
		rival := t.strongestRival(run)
		ours, _ := median(values)
		theirs, _ := median(rival)
		compared, values, format = format(ours)+" : "+format(theirs), ratios(values, rival), times
	}
	middle, ok := median(values)
	if !ok {
		return Verdict{}, false
	}
	all := slices.Collect(maps.Values(values))
	v := Verdict{
		Name: t.name, Work: t.work, Target: string(t.bound) + " " + format(t.limit), format: format, Compared: compared,
		Median: middle, Lowest: slices.Min(all), Highest: slices.Max(all), Faults: t.of.faults(run),
	}
	v.Met = v.Faults == 0 && t.allows(middle)
	return v, true
}

func (t target) strongestRival(run *measure.Run) (rival map[int]float64) {
	highest := 0.0
	for _, f := range t.against {
		values := f.in(run)
		middle, ok := median(values)
		if !ok {
			return nil // the best of some is not the best of all
		}
		if middle > highest {
			rival, highest = values, middle
		}
	}
	return rival
}

// ratios compares within each round, so that a slow spell of the machine cancels out.
func ratios(ours, rival map[int]float64) map[int]float64 {
	ratios := map[int]float64{}
	for round, value := range ours {
		if rival[round] > 0 {
			ratios[round] = value / rival[round]
		}
	}
	return ratios
}

func (t target) allows(value float64) bool {
	switch t.bound {
	case atLeast:
		return value >= t.limit
	case atMost:
		return value <= t.limit
	default:
		return value < t.limit
	}
}

func (f figure) in(run *measure.Run) map[int]float64 {
	return run.ByRound(f.workload, f.contender, f.metric)
}

func (f figure) faults(run *measure.Run) (faults int) {
	for _, r := range run.Results {
		if r.Workload != f.workload || r.Contender != f.contender {
			continue
		}
		faults += int(r.Figures[measure.Failures] + r.Figures[measure.Unfinished] + r.Figures[measure.Lost])
		if r.Error != "" {
			faults++
		}
	}
	return faults
}
