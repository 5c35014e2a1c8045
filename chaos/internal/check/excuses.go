package check

import (
	"slices"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/internal/verify/promise"
)

// The functions here find out what was the case for one breach, and package promise says what follows.
// A history records faults, but not what a server or a client knew. So it can establish only a clock
// jump and a lost record, and every other breach counts. No token out of order is excused.

// overlapExcused reports whether two leases may both have been valid when the second was granted.
func overlapExcused(first, second history.Lease, faults []history.Fault) bool {
	_, excused := promise.Circumstances{
		promise.MasterClockJumped: clockJumped(faults, min(first.Asked, second.Asked), second.From),
	}.Excuse(promise.OneHolder)
	return excused
}

// repeatExcused reports whether a job may have run again for a slot that was recorded.
func repeatExcused(first, again history.JobCall, h history.History) bool {
	from := min(first.Asked, again.Asked)
	_, excused := promise.Circumstances{
		// Ensure rests on the lease. Once records its slot before it starts, so no clock can make it repeat.
		promise.MasterClockJumped: again.Kind == history.Ensure && clockJumped(h.Faults, from, again.At),
		promise.RecordUntraced:    recordMayBeLost(h, from, again.At),
	}.Excuse(promise.JobsRunOnce)
	return excused
}

// clockJumped reports whether a jump could have expired a lease's keys within a span.
func clockJumped(faults []history.Fault, from, until time.Duration) bool {
	return slices.ContainsFunc(faults, func(f history.Fault) bool {
		return f.Kind == history.ClockForward && f.Until >= from && f.From <= until
	})
}

// recordMayBeLost reports whether most masters needed a repair at once within a span, and one of them
// had lost writes. The group then recovers with what is in reach, which may lack a job's record.
// A restart from the append-only file loses none.
func recordMayBeLost(h history.History, from, until time.Duration) bool {
	var outages []outage
	lostWrites := false
	for _, f := range h.Faults {
		if repaired := wholeAfter(h, f.Until); f.Kind.EndsMembership() && f.From <= until && repaired >= from {
			outages = append(outages, outage{f.Target, f.From, repaired})
			lostWrites = lostWrites || f.Kind != history.RestartAOF
		}
	}
	return lostWrites && 2*mostAtOnce(outages) > len(h.Masters)
}
