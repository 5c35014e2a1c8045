// Package check judges a recorded history. It knows nothing of how the history
// was made, and takes time and memory in proportion to its length.
package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
)

// Kind is a way in which a history can be wrong.
type Kind string

// The kinds of finding.
const (
	TwoHolders      Kind = "two holders"
	TooManyHolders  Kind = "too many holders"
	SlotRepeated    Kind = "job repeated"
	SlotSkipped     Kind = "job skipped"
	TermWentBack    Kind = "term went back"
	TokenOrder      Kind = "token out of order"
	TokenReused     Kind = "token reused"
	LostUpdate      Kind = "lost update"
	NotLinearizable Kind = "not linearizable"
	WrongTotal      Kind = "wrong total"
	NoProgress      Kind = "no progress"
	NeedlessLoss    Kind = "lock lost without cause"
	Blocked         Kind = "name left blocked"
	// ClockOverlap is two holders after a master's clock jumped forward. No lease
	// can prevent that, so it is reported and is not a violation.
	ClockOverlap Kind = "two holders after a clock jump"
	// Overstay is a write that ended after the lock had gone to another worker. No
	// lock can prevent that either. What counts is whether it did harm.
	Overstay Kind = "two in the critical section"
)

// IsViolation reports whether a finding of this kind counts against a run.
func (k Kind) IsViolation() bool { return slices.Contains(Violations, k) }

// Violations lists the kinds that count against a run.
var Violations = []Kind{
	TwoHolders, TooManyHolders, TokenOrder, TokenReused, LostUpdate, NotLinearizable, WrongTotal,
	SlotRepeated, SlotSkipped, TermWentBack, NoProgress, NeedlessLoss, Blocked,
}

// Finding is one thing that went wrong.
type Finding struct {
	Kind   Kind          `json:"kind"`
	Detail string        `json:"detail"`
	Worker string        `json:"worker,omitempty"`
	Access int64         `json:"access,omitempty"` // the ID of a lost write
	From   time.Duration `json:"from_ns"`
	Until  time.Duration `json:"until_ns"`
}

// Counts sizes a history.
type Counts struct {
	Operations int `json:"operations"` // acquires, reads and writes
	Grants     int `json:"grants"`
	Updates    int `json:"updates"`  // acknowledged writes
	Rejected   int `json:"rejected"` // stale reads and writes
	Faults     int `json:"faults"`
	Violations int `json:"violations"`
}

// Verdict is what the checker makes of a history.
type Verdict struct {
	Counts    Counts
	Findings  []Finding // in order of time
	Undecided []string  // why the history proves nothing
}

// Count is the number of findings of one kind.
func (v Verdict) Count(kind Kind) (count int) {
	for _, finding := range v.Findings {
		if finding.Kind == kind {
			count++
		}
	}
	return count
}

// Judge runs every check. A history with fewer than minUpdates is undecided.
func Judge(h history.History, minUpdates int) Verdict {
	v := Verdict{Counts: count(h)}
	leasesOf := byName(h.Leases, func(l history.Lease) string { return l.Name })
	writersOf := map[string][]history.Lease{} // by resource
	for name, leases := range leasesOf {
		sortByGrant(leases)
		v.overlaps(leases, h.Faults)
		// A reader has no token, and its grant does not show that a name is free.
		leasesOf[name] = slices.DeleteFunc(leases, func(l history.Lease) bool { return l.Kind == history.Shared })
		maps.Copy(writersOf, byName(leasesOf[name], history.Lease.Resource))
	}
	for _, leases := range writersOf {
		v.tokens(leases)
	}
	for name, accesses := range byName(h.Accesses, func(a history.Access) string { return a.Name }) {
		v.overstays(accesses, writersOf[name])
		v.lostUpdates(accesses, h.Final[name])
		v.linearizable(accesses, searchLimit)
	}
	for _, calls := range byName(h.Jobs, func(j history.JobCall) string { return j.Name }) {
		v.jobs(calls, h)
	}
	v.terms(h.Terms)
	v.total(h)
	v.progress(h)
	v.blocked(h, leasesOf)
	v.losses(h)
	v.evidence(h, minUpdates)
	slices.SortFunc(v.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Detail, b.Detail))
	})
	return v
}

func (v *Verdict) find(finding Finding) {
	v.Findings = append(v.Findings, finding)
	if finding.Kind.IsViolation() {
		v.Counts.Violations++
	}
}

func (v *Verdict) cannotTell(reason string) { v.Undecided = append(v.Undecided, reason) }

func (v *Verdict) evidence(h history.History, minUpdates int) {
	if v.Counts.Updates < minUpdates || v.Counts.Grants == 0 {
		v.cannotTell(fmt.Sprintf("too little traffic: %d grants and %d updates, where %d are needed", v.Counts.Grants, v.Counts.Updates, minUpdates))
	}
	if len(h.Faults) == 0 {
		v.cannotTell("no fault was injected")
	}
	for _, fault := range h.Faults {
		if !fault.Landed {
			v.cannotTell(fmt.Sprintf("a fault did not land: %s, %s, at %s", fault.Target, fault.Label, seconds(fault.From)))
		}
	}
}

func count(h history.History) Counts {
	c := Counts{Faults: len(h.Faults)}
	grants, requests := map[int64]bool{}, map[int64]bool{}
	for _, lease := range h.Leases {
		grants[lease.ID] = true
	}
	for _, access := range h.Accesses {
		switch {
		case requests[access.ID]:
		case access.Rejected:
			c.Rejected++
		case access.IsUpdate():
			c.Updates++
		}
		requests[access.ID] = true
	}
	c.Grants, c.Operations = len(grants), len(grants)+len(h.Refusals)+len(requests)
	for _, call := range h.Jobs {
		if call.Outcome == history.Skipped {
			c.Operations++
		}
	}
	return c
}

func byName[T any](items []T, name func(T) string) map[string][]T {
	groups := map[string][]T{}
	for _, item := range items {
		groups[name(item)] = append(groups[name(item)], item)
	}
	return groups
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f s", d.Seconds()) }
