package check

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/redfence/redfence/chaos/internal/history"
)

// lostUpdates finds acknowledged writes that the final value does not descend from.
func (v *Verdict) lostUpdates(accesses []history.Access, final history.Value) {
	unseen := map[int64]int64{} // each write, and the one it was computed from
	for _, a := range accesses {
		if a.Write && !a.Rejected {
			unseen[a.ID] = a.Version
		}
	}
	for version := final.Version; version != 0; {
		base, known := unseen[version]
		if !known {
			v.cannotTell(fmt.Sprintf("%q descends from a write that was not recorded", accesses[0].Name))
			return
		}
		delete(unseen, version)
		version = base
	}
	for _, a := range accesses {
		if _, lost := unseen[a.ID]; lost && a.IsUpdate() {
			v.find(Finding{
				Kind: LostUpdate, Worker: a.Worker, Access: a.ID, From: a.Return, Until: a.Return,
				Detail: fmt.Sprintf("%s's write of %q was acknowledged, and is missing from the final value", a.Worker, a.Name),
			})
		}
	}
}

func (v *Verdict) total(h history.History) {
	var total int64
	for _, account := range h.Ledger.Accounts {
		total += h.Final[account].Amount
	}
	if total != h.Ledger.Total {
		v.find(Finding{Kind: WrongTotal, From: h.End, Until: h.End, Detail: fmt.Sprintf("the accounts hold %d, and began with %d", total, h.Ledger.Total)})
	}
}

func (v *Verdict) progress(h history.History) {
	accesses := slices.Clone(h.Accesses)
	sortByCall(accesses)
	for _, demand := range h.Demands {
		first := sort.Search(len(accesses), func(i int) bool { return accesses[i].Call >= demand.From })
		span := seconds(demand.Until - demand.From)
		switch {
		case demand.Met(accesses[first:]):
		case demand.Until > h.End:
			v.cannotTell("the run ended before its " + span + " for progress were over")
		default:
			v.find(Finding{
				Kind: NoProgress, From: demand.From, Until: demand.Until,
				Detail: fmt.Sprintf("in %s the updates did not reach %d", span, demand.Updates),
			})
		}
	}
}

func sortByCall(accesses []history.Access) {
	slices.SortFunc(accesses, func(a, b history.Access) int { return cmp.Compare(a.Call, b.Call) })
}
