package master

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

// checked runs a step that does nothing unless the master is still as ref says.
func (g *Group) checked(ctx context.Context, name string, ref quorum.Ref, keys, args []string) (fields, error) {
	reply, err := g.aside(ctx, step{name: name, master: ref.Master, expect: &ref, keys: keys, args: args})
	return reply, g.named(ref.Master, err)
}

// Reserve implements quorum.Masters.
func (g *Group) Reserve(ctx context.Context, target quorum.Ref) error {
	_, err := g.checked(ctx, "reserve", target, nil, []string{g.clientID})
	return err
}

// Scan implements quorum.Masters.
func (g *Group) Scan(ctx context.Context, source quorum.Ref, cursor string) (quorum.Page, string, error) {
	page, next, err := g.scan(ctx, step{master: source.Master, expect: &source}, "*", cursor)
	return page, next, g.named(source.Master, err)
}

func (g *Group) scan(ctx context.Context, s step, pattern, cursor string) (page quorum.Page, next string, err error) {
	const edge = "0" // where a SCAN starts and ends
	if cursor == "" {
		cursor = edge
	}
	s.name, s.args = "scan", []string{cursor, g.layout.match(pattern), strconv.Itoa(2 * quorum.PageSize)}
	reply, err := g.aside(ctx, s)
	if err != nil {
		return page, "", err
	}
	for item := range slices.Chunk(reply[1:], 5) {
		if item[0] == "lease" {
			page.Leases = append(page.Leases, quorum.Lease{Key: item[1], Holder: item[2], Left: item.millis(3)})
		} else {
			page.Records = append(page.Records, quorum.Record{Key: item[1], Value: item[2], Ballot: item.number(3), Promised: item.number(4)})
		}
	}
	if reply[0] != edge {
		next = reply[0]
	}
	return page, next, nil
}

func (f fields) millis(i int) time.Duration { return time.Duration(f.number(i)) * time.Millisecond }

// Leases implements quorum.Masters.
func (g *Group) Leases(ctx context.Context, source quorum.Ref, keys []string) ([]quorum.Lease, error) {
	reply, err := g.checked(ctx, "leases", source, keys, nil)
	if err != nil {
		return nil, err
	}
	leases := make([]quorum.Lease, len(keys))
	for i, key := range keys {
		leases[i] = quorum.Lease{Key: key, Holder: reply[2*i], Left: reply.millis(2*i + 1)}
	}
	return leases, nil
}

// Counters implements quorum.Masters.
func (g *Group) Counters(ctx context.Context, source quorum.Ref) ([]quorum.Counter, error) {
	const pageSlots = counterSlots / 2
	var counters []quorum.Counter
	for first := 0; first < counterSlots; first += pageSlots {
		reply, err := g.checked(ctx, "counters", source, nil, slotFields[first:first+pageSlots])
		if err != nil {
			return nil, err
		}
		for i := range reply {
			if value := reply.number(i); value > 0 {
				counters = append(counters, quorum.Counter{Slot: first + i, Value: value})
			}
		}
	}
	return counters, nil
}

// Merge implements quorum.Masters.
func (g *Group) Merge(ctx context.Context, target quorum.Ref, page quorum.Page) error {
	counters, leases, records := step{name: "merge_counters"}, step{name: "merge_leases"}, step{name: "merge_records"}
	for _, counter := range page.Counters {
		counters.args = append(counters.args, slotFields[counter.Slot], itoa(counter.Value))
	}
	for _, lease := range page.Leases {
		leases.keys = append(leases.keys, lease.Key)
		leases.args = append(leases.args, lease.Holder, itoa(lease.Left.Milliseconds()))
	}
	for _, record := range page.Records {
		records.keys = append(records.keys, record.Key)
		records.args = append(records.args, record.Value, itoa(record.Ballot), itoa(record.Promised))
	}
	for _, s := range []step{counters, leases, records} {
		if len(s.args) == 0 {
			continue
		}
		if _, err := g.checked(ctx, s.name, target, s.keys, s.args); err != nil {
			return err
		}
	}
	return nil
}

// Keys lists the keys of one master's locks whose names match pattern.
func (g *Group) Keys(ctx context.Context, master int, pattern string) ([]string, error) {
	var keys []string
	for cursor, more := "", true; more; more = cursor != "" {
		page, next, err := g.scan(ctx, step{master: master}, pattern, cursor)
		if err != nil {
			return nil, err
		}
		for _, lease := range page.Leases {
			keys = append(keys, lease.Key)
		}
		cursor = next
	}
	return keys, nil
}

// View is one master's view of a key, whichever library set it.
type View struct {
	Holder  string
	Left    time.Duration // negative if the key has no expiry
	Waiters int
}

// Views reads keys on one master, in pages.
func (g *Group) Views(ctx context.Context, master int, keys []string) ([]View, error) {
	views := make([]View, 0, len(keys))
	args := []string{g.layout.Waiters, strconv.Itoa(g.checkedSize)}
	for page := range slices.Chunk(keys, quorum.PageSize) {
		reply, err := g.aside(ctx, step{name: "inspect", master: master, keys: page, args: args})
		if err != nil {
			return nil, err
		}
		for item := range slices.Chunk(reply, 3) {
			views = append(views, View{Holder: item[0], Left: item.millis(1), Waiters: int(item.number(2))})
		}
	}
	return views, nil
}
