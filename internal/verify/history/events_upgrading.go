package history

import (
	"fmt"
	"slices"

	"github.com/redfence/redfence/internal/testbed"
)

// upgradeWrites are the steps by which an upgrade changes a master.
var upgradeWrites = []string{"begin", "convert", "finish"}

// upgrades take all that has happened so far to have been the work of the last release of format 1.
// A process of this release then comes, and is cut off after each number of writes, or not at all.
func (f *facts) upgrades() (events []event) {
	if f.upgraded {
		return nil
	}
	add := func(name string, writes int) {
		events = append(events, event{name: name, themes: upgrading, apply: func(w *world) { w.upgrade(writes) }})
	}
	all := len(upgradeWrites) * (f.list & f.running).len() * len(f.prefixes())
	for writes := range all + 1 {
		add(fmt.Sprintf("an upgrade, cut after %d writes", writes), writes)
	}
	add("an upgrade", -1)
	return events
}

// upgrade is cut after so many writes, unless that is negative.
func (w *world) upgrade(writes int) {
	w.locked(w.downgradeLocked)
	if writes < 0 {
		w.takeALock(w.list)
	}
	if writes <= 0 {
		return
	}
	c := w.newActor(w.list)
	defer c.vanish()
	w.locked(func() {
		w.ran = func(request []string) {
			if slices.ContainsFunc(request, func(word string) bool { return slices.Contains(upgradeWrites, word) }) {
				if writes--; writes == 0 {
					c.reach = 0
				}
			}
		}
	})
	c.look()
	w.locked(func() { w.ran = nil })
}

// downgradeLocked puts each server and each snapshot in format 1.
func (w *world) downgradeLocked() {
	w.upgraded = true
	for server := range serverCount {
		for _, groupPrefix := range w.prefixes() {
			toFormat1(w.servers[server], groupPrefix)
		}
		w.rereadLocked(server)
		if w.disks[server] == nil {
			continue
		}
		old := &disk{}
		check(w.scratch().Become(testbed.Boot(w.disks[server].keys)))
		for group, groupPrefix := range w.prefixes() {
			toFormat1(w.scratch(), groupPrefix)
			old.stored[group] = readStored(w.scratch(), groupPrefix)
		}
		old.keys, w.disks[server] = must(w.scratch().Snapshot()), old
	}
}
