package simulation

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// ousting is a master obeying a call of ForceRelease.
type ousting struct {
	at   time.Duration
	call *period
}

// forcedFieldsLocked returns the ledger's fields for the forced releases of name, or of its slots, whether they have ended or not.
func (m *master) forcedFieldsLocked(name string) []string {
	if m.server == nil {
		return nil
	}
	var reply strings.Builder
	session := m.server.Connect(&reply)
	defer session.Close()
	session.Do("HKEYS", stateKey)
	return slices.DeleteFunc(strings.Split(reply.String(), "\r\n"), func(field string) bool {
		return !strings.HasPrefix(field, entryField+name+"__redfence__") || !strings.Contains(field, forcedInfix)
	})
}

// forcedNotesLocked counts those of the notes that are still in force.
func (m *master) forcedNotesLocked(name string) (live int) {
	for _, field := range m.forcedFieldsLocked(name) {
		if must(strconv.ParseInt(m.server.Field(stateKey, field), 10, 64)) >= m.clock().UnixMilli() {
			live++
		}
	}
	return live
}

// watchForcesLocked runs a request, and tells the judge if it forces a holder out.
// A request can do that long after ForceRelease has returned.
func (c *conn) watchForcesLocked(request []string, run func()) {
	notes := map[string]int{}
	for name := range c.link.client.forces {
		if slices.ContainsFunc(request, func(word string) bool { return strings.HasPrefix(word, prefix+name) }) {
			notes[name] = c.master.forcedNotesLocked(name)
		}
	}
	run()
	for name, before := range notes {
		if c.master.forcedNotesLocked(name) > before {
			c.world.forcedOutLocked(name, c.link.client.forces[name])
		}
	}
}

// forcedOutLocked notes that a master has forced out a holder of name. The holder may use up the lease
// that it has, so each holder is looked at again when that is over.
func (w *world) forcedOutLocked(name string, call *period) {
	j := &w.judge
	j.forcedOut[name] = append(j.forcedOut[name], ousting{at: w.now(), call: call})
	for _, holds := range j.holds {
		for _, h := range holds {
			if h.name == name {
				time.AfterFunc(h.longest+ms, func() { w.checkOverlaps(h) })
			}
		}
	}
}

// forcedSince reports whether a master may have forced h out since then. A forced release is meant for another
// holder if it came before the attempt that won h, or if its call had returned before h was asked for.
func (j *judge) forcedSince(h *hold, then time.Duration) bool {
	return slices.ContainsFunc(j.forcedOut[h.name], func(e ousting) bool {
		return e.at >= max(then, h.start, h.won-h.longest) && e.call.since(h.start)
	})
}

// forceShownLocked reports whether a server that the holder surely reaches has the note of a forced release.
func (h *hold) forceShownLocked() bool {
	return slices.ContainsFunc(h.client.reachedLocked(), func(m *master) bool { return m.forcedNotesLocked(h.name) > 0 })
}
