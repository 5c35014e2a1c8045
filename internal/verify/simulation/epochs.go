package simulation

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/verify/promise"
)

// epoch is a founding, a Recover or a resize, with what its author could know as it admitted the first master.
// That is the moment at which a group forgets things for good, so the excuses are established from it.
type epoch struct {
	group  string
	number int
	at     time.Duration
	author *client
	// reached is the masters that the author could surely ask.
	reached []*master

	// besideMajority says that a majority of the group were members of an earlier epoch.
	besideMajority bool

	forced bool // the author was in a call of ForceRecover
	// refounds says that there has been a group before, and that this is another.
	refounds bool
	// groupShown says that a server in reach showed an earlier group, and groupRemembered that the author had seen one.
	groupShown, groupRemembered bool
	// longest is the longest lease that a server in reach showed, or that the author had had.
	longest time.Duration
	// records has, for each job, its records on the servers in reach.
	records map[string][]string
	// heard has the live clients that could surely reach one of those servers.
	heard []*client
}

// aftermath is how long a fault can keep a client from a master after it has ended.
// go-redis takes five seconds to give up a connection.
const aftermath = 6 * second

// reachedLocked returns the masters that nothing has lately kept from the client.
func (c *client) reachedLocked() (masters []*master) {
	lately := c.world.now() - aftermath
	for _, l := range c.links {
		if l.master.server != nil && !l.trouble.since(lately) && !l.master.trouble.since(lately) {
			masters = append(masters, l.master)
		}
	}
	return masters
}

// noteEpochLocked follows a request of author that has changed the seat of m, which is a member.
func (w *world) noteEpochLocked(m *master, author *client) {
	var stored struct {
		Roster struct {
			Group string
			Epoch int
		}
	}
	check(json.Unmarshal([]byte(seating(m.server)), &stored))
	j, roster := &w.judge, stored.Roster
	w.noteStandInLocked(m, author)
	if slices.ContainsFunc(j.epochs, func(e *epoch) bool { return e.group == roster.Group && e.number == roster.Epoch }) {
		return
	}
	e := &epoch{
		group: roster.Group, number: roster.Epoch, at: w.now(), author: author,
		reached: author.reachedLocked(),
		forced:  author.forcing > 0, groupRemembered: author.sawGroup, longest: author.longest, records: map[string][]string{},
	}
	e.refounds = len(j.epochs) > 0 && !slices.ContainsFunc(j.epochs, func(old *epoch) bool { return old.group == e.group })
	others := slices.DeleteFunc(slices.Clone(w.group), func(other *master) bool { return other == m })
	e.besideMajority = len(others)-outsidersLocked(others) >= majority(len(w.group))
	for _, source := range e.reached {
		e.readLocked(source, j.epochs)
	}
	for _, c := range w.clients {
		if !c.closed && len(common(c.reachedLocked(), e.reached)) > 0 {
			e.heard = append(e.heard, c)
		}
	}
	j.epochs = append(j.epochs, e)
	w.logLocked("%s begins an epoch, and surely reaches %v", author.name, e.reached)
}

// noteStandInLocked notes whose seat author has given away, if the roster of the member m names
// a server that author lists at an address which is none of the group's.
func (w *world) noteStandInLocked(m *master, author *client) {
	has := func(list []*master, address string) bool {
		return slices.ContainsFunc(list, func(other *master) bool { return other.address == address })
	}
	list := author.mastersLocked()
	seated := slices.ContainsFunc(list, func(stray *master) bool {
		if stray.server == nil || has(w.group, stray.address) {
			return false
		}
		nonce := stray.server.Field(stateKey, "nonce")
		return nonce != "" && strings.Contains(seating(m.server), nonce)
	})
	for _, own := range w.group {
		if seated && !has(list, own.address) {
			w.judge.displaced[own.address] = true
		}
	}
}

// readLocked adds what one server shows.
func (e *epoch) readLocked(m *master, earlier []*epoch) {
	past := seating(m.server) + m.server.Field(stateKey, "told")
	for _, old := range earlier {
		e.groupShown = e.groupShown || (old.group != e.group && strings.Contains(past, old.group))
	}
	if longest, err := strconv.Atoi(m.server.Field(stateKey, "ttl")); err == nil {
		e.longest = max(e.longest, time.Duration(longest)*ms)
	}
	for _, job := range []string{jobName, choreName} {
		e.records[job] = append(e.records[job], m.server.Field(prefix+job+recordSuffix, "value"))
	}
}

func (e *epoch) showsRecord(job string, slot int64) bool {
	return slices.ContainsFunc(e.records[job], func(value string) bool { return promise.ShowsDone(value, time.Unix(slot, 0)) })
}

// common returns the masters that both lists have.
func common(a, b []*master) []*master {
	return slices.DeleteFunc(slices.Clone(a), func(m *master) bool { return !slices.Contains(b, m) })
}
