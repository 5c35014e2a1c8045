package report

import (
	"math"
	"slices"
	"time"
)

// maxSteps is the most events for which a timeline is stretched.
const maxSteps = 60

// scale places times on the page. A scripted run is a few steps, some seconds
// and some microseconds apart, and their order is the point. So it gets an axis
// that keeps the order and widens short gaps. A busy run gets a linear one.
type scale struct {
	times []time.Duration
	xs    []float64
}

func newScale(r Run) scale {
	times := []time.Duration{r.From, max(r.Until, r.From+1)}
	if steps := r.steps(); len(steps) > 1 && len(steps) <= maxSteps {
		times = steps
	}
	xs := make([]float64, len(times))
	for i := 1; i < len(times); i++ {
		xs[i] = xs[i-1] + 0.5 + 4*math.Sqrt((times[i]-times[i-1]).Seconds())
	}
	for i, total := 0, xs[len(xs)-1]; i < len(xs); i++ {
		xs[i] = plotLeft + xs[i]/total*(plotRight-plotLeft)
	}
	return scale{times: times, xs: xs}
}

func (r Run) steps() []time.Duration {
	times := []time.Duration{r.Until}
	for _, lease := range r.History.Leases {
		times = append(times, lease.From, lease.Until)
	}
	for _, access := range r.History.Accesses {
		times = append(times, access.Return)
	}
	for _, refusal := range r.History.Refusals {
		times = append(times, refusal.At)
	}
	for _, fault := range r.History.Faults {
		times = append(times, fault.From, fault.Until)
	}
	slices.Sort(times)
	return slices.DeleteFunc(slices.Compact(times), func(t time.Duration) bool { return t < r.From || t > r.Until })
}

// Stretched reports whether the time axis of the run is not linear.
func (r Run) Stretched() bool { return newScale(r).stretched() }

func (s scale) stretched() bool { return len(s.times) > 2 }

func (s scale) x(at time.Duration) float64 {
	i, _ := slices.BinarySearch(s.times, at)
	switch i {
	case 0:
		return plotLeft
	case len(s.times):
		return plotRight
	default:
		share := float64(at-s.times[i-1]) / float64(s.times[i]-s.times[i-1])
		return tenths(s.xs[i-1] + share*(s.xs[i]-s.xs[i-1]))
	}
}

// ticks are the times worth naming on the axis.
func (s scale) ticks() (ticks []time.Duration) {
	if s.stretched() {
		ticks = append(ticks, s.times[0])
		for _, at := range s.times[1:] {
			if last := ticks[len(ticks)-1]; at-last >= 10*time.Millisecond && s.x(at)-s.x(last) > 60 {
				ticks = append(ticks, at)
			}
		}
		return ticks
	}
	step := (s.times[1]-s.times[0]).Truncate(8*time.Second)/8 + time.Second
	for at := (s.times[0] + step - 1).Truncate(step); at <= s.times[1]; at += step {
		ticks = append(ticks, at)
	}
	return ticks
}
