package history

import "time"

// Excerpt returns h with only what touches the span from..until.
func (h History) Excerpt(from, until time.Duration) History {
	touches := func(start, end time.Duration) bool { return end >= from && start <= until }
	h.Leases = filter(h.Leases, func(l Lease) bool { return touches(l.From, l.Until) })
	h.Keys = filter(h.Keys, func(k Key) bool { return touches(k.From, k.Until) })
	h.Refusals = filter(h.Refusals, func(r Refusal) bool { return touches(r.At, r.At) })
	h.Losses = filter(h.Losses, func(l Loss) bool { return touches(l.At, l.At) })
	h.Jobs = filter(h.Jobs, func(j JobCall) bool { return touches(j.Asked, j.At) })
	h.Terms = filter(h.Terms, func(t Term) bool { return touches(t.At, t.At) })
	h.Whole = filter(h.Whole, func(at time.Duration) bool { return touches(at, at) })
	h.Accesses = filter(h.Accesses, func(a Access) bool { return touches(a.Call, a.Return) })
	h.Faults = filter(h.Faults, func(f Fault) bool { return touches(f.From, f.Until) })
	h.Demands = filter(h.Demands, func(d Demand) bool { return touches(d.From, d.Until) })
	return h
}

// filter copies, so that an excerpt does not keep a long history in memory.
func filter[T any](all []T, keep func(T) bool) []T {
	kept := []T{}
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
