package check

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/fencing"
)

// sortByGrant gives the order that every check of leases expects.
func sortByGrant(leases []history.Lease) {
	slices.SortFunc(leases, func(a, b history.Lease) int { return cmp.Compare(a.From, b.From) })
}

// grantedBefore counts the leases that were granted before a time.
func grantedBefore(leases []history.Lease, at time.Duration) int {
	return sort.Search(len(leases), func(i int) bool { return leases[i].From >= at })
}

// overlaps finds leases of one name that were valid at the same time.
func (v *Verdict) overlaps(leases []history.Lease, faults []history.Fault) {
	var valid []history.Lease
	for _, second := range leases {
		if second.Until <= second.From {
			continue // it had run out by the time its worker looked
		}
		valid = slices.DeleteFunc(valid, func(l history.Lease) bool { return l.Until <= second.From })
		for _, first := range valid {
			kind, until := TwoHolders, min(first.Until, second.Until)
			if clockJumped(faults, first, second) {
				kind = ClockOverlap
			}
			v.find(Finding{
				Kind: kind, Worker: second.Worker, From: second.From, Until: until,
				Detail: fmt.Sprintf("%s and %s both held %q for %s", first.Worker, second.Worker, first.Name, seconds(until-second.From)),
			})
		}
		valid = append(valid, second)
	}
}

// clockJumped reports whether a jump could have expired the keys of one lease before the other was granted.
func clockJumped(faults []history.Fault, first, second history.Lease) bool {
	return slices.ContainsFunc(faults, func(f history.Fault) bool {
		return f.Kind == history.ClockForward && f.Until >= min(first.Asked, second.Asked) && f.From <= second.From
	})
}

// tokens finds tokens of one name that repeat, or are below one that was
// granted before they were asked for.
func (v *Verdict) tokens(leases []history.Lease) {
	owners := make(map[fencing.Token]string, len(leases))
	highest := make([]fencing.Token, len(leases)+1) // among the first so many
	for i, lease := range leases {
		finding := Finding{Worker: lease.Worker, From: lease.From, Until: lease.From}
		if owner, reused := owners[lease.Token]; reused {
			finding.Kind, finding.Detail = TokenReused, fmt.Sprintf("%s got token %d of %q, which %s had had", lease.Worker, lease.Token, lease.Name, owner)
			v.find(finding)
		}
		earlier := grantedBefore(leases[:i], lease.Asked)
		if lease.Token < highest[earlier] {
			finding.Kind, finding.Detail = TokenOrder, fmt.Sprintf("%s got token %d of %q after %d", lease.Worker, lease.Token, lease.Name, highest[earlier])
			v.find(finding)
		}
		owners[lease.Token], highest[i+1] = lease.Worker, max(highest[i], lease.Token)
	}
}

// overstays finds writes of one name that ended after a grant to another worker.
func (v *Verdict) overstays(accesses []history.Access, leases []history.Lease) {
	leases = slices.DeleteFunc(slices.Clone(leases), func(l history.Lease) bool { return l.Until <= l.From })
	for _, a := range accesses {
		granted := grantedBefore(leases, a.Return)
		if a.Write && granted > 0 && leases[granted-1].Worker != a.Worker && leases[granted-1].Token > a.Token {
			v.find(Finding{
				Kind: Overstay, Worker: a.Worker, From: a.Return, Until: a.Return,
				Detail: fmt.Sprintf("%s was still at work on %q after the lock had gone to %s", a.Worker, a.Name, leases[granted-1].Worker),
			})
		}
	}
}
