package quorum

import (
	"context"
	"maps"
	"slices"
	"time"
)

const (
	// Blocked stands for two holders that both may be real. No one can release it.
	Blocked = "rf1 blocked"

	// CopyGap is the time between the two reads of a copy. A lock that is
	// younger is never copied.
	CopyGap = 250 * time.Millisecond

	// PageSize bounds the items of one call, so that none blocks a master for long.
	PageSize = 500
)

// Lease is a lock as one master holds it.
type Lease struct {
	Key    string
	Holder string
	Left   time.Duration
}

// Counter is one of a master's token counters.
type Counter struct {
	Slot  int
	Value int64
}

// Record is a job's history of slots as one master holds it.
type Record struct {
	Key      string
	Promised int64 // the master accepts no lower ballot
	Ballot   int64 // under which Value was written
	Value    string
}

// Page is a bounded part of a master's state.
type Page struct {
	Counters []Counter
	Leases   []Lease
	Records  []Record
}

// transfer copies the state of sources to marked targets.
type transfer struct {
	masters          Masters
	n                int
	sources, targets []Ref
}

func (t transfer) run(ctx context.Context) error {
	if err := t.masters.Reserve(ctx, t.targets[0]); err != nil {
		return err
	}
	holders, err := t.scan(ctx)
	if err != nil {
		return err
	}
	if err := t.copyLeases(ctx, holders); err != nil {
		return err
	}
	// Counters come last, so that they are fresh and acquires need one round.
	return t.copyCounters(ctx)
}

// scan copies the records, and returns the holders that it saw for each key.
func (t transfer) scan(ctx context.Context) (map[string][]string, error) {
	holders := map[string][]string{}
	members := 0
	for _, source := range t.sources {
		for cursor, more := "", true; more; more = cursor != "" {
			page, next, err := t.masters.Scan(ctx, source, cursor)
			if err != nil {
				return nil, err
			}
			for _, lease := range page.Leases {
				if !slices.Contains(holders[lease.Key], lease.Holder) {
					holders[lease.Key] = append(holders[lease.Key], lease.Holder)
				}
			}
			if err := t.merge(ctx, Page{Records: page.Records}); err != nil {
				return nil, err
			}
			cursor = next
		}
		if source.Member {
			members++
		}
		if members == Blocking(t.n) {
			break // these members meet every majority
		}
	}
	return holders, nil
}

// copyLeases reads the scanned keys again and copies what is still there. A
// lock that depends on a forgotten vote is older than the scan, so it is in
// both reads. A short one is not, and its copy would outlive its release.
func (t transfer) copyLeases(ctx context.Context, holders map[string][]string) error {
	if len(holders) == 0 {
		return nil
	}
	if err := t.masters.Sleep(ctx, CopyGap); err != nil {
		return err
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(holders)), PageSize) {
		views := make([][]Lease, len(keys))
		for _, source := range t.sources {
			leases, err := t.masters.Leases(ctx, source, keys)
			if err != nil {
				return err
			}
			for i, lease := range leases {
				views[i] = append(views[i], lease)
			}
		}
		var page Page
		for i, key := range keys {
			if lease := t.survivor(holders[key], views[i]); lease.Holder != "" {
				lease.Key = key
				page.Leases = append(page.Leases, lease)
			}
		}
		if err := t.merge(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

// survivor is the lease to copy for one key, given each source's view of it.
func (t transfer) survivor(scanned []string, views []Lease) (lease Lease) {
	for _, view := range views {
		known := view.Holder == Blocked || slices.Contains(scanned, view.Holder) || slices.Contains(scanned, Blocked)
		if view.Holder == "" || !known || t.outvoted(view.Holder, views) {
			continue
		}
		if lease.Holder == "" {
			lease.Holder = view.Holder
		} else if lease.Holder != view.Holder {
			lease.Holder = Blocked
		}
		lease.Left = max(lease.Left, view.Left)
	}
	return lease
}

// outvoted reports whether so many members lack holder that it has no
// majority. Copying such a stray key could give it one, and block the name.
func (t transfer) outvoted(holder string, views []Lease) bool {
	without := 0
	for i, view := range views {
		if t.sources[i].Member && view.Holder != holder && view.Holder != Blocked {
			without++
		}
	}
	return without >= Blocking(t.n)
}

func (t transfer) copyCounters(ctx context.Context) error {
	highest := map[int]int64{}
	for _, source := range t.sources {
		counters, err := t.masters.Counters(ctx, source)
		if err != nil {
			return err
		}
		for _, counter := range counters {
			highest[counter.Slot] = max(highest[counter.Slot], counter.Value)
		}
	}
	for slots := range slices.Chunk(slices.Sorted(maps.Keys(highest)), PageSize) {
		var page Page
		for _, slot := range slots {
			page.Counters = append(page.Counters, Counter{Slot: slot, Value: highest[slot]})
		}
		if err := t.merge(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

// merge also renews the reservation, so it is called for empty pages too.
func (t transfer) merge(ctx context.Context, page Page) error {
	if err := t.masters.Reserve(ctx, t.targets[0]); err != nil {
		return err
	}
	if len(page.Counters)+len(page.Leases)+len(page.Records) == 0 {
		return nil
	}
	for _, target := range t.targets {
		if err := t.masters.Merge(ctx, target, page); err != nil {
			return err
		}
	}
	return nil
}
