package history

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// describer writes a state as text, such that two states have the same text if
// no client could behave differently in them. Nonces become the servers that
// they were written to, and epochs become their order.
type describer struct {
	strings.Builder
	at     *checkpoint
	epochs []int64 // in order of appearance
	nonces []string
}

// fingerprint describes everything that the rest of a history depends on.
func (c *checkpoint) fingerprint() string {
	d := describer{at: c}
	fmt.Fprintf(&d, "%v %v %v %v %v", c.start, c.list, slices.Sorted(slices.Values(c.lists)), c.aliased, c.otherLayout)
	fmt.Fprint(&d, " ", c.holderList, c.replicas, c.upgraded)
	if c.replicas > 0 {
		d.groups(c.lagging.stored)
	}
	fmt.Fprint(&d, c.addresses)
	d.truths()
	d.servers(c, everyServer)
	for server, disk := range c.disks {
		if disk != nil {
			fmt.Fprint(&d, " disk ", server)
			d.groups(disk.stored)
		}
	}
	// Memories are told apart by what they saw, and not by when.
	var memories []string
	for _, m := range c.memories {
		memories = append(memories, d.aside(func() { d.memory(m) }))
	}
	slices.Sort(memories)
	fmt.Fprint(&d, slices.Compact(memories))
	return d.finish()
}

// situationOf describes all that a rival can see, and the truth that it is held to.
func (c *checkpoint) situationOf(r rival) string {
	d := describer{at: c}
	fmt.Fprint(&d, c.start.layout, c.start.shortWait, c.patience(), c.addresses, c.stakes.renewed, r.settings, r.reach)
	d.truths()
	d.servers(c, r.reach)
	if r.memory != nil {
		d.memory(r.memory)
	}
	return d.finish()
}

// aside returns what write writes, and leaves it out of the text.
func (d *describer) aside(write func()) string {
	before := d.String()
	d.Reset()
	write()
	text := d.String()
	d.Reset()
	d.WriteString(before)
	return text
}

// finish adds the order of the epochs.
func (d *describer) finish() string {
	sorted := slices.Sorted(slices.Values(d.epochs))
	for _, epoch := range d.epochs {
		fmt.Fprint(d, " ", slices.Index(sorted, epoch))
	}
	return d.String()
}

// number returns the place of item in seen, and adds it if it is new.
func number[T comparable](seen *[]T, item T) int {
	if !slices.Contains(*seen, item) {
		*seen = append(*seen, item)
	}
	return slices.Index(*seen, item)
}

func (d *describer) truths() {
	for group := range d.at.prefixes() {
		t := d.at.truths[group]
		fmt.Fprint(d, " truth ", t.voters, t.former, t.proposed, t.begun, t.finished, t.rivalsForASeat, t.displaced, number(&d.epochs, t.resizedAt), number(&d.epochs, t.adoptedAt))
	}
}

func (d *describer) memory(m *memory) {
	fmt.Fprint(d, " memory ", m.list)
	for server := range (m.list & m.saw.running).each() {
		fmt.Fprint(d, " saw ", server)
		d.groups(m.saw.stored[server])
		// Only its run tells a server that was flushed from one that restarted empty.
		fmt.Fprint(d, d.at.stored[server][0].nonce == "" && d.at.images[server].RunID() == m.saw.images[server].RunID())
	}
}

func (d *describer) servers(c *checkpoint, servers set) {
	fmt.Fprint(d, " staked ", c.serverTime.Before(c.stakes.until))
	for server := range servers.each() {
		fmt.Fprint(d, " server ", server, c.running.has(server), c.denied[server], c.policies[server], c.zeros.has(server), c.contents[server])
		d.groups(c.stored[server])
	}
}

func (d *describer) groups(states [maxGroups]stored) {
	for group, s := range states[:len(d.at.prefixes())] {
		fmt.Fprint(d, " ", s.current, s.admitted, s.version, s.standing, s.size, " ", number(&d.nonces, s.nonce), number(&d.nonces, s.seating.Nonce), s.seating.Seat < 0, s.seating.Spare, s.told.Named, s.told.Replaced, s.seating.Promised)
		d.roster(s.seating.Roster, group)
		d.roster(s.told.Roster, group)
		for _, next := range []*proposal{s.seating.Next, s.told.Next} {
			fmt.Fprint(d, " next ")
			if next != nil {
				fmt.Fprint(d, next.Ballot, s.told.Chosen)
				d.roster(next.Roster, group)
			}
		}
	}
}

func (d *describer) roster(r roster, group int) {
	fmt.Fprint(d, " roster ", r.Group == d.at.truths[group].id, d.at.isOther(r, group), len(r.Seats), number(&d.epochs, r.Epoch), number(&d.epochs, r.Since), r.Before, slices.Sorted(slices.Values(r.Retired)))
	// The order of the seats follows the random nonces, so they are listed by server.
	for server := range d.at.serversOf(r).each() {
		for _, seat := range r.Seats {
			if owner, known := d.at.owners[seat.Nonce]; known && owner == server {
				fmt.Fprint(d, " ", server, seat.Gen, number(&d.nonces, seat.Nonce))
			}
		}
	}
}

// contents is what a server has of one group, beside its membership.
type contents struct {
	// The lock's key and its entry, the slot and the token are the staked ones.
	lock, entry, slot, token bool
	// held is whether it has the name of the holder that lives through the history.
	held, heldEntry bool
	// scanned says that an upgrade has built its ledger, and has yet to finish.
	scanned bool
	// replicas is how many it remembers having had.
	replicas string
	// knowsLease says that it has heard of the clients' lease.
	knowsLease bool
	contested  bool
	// newLineage says that its replication id is not the one that its state has.
	newLineage bool
	// waited is how many of the waits of a repair its mark has outlasted.
	waited int
}

func (w *world) contentsLocked(server int) (all [maxGroups]contents) {
	s := w.servers[server]
	for group, groupPrefix := range w.prefixes() {
		c, key := &all[group], stateKey(groupPrefix)
		c.lock, c.entry = hasLock(s, groupPrefix, w.stakes.locks[group], w.now())
		c.held, c.heldEntry = hasLock(s, groupPrefix, holderName, w.now())
		c.replicas = s.Field(key, "replicas")
		c.scanned = s.Field(key, "scanned") != ""
		c.slot = hasSlot(s, groupPrefix, jobNames[group], w.stakes.slot)
		c.token = counterOf(s, groupPrefix, tokenNames[group]) >= int64(w.stakes.tokens[group])
		c.knowsLease, c.contested = numberIn(s, key, "ttl") >= lease.Milliseconds(), s.Field(key, "contested") != ""
		c.newLineage = w.stored[server][group].current && !strings.HasSuffix(s.Field(key, "lineage"), s.ReplicationID())
		if marked := numberIn(s, key, "marked"); marked != 0 && w.stored[server][group].standing != "spare" {
			for _, wait := range []time.Duration{3 * time.Second, min(w.start.holderLease(), longestPause)} {
				if w.now().Sub(time.UnixMilli(marked)) > wait {
					c.waited++
				}
			}
		}
	}
	return all
}
