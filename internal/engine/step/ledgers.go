package step

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

const (
	// PageSize bounds the items of one call, so that none blocks a master for long.
	// A step whose items differ in cost stops sooner, by the budget in pages.lua.
	PageSize = 250
	// pageBytes is about the most that a page has, either way. A master can then be repaired over a narrow link.
	pageBytes = 64 << 10
	// recordsAsked is more records of the usual size than fit in a page.
	recordsAsked = 64
)

// Ledgers reads and copies what the masters have of locks and jobs, a page at a time.
type Ledgers struct{ runner *Runner }

// NewLedgers returns the ledgers of the masters of runner.
func NewLedgers(runner *Runner) Ledgers { return Ledgers{runner} }

// Page is a part of a master's ledger.
type Page struct {
	// Locks has the keys that are held, and Waited those that callers wait for, whoever holds them.
	Locks, Waited []string
	Forced        []Forced
}

// Forced is the note of a forced release.
type Forced struct {
	// Entry names the key and the holder.
	Entry string
	Left  time.Duration
}

// walk makes a step that goes through the ledger, until that is done. It gives visit each reply without its cursor.
func (l Ledgers) walk(ctx context.Context, source Ref, name, pattern string, visit func(fields) error) error {
	const edge = "0" // the cursor at which a walk starts and ends
	for cursor := edge; ; {
		reply, err := l.runner.ask(ctx, step{Ref: source, name: name, args: []string{cursor, l.runner.Caller.Layout.Match(pattern)}, paged: true})
		if err != nil {
			return err
		}
		cursor = reply[len(reply)-1]
		if err := visit(reply[:len(reply)-1]); err != nil || cursor == edge {
			return err
		}
	}
}

// Entries visits the live entries whose names match pattern, a page at a time. It visits
// each one that is there from its call to its return, and may visit one twice.
func (l Ledgers) Entries(ctx context.Context, source Ref, pattern string, visit func(Page) error) error {
	return l.walk(ctx, source, "entries", pattern, func(reply fields) error {
		var page Page
		for item := range slices.Chunk(reply, 3) {
			switch kind, key := item[0], item[1]; kind {
			case "lock":
				page.Locks = append(page.Locks, key)
			case "waited":
				page.Waited = append(page.Waited, key)
			default:
				page.Forced = append(page.Forced, Forced{Entry: key, Left: item.millis(2)})
			}
		}
		return visit(page)
	})
}

// Jobs is Entries for the records of the jobs whose names match pattern.
func (l Ledgers) Jobs(ctx context.Context, source Ref, pattern string, visit func([]quorum.Record) error) error {
	return l.walk(ctx, source, "jobs", script.RecordPattern(pattern), func(keys fields) error { return l.Records(ctx, source, keys, visit) })
}

// Records visits the jobs' records under keys, a page at a time. A key that has none gives an empty record.
func (l Ledgers) Records(ctx context.Context, source Ref, keys []string, visit func([]quorum.Record) error) error {
	for len(keys) > 0 {
		sent := time.Now()
		reply, err := l.runner.ask(ctx, step{Ref: source, name: "records", keys: keyPage(keys[:min(len(keys), recordsAsked)]), paged: true})
		if err != nil {
			return err
		}
		var records []quorum.Record
		for item := range slices.Chunk(reply, 4) {
			skew := quorum.Skew(time.UnixMilli(item.number(3)), sent, time.Now())
			records = append(records, quorum.Record{Key: keys[0], Value: item[0], Ballot: item.number(1), Promised: item.number(2), Skew: skew})
			keys = keys[1:]
		}
		if err := visit(records); err != nil {
			return err
		}
	}
	return nil
}

// Holders reads the holders of keys. It may take several calls, and then finds
// at least those who held a key throughout. Their times all count from the
// first call, so that the caller can tell when each one ends.
func (l Ledgers) Holders(ctx context.Context, source Ref, keys []string) ([][]quorum.Holder, error) {
	holders := make([][]quorum.Holder, len(keys))
	// These two say where to go on among the holders of the next key.
	score, member := "0", ""
	began, elapsed := time.Now(), time.Duration(0)
	for next := 0; next < len(keys); elapsed = time.Since(began) {
		asked := keyPage(keys[next:])
		if member != "" {
			asked = asked[:1] // its holders are likely to fill the page
		}
		reply, err := l.runner.ask(ctx, step{Ref: source, name: "holders", keys: asked, args: []string{score, member}, paged: true})
		if err != nil {
			return nil, err
		}
		for len(reply) > 0 {
			end := 4 + 2*int(reply.number(0))
			for item := range slices.Chunk(reply[4:end], 2) {
				holder := quorum.Holder{Value: item[0][1:], Reader: item[0][0] == 'r', Left: elapsed + item.millis(1), Number: reply.number(1)}
				holders[next] = append(holders[next], holder)
			}
			score, member, reply = reply[2], reply[3], reply[end:]
			if member == "" {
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

// fill adds the first of items to s with encode, until it has a page of them. It returns how many those are.
func fill[T any](s *step, items []T, encode func(*step, T)) (count int) {
	for bytes := 0; count < min(len(items), PageSize) && bytes < pageBytes; count++ {
		keys, args := len(s.keys), len(s.args)
		encode(s, items[count])
		bytes += sizeOf(s.keys[keys:]) + sizeOf(s.args[args:])
	}
	return count
}

// keyPage is the first page of keys.
func keyPage(keys []string) []string {
	return keys[:fill(&step{}, keys, func(s *step, key string) { s.keys = append(s.keys, key) })]
}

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
func (l Ledgers) EditHolders(ctx context.Context, target Ref, edits []Edit) error {
	for len(edits) > 0 {
		s := step{Ref: target, name: "edit_holders"}
		fill(&s, edits, func(s *step, edit Edit) {
			member := "w" + edit.Holder.Value
			if edit.Holder.Reader {
				member = "r" + edit.Holder.Value
			}
			s.keys = append(s.keys, edit.Key)
			s.args = append(s.args, string(edit.Action), member, itoa(edit.Holder.Left.Milliseconds()), itoa(edit.Holder.Number))
		})
		reply, err := l.runner.ask(ctx, s)
		if err != nil {
			return err
		}
		edits = edits[reply.number(0):]
	}
	return nil
}

// MergeRecords lowers no ballot and no promise.
func (l Ledgers) MergeRecords(ctx context.Context, target Ref, records []quorum.Record) error {
	return writePages(ctx, l, step{Ref: target, name: "merge_records"}, records, func(s *step, record quorum.Record) {
		s.keys, s.args = append(s.keys, record.Key), append(s.args, record.Value, itoa(record.Ballot), itoa(record.Promised))
	})
}

// MergeForced shortens no note.
func (l Ledgers) MergeForced(ctx context.Context, target Ref, notes []Forced) error {
	return writePages(ctx, l, step{Ref: target, name: "merge_forced"}, notes, func(s *step, note Forced) {
		s.args = append(s.args, note.Entry, itoa(note.Left.Milliseconds()))
	})
}

// MergeCounters lowers no counter.
func (l Ledgers) MergeCounters(ctx context.Context, target Ref, counters []script.Counter) error {
	return writePages(ctx, l, step{Ref: target, name: "merge_counters"}, counters, func(s *step, counter script.Counter) {
		s.args = append(s.args, script.CounterField(counter.Index), itoa(counter.Value))
	})
}

func writePages[T any](ctx context.Context, l Ledgers, empty step, items []T, encode func(*step, T)) error {
	for len(items) > 0 {
		s := empty
		items = items[fill(&s, items, encode):]
		if _, err := l.runner.ask(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// Counters reads every counter that a master has stored.
func (l Ledgers) Counters(ctx context.Context, source Ref) ([]script.Counter, error) {
	const pageSize = script.CounterCount / 4
	var counters []script.Counter
	for first := 0; first < script.CounterCount; first += pageSize {
		names := make([]string, pageSize)
		for i := range names {
			names[i] = script.CounterField(first + i)
		}
		reply, err := l.runner.ask(ctx, step{Ref: source, name: "counters", args: names, paged: true})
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
func (l Ledgers) Views(ctx context.Context, index int, keys []string) ([]KeyView, error) {
	views := make([]KeyView, 0, len(keys))
	for len(views) < len(keys) {
		reply, err := l.runner.ask(ctx, step{Ref: Ref{Master: index}, name: "inspect", keys: keyPage(keys[len(views):]), args: []string{l.runner.Caller.Layout.Waiters}, paged: true})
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
func (l Ledgers) TakenSlots(ctx context.Context, index int, name string, limit int) ([]string, error) {
	slots, err := l.runner.ask(ctx, step{Ref: Ref{Master: index}, name: "slots", keys: []string{l.runner.Caller.Layout.Key(name)}, args: []string{strconv.Itoa(limit)}})
	keys := make([]string, len(slots))
	for i := range slots {
		keys[i] = l.runner.Caller.Layout.Key(script.SlotName(name, int(slots.number(i))))
	}
	return keys, err
}
