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

// overlaps finds leases of one name that were valid at the same time, and may not be.
func (v *Verdict) overlaps(leases []history.Lease, faults []history.Fault) {
	var valid []history.Lease
	for _, second := range leases {
		if second.Until <= second.From {
			continue // it had run out by the time its worker looked
		}
		valid = slices.DeleteFunc(valid, func(l history.Lease) bool { return l.Until <= second.From })
		if second.Kind == history.Limited {
			v.overLimit(valid, second, faults)
		}
		for _, first := range valid {
			if first.Resource() != second.Resource() || (first.Kind == history.Shared && second.Kind == history.Shared) {
				continue
			}
			kind, until := TwoHolders, min(first.Until, second.Until)
			if overlapExcused(first, second, faults) {
				kind = ClockOverlap
			}
			v.find(Finding{
				Kind: kind, Worker: second.Worker, From: second.From, Until: until,
				Detail: fmt.Sprintf("%s and %s both held %q for %s", first.Worker, second.Worker, first.Resource(), seconds(until-second.From)),
			})
		}
		valid = append(valid, second)
	}
}

// overLimit counts holders whatever slots they were given, so it also judges a lock that has none.
func (v *Verdict) overLimit(valid []history.Lease, latest history.Lease, faults []history.Fault) {
	holders, until := 1, latest.Until
	for _, earlier := range valid {
		if !overlapExcused(earlier, latest, faults) {
			holders, until = holders+1, min(until, earlier.Until)
		}
	}
	if holders > latest.Limit {
		v.find(Finding{
			Kind: TooManyHolders, Worker: latest.Worker, From: latest.From, Until: until,
			Detail: fmt.Sprintf("%s was holder %d of %q, whose limit is %d", latest.Worker, holders, latest.Name, latest.Limit),
		})
	}
}

// tokens finds tokens of one resource that repeat, or are below one that was
// granted before they were asked for.
func (v *Verdict) tokens(leases []history.Lease) {
	owners := make(map[fencing.Token]string, len(leases))
	highest := make([]fencing.Token, len(leases)+1) // among the first so many
	for i, lease := range leases {
		finding := Finding{Worker: lease.Worker, From: lease.From, Until: lease.From}
		if owner, reused := owners[lease.Token]; reused {
			finding.Kind, finding.Detail = TokenReused, fmt.Sprintf("%s got token %d of %q, which %s had had", lease.Worker, lease.Token, lease.Resource(), owner)
			v.find(finding)
		}
		earlier := grantedBefore(leases[:i], lease.Asked)
		if lease.Token < highest[earlier] {
			finding.Kind, finding.Detail = TokenOrder, fmt.Sprintf("%s got token %d of %q after %d", lease.Worker, lease.Token, lease.Resource(), highest[earlier])
			v.find(finding)
		}
		owners[lease.Token], highest[i+1] = lease.Worker, max(highest[i], lease.Token)
	}
}

// overstays finds writes of one resource that ended after a grant to another worker.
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

// terms finds observers of an election that were shown a term below an earlier one.
func (v *Verdict) terms(terms []history.Term) {
	highest := map[int64]fencing.Token{}
	for _, seen := range terms {
		if before := highest[seen.Observer]; seen.Term < before {
			v.find(Finding{
				Kind: TermWentBack, Worker: seen.Worker, From: seen.At, Until: seen.At,
				Detail: fmt.Sprintf("%s was shown term %d of %q after %d", seen.Worker, seen.Term, seen.Name, before),
			})
		}
		highest[seen.Observer] = max(highest[seen.Observer], seen.Term)
	}
}
