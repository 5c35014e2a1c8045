package lane

import (
	"errors"
	"time"

	"github.com/redfence/redfence/internal/engine/script"
)

const (
	// minPause is the least pause before anything is sent for the second time in a row.
	minPause = 5 * time.Millisecond
	// The pause before a refused ending is sent again doubles between these.
	minEndingPause = 100 * time.Millisecond
	maxEndingPause = 5 * time.Second
)

// trouble is what a machine knows while calls fail or are slow.
type trouble struct {
	// probing says that only probes are sent, until one is answered, so that no claim goes to a dead master.
	probing   bool
	probe     *Call
	nextProbe time.Time
	// silent says that the trouble is silence, and refused that it is a refusal, which may be one request's fault.
	silent, refused bool
	// troubledSince lasts until a call that is no probe succeeds.
	troubledSince time.Time
	// deaths counts the calls in a row that were given up for dead.
	deaths int

	// resumeAt is when the deferred endings are sent again, after endingPause.
	resumeAt    time.Time
	endingPause time.Duration
}

// Healthy reports whether operations are being sent.
func (m *Machine) Healthy() bool { return !m.probing }

// Failure is why a call has no reply.
type Failure struct {
	Err error
	// Refused says that Err is the master's answer, and Unrun that it ran no part of the call.
	Refused, Unrun bool
}

// Failed takes in the failure of a call.
func (m *Machine) Failed(now time.Time, c *Call, f Failure) {
	switch {
	case !m.land(c):
		// It was given up before, and says nothing of how the master is now.
	case c.Probe && errors.Is(f.Err, ErrSilent):
		m.probeUnanswered(now, c)
	case c.Probe:
		m.silent = len(m.calls) > 0
		m.probeFailed(now, c, f.Err)
		m.failBacklog(now, f.Err)
	case f.Refused && len(c.entries) > 0:
		m.failedAt = now
		m.blame(now, c, f)
	default:
		m.failedAt = now
		m.void(c)
		m.retry(now, c, f)
		m.startProbing(now, now)
	}
}

// startProbing follows trouble that began at since. The first probe goes at
// once, since it may be no more than a stale connection. Whatever is sent again
// waits for a probe, so the pause before each is the pause before every repeat.
// It is a quarter of the time that the trouble has lasted, up to a heartbeat.
func (m *Machine) startProbing(now, since time.Time) {
	switch {
	case m.probing:
	case m.troubledSince.IsZero():
		m.troubledSince, m.nextProbe = since, now
	default:
		m.nextProbe = now.Add(m.pause(now))
	}
	m.probing = true
}

func (m *Machine) pause(now time.Time) time.Duration {
	return min(max(now.Sub(m.troubledSince)/4, minPause), Heartbeat)
}

// probeFailed follows a probe that has failed or was not answered. The time that it took counts towards the pause.
func (m *Machine) probeFailed(now time.Time, probe *Call, err error) {
	m.output.Down, m.nextProbe, m.refused = err, probe.start.Add(m.pause(now)), false
	m.heard(now)
}

// failBacklog fails all that waits for a master that has failed a probe. Only the endings go on waiting.
func (m *Machine) failBacklog(now time.Time, err error) {
	m.backlog.keep(func(e entry) bool {
		if obsolete(e.Op, m.backlog.master, now) {
			return false
		}
		m.giveUp(e.Op, script.Result{Err: err})
		return ends(e.Op) && !m.closing
	})
	m.backlog.forgetRaises()
}

// retry gives each operation of a failed call one more try, and an ending as many as it needs.
func (m *Machine) retry(now time.Time, c *Call, f Failure) {
	var again []entry
	for _, e := range c.entries {
		e.resent = e.resent || !f.Unrun
		if !e.failed {
			e.failed = true
			again = append(again, e)
			continue
		}
		m.giveUp(e.Op, script.Result{Err: f.Err})
		if acquire, ok := e.Op.(*script.Acquire); ok && !e.resent {
			// No call has run the acquire on this master, so it needs no release there.
			acquire.Claim.Denied.Add(m.backlog.master)
		}
		switch {
		case !ends(e.Op) || m.closing:
		case f.Refused:
			m.postpone(now, e)
		default:
			again = append(again, e)
		}
	}
	m.backlog.putBack(again)
}

// blame follows a call that the master refused as a whole, as it does when an
// ACL forbids one of its keys. If a probe is refused too, the master is at fault.
// Otherwise one of the operations is, and it must not take the others with it.
// They are sent again in halves, apart from all else, until it is alone.
func (m *Machine) blame(now time.Time, c *Call, f Failure) {
	for i := range c.entries {
		c.entries[i].share = (len(c.entries) + 1) / 2
		c.entries[i].failed = c.entries[i].failed && len(c.entries) == 1 && c.suspects
	}
	m.retry(now, c, f)
	if !c.suspects {
		m.refused = true
		m.startProbing(now, now)
	}
}

// postpone keeps an ending that the master has refused, to send it again after a pause.
func (m *Machine) postpone(now time.Time, e entry) {
	if m.closing {
		return
	}
	if len(m.backlog.deferred) == 0 {
		// A refusal long after the last one begins again with a short pause.
		if now.Sub(m.resumeAt) > maxEndingPause {
			m.endingPause = 0
		}
		m.endingPause = min(max(2*m.endingPause, minEndingPause), maxEndingPause)
		m.resumeAt = now.Add(m.endingPause)
	}
	m.backlog.deferred = append(m.backlog.deferred, e)
}

func (m *Machine) resumeDeferred() {
	if deferred := m.backlog.deferred; len(deferred) > 0 {
		m.backlog.deferred = nil
		m.backlog.putBack(deferred)
	}
}
