package simulation

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// eviction is a master obeying a call of ForceRelease.
type eviction struct {
	at   time.Duration
	call *period
}

// forcedNotesLocked counts the notes that forced releases of name, or of its slots, have left on the master.
func (m *master) forcedNotesLocked(name string) int {
	if m.server == nil {
		return 0
	}
	var reply strings.Builder
	session := m.server.Connect(&reply)
	defer session.Close()
	session.Do("KEYS", prefix+name+forcedNotes)
	count, _, _ := strings.Cut(strings.TrimPrefix(reply.String(), "*"), "\r")
	return must(strconv.Atoi(count))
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
	j.forcedOut[name] = append(j.forcedOut[name], eviction{at: w.now(), call: call})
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
	return slices.ContainsFunc(j.forcedOut[h.name], func(e eviction) bool {
		return e.at >= max(then, h.start, h.won-h.longest) && e.call.since(h.start)
	})
}

// forceShownLocked reports whether a server that the holder surely reaches has the note of a forced release.
func (h *hold) forceShownLocked() bool {
	return slices.ContainsFunc(h.client.reachedLocked(), func(m *master) bool { return m.forcedNotesLocked(h.name) > 0 })
}
