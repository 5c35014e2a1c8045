package repair

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
)

// copier gives targets the state of sources. Each of its writes is right by
// what it has just read, whatever else is written, so two copiers do no harm.
type copier struct {
	ledgers          step.Ledgers
	refs             []step.Ref
	config           quorum.Config
	sources, targets quorum.Set
	members          quorum.Set // the sources that have lost nothing
	// archives are masters of which only the counters and the records are copied.
	archives quorum.Set
	// rehearsing leaves the targets the holders that they have. The sources still
	// grant, so another client's real copy may have written a later one there.
	rehearsing bool
	// pages has the keys that have been copied so far.
	pages []copied

	abort context.CancelCauseFunc // ends the calls of this run

	mu   sync.Mutex
	keys map[string]struct{}
}

// copied is a page of keys as it was read, and the holders that were copied.
type copied struct {
	keys         []string
	began, ended time.Time
	holdings     []quorum.Holdings
	candidates   [][]quorum.Candidate
}

// mayHaveRunOut reports whether a holder that the page read may be gone by now without a release.
func (p copied) mayHaveRunOut(holder quorum.Holder) bool {
	elapsed := time.Since(p.began)
	return holder.Left <= elapsed+quorum.Drift(elapsed)
}

func (c *copier) run(ctx context.Context) error {
	ctx, c.abort = context.WithCancelCause(ctx)
	defer c.abort(nil)
	if err := c.copyAll(ctx); err != nil {
		// The calls that were cut short fail too, and must not hide the reason.
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (c *copier) copyAll(ctx context.Context) error {
	c.keys = map[string]struct{}{}
	if err := c.each(c.sources|c.archives|c.targets, func(i int) error { return c.readLedger(ctx, i) }); err != nil {
		return err
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(c.keys)), step.PageSize) {
		for len(keys) > 0 {
			page, err := c.copyLocks(ctx, keys)
			if err != nil {
				return err
			}
			c.pages, keys = append(c.pages, page), c.missed(page)
		}
	}
	if len(c.pages) > 0 {
		if err := sleep(ctx, script.CopyGap); err != nil {
			return err
		}
	}
	for _, page := range c.pages {
		if err := c.sweep(ctx, page); err != nil {
			return err
		}
	}
	// Without the counters, the target could endorse a token that has been given (P2).
	// They come last, so that they are fresh and acquires need one round.
	return c.copyCounters(ctx)
}

// each calls masters at once. The first failure aborts the copy, so that nobody
// waits for a long read of the other masters that can no longer be of use.
func (c *copier) each(masters quorum.Set, call func(master int) error) error {
	var calls errgroup.Group
	for i := range masters.Each() {
		calls.Go(func() error {
			err := call(i)
			if err != nil {
				c.abort(err)
			}
			return err
		})
	}
	return calls.Wait()
}

// readLedger notes the keys of a master's locks. From a source or an archive
// it copies the notes of forced releases and the jobs' records, which need only be merged.
func (c *copier) readLedger(ctx context.Context, from int) error {
	targets := c.targets &^ quorum.Only(from)
	if !(c.sources | c.archives).Has(from) {
		targets = 0
	}
	err := c.ledgers.Entries(ctx, c.refs[from], "*", func(page step.Page) error {
		c.mu.Lock()
		for _, key := range page.Locks {
			c.keys[key] = struct{}{}
		}
		c.mu.Unlock()
		return c.each(targets, func(i int) error { return c.ledgers.MergeForced(ctx, c.refs[i], page.Forced) })
	})
	if err != nil || !(c.sources | c.archives).Has(from) {
		return err
	}
	return c.ledgers.Jobs(ctx, c.refs[from], "*", func(records []quorum.Record) error {
		return c.each(targets, func(i int) error { return c.ledgers.MergeRecords(ctx, c.refs[i], records) })
	})
}

func (c *copier) read(ctx context.Context, from quorum.Set, keys []string) ([]quorum.Holdings, error) {
	holdings := make([]quorum.Holdings, len(keys))
	for k := range keys {
		holdings[k] = make(quorum.Holdings, len(c.refs))
	}
	return holdings, c.each(from, func(i int) error {
		holders, err := c.ledgers.Holders(ctx, c.refs[i], keys)
		for k := range holders {
			holdings[k][i] = holders[k]
		}
		return err
	})
}

// copyLocks makes the candidates of each key its only holders on the targets.
func (c *copier) copyLocks(ctx context.Context, keys []string) (copied, error) {
	began := time.Now()
	holdings, err := c.read(ctx, c.sources|c.targets, keys)
	if err != nil {
		return copied{}, err
	}
	candidates := make([][]quorum.Candidate, len(keys))
	for k := range keys {
		candidates[k] = holdings[k].Candidates(c.sources, c.members, c.config)
	}
	return copied{keys: keys, began: began, ended: time.Now(), holdings: holdings, candidates: candidates}, c.each(c.targets, func(target int) error {
		var edits []step.Edit
		for k, key := range keys {
			wanted := byID(candidates[k])
			for _, holder := range holdings[k][target] {
				if _, keep := wanted[holder.ID()]; !keep && !c.rehearsing {
					edits = append(edits, step.Edit{Action: step.Remove, Key: key, Holder: holder})
				}
			}
			// Readers are listed by the end of their leases. With the last one first,
			// the others need not lengthen the key again.
			for _, candidate := range slices.Backward(candidates[k]) {
				// Adding one that the target had would bring it back if it has been released since.
				action := step.Add
				if candidate.On.Has(target) {
					action = step.Lengthen
				}
				edits = append(edits, step.Edit{Action: action, Key: key, Holder: candidate.Holder})
			}
		}
		return c.ledgers.EditHolders(ctx, c.refs[target], edits)
	})
}

// missed returns the keys to copy again: a target's own lease may have run out
// before it was lengthened, while a source's goes on.
func (c *copier) missed(page copied) (keys []string) {
	for k, key := range page.keys {
		wanted := byID(page.candidates[k])
		for target := range c.targets.Each() {
			if slices.ContainsFunc(page.holdings[k][target], func(own quorum.Holder) bool {
				return page.mayHaveRunOut(own) && !page.mayHaveRunOut(wanted[own.ID()].Holder)
			}) {
				keys = append(keys, key)
			}
		}
	}
	return slices.Compact(keys)
}

// sweep removes the copies of locks that have been released since they were
// read. A release that reached a target before its copy did would otherwise
// leave that there for a whole lease.
func (c *copier) sweep(ctx context.Context, page copied) error {
	holdings, err := c.read(ctx, c.sources, page.keys)
	if err != nil {
		return err
	}
	edits := make([][]step.Edit, len(c.refs))
	for k, key := range page.keys {
		live := byID(holdings[k].Candidates(c.sources, c.members, c.config))
		for _, before := range page.candidates[k] {
			// A source that is also a target may have nothing but the copy. The
			// copy of a lease that has run out ends by itself, unless it was renewed.
			if live[before.ID()].On&before.On&c.sources != 0 || page.mayHaveRunOut(before.Holder) {
				continue
			}
			for target := range (c.targets &^ before.On).Each() {
				edits[target] = append(edits[target], step.Edit{Action: step.Remove, Key: key, Holder: before.Holder})
			}
		}
	}
	return c.each(c.targets, func(i int) error { return c.ledgers.EditHolders(ctx, c.refs[i], edits[i]) })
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
	err := c.each(c.sources|c.archives, func(i int) error {
		counters, err := c.ledgers.Counters(ctx, c.refs[i])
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
	var counters []script.Counter
	for _, index := range slices.Sorted(maps.Keys(highest)) {
		counters = append(counters, script.Counter{Index: index, Value: highest[index]})
	}
	return c.each(c.targets, func(i int) error { return c.ledgers.MergeCounters(ctx, c.refs[i], counters) })
}
