package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
)

// losses finds locks that were lost although their holder ran and could reach a majority.
func (v *Verdict) losses(h history.History) {
	for _, loss := range h.Losses {
		if !hasCause(h, loss) {
			v.find(Finding{
				Kind: NeedlessLoss, Worker: loss.Worker, From: loss.At, Until: loss.At,
				Detail: fmt.Sprintf("%s lost %q, and no fault explains it: %s", loss.Worker, loss.Name, loss.Reason),
			})
		}
	}
}

// outage is a time in which a master was of no use to one worker.
type outage struct {
	master      string
	from, until time.Duration
}

// hasCause looks one lease back from a loss, since the last renewal was no earlier.
func hasCause(h history.History, loss history.Loss) bool {
	var outages []outage
	for _, f := range h.Faults {
		masters, until := disabled(h, f, loss.Worker)
		if f.From > loss.At || until < loss.At-loss.TTL {
			continue
		}
		// One jump is enough: a lock that was contended may be on a bare majority.
		if f.Kind == history.ClockForward || (f.Kind == history.WorkerPaused && f.Target == loss.Worker) {
			return true
		}
		for _, master := range masters {
			outages = append(outages, outage{master, f.From, until})
		}
	}
	return 2*mostAtOnce(outages) >= len(h.Masters)
}

// disabled returns the masters that a fault takes from a worker, and until when.
func disabled(h history.History, f history.Fault, worker string) (masters []string, until time.Duration) {
	switch {
	case f.Target == worker:
		return f.Masters, f.Until
	case f.Kind.StopsVoting():
		return []string{f.Target}, wholeAfter(h, f.Until)
	default:
		return nil, f.Until
	}
}

// wholeAfter is the first time, from at on, that the group was seen to be whole.
func wholeAfter(h history.History, at time.Duration) time.Duration {
	if next, _ := slices.BinarySearch(h.Whole, at); next < len(h.Whole) {
		return h.Whole[next]
	}
	return h.End
}

func mostAtOnce(outages []outage) (most int) {
	for _, latest := range outages {
		out := map[string]bool{}
		for _, o := range outages {
			if o.from <= latest.from && latest.from <= o.until {
				out[o.master] = true
			}
		}
		most = max(most, len(out))
	}
	return most
}

// blocked finds names that were due to be granted and were not. Each list of leases is in order of grant.
func (v *Verdict) blocked(h history.History, leasesOf map[string][]history.Lease) {
	for _, demand := range h.Demands {
		for _, name := range demand.Names {
			leases := leasesOf[name]
			next := grantedBefore(leases, demand.From)
			granted := next < len(leases) && leases[next].From <= demand.Until
			if !granted && demand.Until <= h.End {
				v.find(Finding{
					Kind: Blocked, From: demand.From, Until: demand.Until,
					Detail: fmt.Sprintf("no one got %q in %s", name, seconds(demand.Until-demand.From)),
				})
			}
		}
	}
}
