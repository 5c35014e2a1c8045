package master

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// PageSize bounds the items of one call, so that none blocks a master for long.
// A step whose items differ in cost stops sooner, by the budget in pages.lua.
const PageSize = 500

// Page is a part of a master's keys.
type Page struct {
	Locks   []string // their keys
	Foreign []string // the keys of other libraries that callers wait for
	Records []quorum.Record
}

// parsePage reads what describe in pages.lua gives.
func parsePage(reply fields) (page Page) {
	for len(reply) > 0 {
		kind, key, item := reply[0], reply[1], reply[2:]
		reply = item
		switch kind {
		case "lock":
			page.Locks = append(page.Locks, key)
		case "foreign":
			page.Foreign = append(page.Foreign, key)
		default:
			page.Records = append(page.Records, quorum.Record{
				Key: key, Value: item[0], Ballot: item.number(1), Promised: item.number(2),
				Started: item[3], Succeeded: item[4], Failed: item[5], Schedules: item[6],
			})
			reply = item[7:]
		}
	}
	return page
}

// Records reads the jobs' records under keys, and scans nothing.
func (g *Links) Records(ctx context.Context, master int, keys []string) (records []quorum.Record, err error) {
	for page := range slices.Chunk(keys, PageSize) {
		reply, err := g.ask(ctx, step{Ref: Ref{Master: master}, name: "describe", keys: page})
		if err != nil {
			return nil, err
		}
		records = append(records, parsePage(reply).Records...)
	}
	return records, nil
}

// scanEdge is the cursor at which a SCAN starts and ends.
const scanEdge = "0"

// scanStep asks for the next keys that match, in the form "names" or "described".
func scanStep(source Ref, cursor, match, form string) step {
	return step{Ref: source, name: "scan", args: []string{cursor, match, strconv.Itoa(PageSize), form}}
}

// Scan visits the keys whose names match pattern, a page at a time. It visits
// each one that is there from its call to its return, and may visit one twice.
func (g *Links) Scan(ctx context.Context, source Ref, pattern string, visit func(Page) error) error {
	mayShare := g.config.Scans.covers(pattern)
	for cursor := scanEdge; ; {
		reply, run, err := g.askWithRun(ctx, scanStep(source, cursor, g.Layout().Match(pattern), "described"))
		if err != nil {
			return err
		}
		cursor = reply[0]
		if err := visit(parsePage(reply[2:])); err != nil || cursor == scanEdge {
			return err
		}
		// Sharing pays only once the scan is wading through other keys, which does not
		// happen on a small database, or on a server that scans just the pattern's hash slot.
		// A server without an identity cannot be told from the Cluster's other nodes.
		if wading := reply.number(1) < PageSize; mayShare && wading && run != "" {
			err := g.scanTogether(ctx, source, scanKey{master: source.Master, run: run, pattern: pattern, purpose: step{Ref: source}.purpose(ctx)}, visit)
			if !errors.Is(err, errNotShared) {
				return err
			}
			mayShare = false
		}
	}
}

// Holders reads the holders of keys. It may take several calls, and then finds
// at least those who held a key throughout. Their times all count from the
// first call, so that the caller can tell when each one ends.
func (g *Links) Holders(ctx context.Context, source Ref, keys []string) ([][]quorum.Holder, error) {
	holders := make([][]quorum.Holder, len(keys))
	// These two say where to go on among the holders of the next key.
	score, entry := "0", ""
	began, elapsed := time.Now(), time.Duration(0)
	for next := 0; next < len(keys); elapsed = time.Since(began) {
		reply, err := g.ask(ctx, step{Ref: source, name: "holders", keys: firstPage(keys[next:]), args: []string{score, entry}})
		if err != nil {
			return nil, err
		}
		for len(reply) > 0 {
			end := 3 + 2*int(reply.number(0))
			for item := range slices.Chunk(reply[3:end], 2) {
				holders[next] = append(holders[next], quorum.Holder{Value: item[0][1:], Reader: item[0][0] == 'r', Left: elapsed + item.millis(1)})
			}
			score, entry, reply = reply[1], reply[2], reply[end:]
			if entry == "" {
				holders[next] = withoutRepeats(holders[next])
				next++
			}
		}
	}
	return holders, nil
}

// withoutRepeats keeps the last reading of a holder that renewed its lease between two calls, and so was read twice.
func withoutRepeats(holders []quorum.Holder) []quorum.Holder {
	if len(holders) < 2 {
		return holders
	}
	last := make(map[quorum.Holder]int, len(holders))
	for i, holder := range holders {
		last[holder.ID()] = i
	}
	kept := holders[:0]
	for i, holder := range holders {
		if last[holder.ID()] == i {
			kept = append(kept, holder)
		}
	}
	return kept
}

func firstPage[T any](items []T) []T { return items[:min(len(items), PageSize)] }

// Action is what an Edit does.
type Action string

const (
	// Add makes it a holder, beside any others.
	Add Action = "add"
	// Lengthen gives it more time if it is a holder.
	Lengthen Action = "lengthen"
	// Remove ends its lease.
	Remove Action = "remove"
)

// Edit is a change to one holder of a key.
type Edit struct {
	Action Action
	Key    string
	Holder quorum.Holder
}

// EditHolders applies edits in order.
func (g *Links) EditHolders(ctx context.Context, target Ref, edits []Edit) error {
	for len(edits) > 0 {
		s := step{Ref: target, name: "edit_holders"}
		for _, edit := range firstPage(edits) {
			entry := "w" + edit.Holder.Value
			if edit.Holder.Reader {
				entry = "r" + edit.Holder.Value
			}
			s.keys, s.args = append(s.keys, edit.Key), append(s.args, string(edit.Action), entry, itoa(edit.Holder.Left.Milliseconds()))
		}
		reply, err := g.ask(ctx, s)
		if err != nil {
			return err
		}
		edits = edits[reply.number(0):]
	}
	return nil
}

// MergeRecords lowers no ballot and no promise.
func (g *Links) MergeRecords(ctx context.Context, target Ref, records []quorum.Record) error {
	return writePages(ctx, g, step{Ref: target, name: "merge_records"}, records, func(s *step, record quorum.Record) {
		s.keys, s.args = append(s.keys, record.Key), append(s.args, record.Value, itoa(record.Ballot), itoa(record.Promised))
		s.args = append(s.args, record.Started, record.Succeeded, record.Failed, record.Schedules)
	})
}

// MergeCounters lowers no counter.
func (g *Links) MergeCounters(ctx context.Context, target Ref, counters []script.Counter) error {
	return writePages(ctx, g, step{Ref: target, name: "merge_counters"}, counters, func(s *step, counter script.Counter) {
		s.args = append(s.args, script.CounterField(counter.Index), itoa(counter.Value))
	})
}

func writePages[T any](ctx context.Context, g *Links, empty step, items []T, encode func(*step, T)) error {
	for page := range slices.Chunk(items, PageSize) {
		s := empty
		for _, item := range page {
			encode(&s, item)
		}
		if _, err := g.ask(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// Counters reads every counter that a master has stored.
func (g *Links) Counters(ctx context.Context, source Ref) ([]script.Counter, error) {
	const pageSize = script.CounterCount / 2
	var counters []script.Counter
	for first := 0; first < script.CounterCount; first += pageSize {
		names := make([]string, pageSize)
		for i := range names {
			names[i] = script.CounterField(first + i)
		}
		reply, err := g.ask(ctx, step{Ref: source, name: "counters", args: names})
		if err != nil {
			return nil, err
		}
		for item := range slices.Chunk(reply, 2) {
			counters = append(counters, script.Counter{Index: int(item.number(0)), Value: item.number(1)})
		}
	}
	return counters, nil
}

// KeyView is one master's view of a key, whichever library set it.
type KeyView struct {
	Holder  string
	Left    time.Duration // negative if the key has no expiry
	Waiters int
	Readers int
}

// Views reads keys on one master, in pages.
func (g *Links) Views(ctx context.Context, master int, keys []string) ([]KeyView, error) {
	views := make([]KeyView, 0, len(keys))
	for len(views) < len(keys) {
		page := firstPage(keys[len(views):])
		reply, err := g.ask(ctx, step{Ref: Ref{Master: master}, name: "inspect", keys: page, args: []string{g.Layout().Waiters}})
		if err != nil {
			return nil, err
		}
		for item := range slices.Chunk(reply, 4) {
			views = append(views, KeyView{Holder: item[0], Left: item.millis(1), Waiters: int(item.number(2)), Readers: int(item.number(3))})
		}
	}
	return views, nil
}

// TakenSlots returns the keys of the slots from 1 to below limit that one master has for name.
func (g *Links) TakenSlots(ctx context.Context, master int, name string, limit int) ([]string, error) {
	return g.ask(ctx, step{Ref: Ref{Master: master}, name: "slots", keys: []string{g.Layout().Key(name)}, args: []string{strconv.Itoa(limit)}})
}
