package lane

import (
	"slices"
	"time"
)

// A call that has had no answer may be slow, because the master is paused or the
// link is narrow. Sending it again would then only add to the wait. Or it may be
// dead, because its connection was dropped without a word, and then waiting is
// in vain. The two are told apart by a probe on a new connection: a paused master
// does not answer that either. A call is dead only once a later one has been
// answered, and it has had the time that its bytes need on a narrow link.

const (
	// narrowLink is the bytes a second of the slowest link that is waited for.
	narrowLink = 32 << 10
	// wakeUpGrace is for a master that wakes up, and answers the probe just before the call.
	wakeUpGrace = 50 * time.Millisecond
	// maxDoublings bounds how far patience grows while calls keep dying.
	maxDoublings = 3
)

// TransferTime is how long so many bytes take on the slowest link that is waited for.
func TransferTime(bytes int) time.Duration { return time.Duration(bytes) * time.Second / narrowLink }

// setLimits says how long a new call is waited for.
func (m *Machine) setLimits(c *Call) {
	c.SlowAt = c.start.Add(m.distance.Stall())
	if c.Probe {
		return
	}
	c.SlowAt = c.start.Add(m.distance.Stall() << min(m.deaths, maxDoublings))
	for _, flying := range m.calls {
		c.transfer += TransferTime(flying.bytes)
	}
}

// Tick takes in the passing of time.
func (m *Machine) Tick(now time.Time) {
	if p := m.probe; p != nil && !now.Before(p.SlowAt) {
		m.probeUnanswered(now, p)
	}
	for _, c := range slices.Clone(m.calls) {
		switch {
		case !c.deadAt.IsZero():
			if !now.Before(c.deadAt) {
				m.abandon(c)
			}
		case !c.slow && !now.Before(c.SlowAt):
			c.slow, m.silent = true, true
			m.startProbing(now, c.start)
		}
	}
	if !now.Before(m.resumeAt) {
		m.resumeDeferred()
	}
}

// probeUnanswered gives a probe up. What waits for the master goes on waiting, since it may only be paused.
func (m *Machine) probeUnanswered(now time.Time, probe *Call) {
	m.probe, m.silent = nil, true
	m.probeFailed(now, probe, ErrSilent)
	m.backlog.keep(func(e entry) bool { return !obsolete(e.Op, m.backlog.master, now) })
}

// alive follows the answer to c, which ends the probing.
func (m *Machine) alive(now time.Time, c *Call) {
	for _, earlier := range m.calls {
		if (earlier.slow || (c.Fresh && earlier.Number < c.Number)) && earlier.deadAt.IsZero() {
			earlier.deadAt = later(earlier.SlowAt.Add(earlier.transfer), now.Add(wakeUpGrace+2*m.distance.Least()))
		}
	}
	m.probing, m.silent, m.probe = false, false, nil
	if !c.Probe || m.refused {
		m.troubledSince, m.refused = time.Time{}, false
	}
	if !c.Probe {
		m.deaths = 0
	}
}

// abandon sends the operations of a dead call again.
func (m *Machine) abandon(c *Call) {
	m.land(c)
	m.void(c)
	m.deaths++
	again := slices.Clone(c.entries)
	for i := range again {
		again[i].resent = true
	}
	m.backlog.putBack(again)
}

// void has the master told that c must not run any more. It may still be in the
// network, and an acquire that ran after its release would strand a key.
func (m *Machine) void(c *Call) {
	if slices.ContainsFunc(c.entries, func(e entry) bool { return !ends(e.Op) }) {
		m.givenUp = max(m.givenUp, c.Number)
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
