package repair

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
)

// copier gives targets the state of sources. Each of its writes is right by
// what it has just read, whatever else is written, so two copiers do no harm.
type copier struct {
	masters          *master.Group
	refs             []master.Ref
	config           quorum.Config
	sources, targets quorum.Set
	members          quorum.Set // the sources that have lost nothing

	mu     sync.Mutex
	keys   map[string]struct{}
	nested []string // the prefixes of other groups under this one
}

func (c *copier) run(ctx context.Context) error {
	c.keys = map[string]struct{}{}
	if err := c.each(c.sources|c.targets, func(i int) error { return c.scan(ctx, i) }); err != nil {
		return err
	}
	pages := slices.Collect(slices.Chunk(slices.Sorted(maps.Keys(c.keys)), master.PageSize))
	copied := make([][][]quorum.Candidate, len(pages))
	var err error
	for i, keys := range pages {
		if copied[i], err = c.copyLocks(ctx, keys); err != nil {
			return err
		}
	}
	if len(pages) > 0 {
		if err := sleep(ctx, master.CopyGap); err != nil {
			return err
		}
	}
	for i, keys := range pages {
		if err := c.sweep(ctx, keys, copied[i]); err != nil {
			return err
		}
	}
	// Counters come last, so that they are fresh and acquires need one round.
	return c.copyCounters(ctx)
}

func (c *copier) each(masters quorum.Set, call func(master int) error) error {
	var calls errgroup.Group
	for i := range masters.Each() {
		calls.Go(func() error { return call(i) })
	}
	return calls.Wait()
}

// scan notes the keys of a master's locks, and copies a source's records.
func (c *copier) scan(ctx context.Context, from int) error {
	return c.masters.Scan(ctx, c.refs[from], "*", func(page master.Page) error {
		c.mu.Lock()
		for _, key := range page.Locks {
			c.keys[key] = struct{}{}
		}
		c.nested = append(c.nested, page.Prefixes...)
		c.mu.Unlock()
		if !c.sources.Has(from) {
			return nil
		}
		return c.each(c.targets&^quorum.Only(from), func(i int) error { return c.masters.MergeRecords(ctx, c.refs[i], page.Records) })
	})
}

func (c *copier) read(ctx context.Context, from quorum.Set, keys []string) ([]quorum.Holdings, error) {
	holdings := make([]quorum.Holdings, len(keys))
	for k := range keys {
		holdings[k] = make(quorum.Holdings, len(c.refs))
	}
	return holdings, c.each(from, func(i int) error {
		holders, err := c.masters.Holders(ctx, c.refs[i], keys)
		for k := range holders {
			holdings[k][i] = holders[k]
		}
		return err
	})
}

// copyLocks makes the candidates of each key its only holders on the targets, and returns them.
func (c *copier) copyLocks(ctx context.Context, keys []string) ([][]quorum.Candidate, error) {
	holdings, err := c.read(ctx, c.sources|c.targets, keys)
	if err != nil {
		return nil, err
	}
	candidates := make([][]quorum.Candidate, len(keys))
	for k := range keys {
		candidates[k] = holdings[k].Candidates(c.sources, c.members, c.config)
	}
	return candidates, c.each(c.targets, func(target int) error {
		var edits []master.Edit
		for k, key := range keys {
			wanted := byID(candidates[k])
			for _, holder := range holdings[k][target] {
				if _, keep := wanted[holder.ID()]; !keep && !c.mayBeAnotherGroups(key, holder) {
					edits = append(edits, master.Edit{Action: master.Remove, Key: key, Holder: holder})
				}
			}
			for _, candidate := range candidates[k] {
				// Adding one that the target had would bring it back if it has been released since.
				action := master.Add
				if candidate.On.Has(target) {
					action = master.Lengthen
				}
				edits = append(edits, master.Edit{Action: action, Key: key, Holder: candidate.Holder})
			}
		}
		return c.masters.EditHolders(ctx, c.refs[target], edits)
	})
}

// mayBeAnotherGroups covers the locks of earlier releases, which do not say whose they are.
func (c *copier) mayBeAnotherGroups(key string, holder quorum.Holder) bool {
	nested := slices.ContainsFunc(c.nested, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	return nested && !c.masters.Layout().Tagged(holder.Value)
}

// sweep removes the copies of locks that have been released since they were
// read. A release that reached a target before its copy did would otherwise
// leave that there for a whole lease.
func (c *copier) sweep(ctx context.Context, keys []string, copied [][]quorum.Candidate) error {
	holdings, err := c.read(ctx, c.sources, keys)
	if err != nil {
		return err
	}
	edits := make([][]master.Edit, len(c.refs))
	for k, key := range keys {
		live := byID(holdings[k].Candidates(c.sources, c.members, c.config))
		for _, before := range copied[k] {
			// A source that is also a target may have nothing but the copy.
			if live[before.ID()].On&before.On&c.sources != 0 {
				continue
			}
			for target := range (c.targets &^ before.On).Each() {
				edits[target] = append(edits[target], master.Edit{Action: master.Remove, Key: key, Holder: before.Holder})
			}
		}
	}
	return c.each(c.targets, func(i int) error { return c.masters.EditHolders(ctx, c.refs[i], edits[i]) })
}

func byID(candidates []quorum.Candidate) map[quorum.Holder]quorum.Candidate {
	index := make(map[quorum.Holder]quorum.Candidate, len(candidates))
	for _, candidate := range candidates {
		index[candidate.ID()] = candidate
	}
	return index
}

func (c *copier) copyCounters(ctx context.Context) error {
	highest := map[int]int64{}
	err := c.each(c.sources, func(i int) error {
		counters, err := c.masters.Counters(ctx, c.refs[i])
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, counter := range counters {
			highest[counter.Index] = max(highest[counter.Index], counter.Value)
		}
		return err
	})
	if err != nil {
		return err
	}
	var counters []master.Counter
	for _, index := range slices.Sorted(maps.Keys(highest)) {
		counters = append(counters, master.Counter{Index: index, Value: highest[index]})
	}
	return c.each(c.targets, func(i int) error { return c.masters.MergeCounters(ctx, c.refs[i], counters) })
}
