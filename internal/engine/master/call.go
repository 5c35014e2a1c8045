package master

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// call is one batch on its way to a master and back.
type call struct {
	batch
	number   int64
	givenUp  int64
	argument string // the fifth of release.lua
	probe    bool   // of a failing master
	start    time.Time
	stallsAt time.Time
}

// begin makes the next call, or returns nil if all that waited is obsolete or
// blocked. The caller holds mu.
func (l *lane) begin(now time.Time) *call {
	var c *call
	if last := len(l.spare) - 1; last >= 0 {
		c, l.spare = l.spare[last], l.spare[:last]
	} else {
		c = &call{}
	}
	if c.probe = !l.failingSince.IsZero(); !c.probe && l.backlog.ready() {
		if l.backlog.fill(&c.batch, &l.known, now); c.len()+len(c.raises) == 0 {
			l.spare = append(l.spare, c)
			return nil
		}
	}
	l.lastNumber++
	c.number, c.givenUp, c.argument = l.lastNumber, l.givenUp, ""
	// A lane that sends nothing but releases would never hear how the master stands.
	overdue := !l.lastHeard.IsZero() && now.Sub(l.lastHeard) >= heartbeat
	if c.givenUp != 0 || c.probe || l.refusing || overdue {
		c.argument = strconv.FormatInt(c.givenUp, 10)
	}
	c.start, c.stallsAt = now, now.Add(l.distance.stall())
	l.calls, l.lastStart = append(l.calls, c), now
	return c
}

func (l *lane) run(c *call) {
	defer c.reset()
	g := l.group
	a, err := l.server.run(g.ctx, batchScript, c.encode(g, &c.number, &c.argument))
	if err == nil && len(a.results) != c.len() {
		err = fmt.Errorf("%d results for %d requests", len(a.results), c.len())
	}
	if err != nil {
		l.fail(c, err)
		return
	}
	var r result
	if a.presence != "" {
		var damaged bool
		if r, damaged = g.view.observe(l.index, a); damaged {
			g.config.OnDamage()
		}
	}
	abandoned := l.succeed(c, a)
	if a.refusal != nil {
		l.server.heal(g.ctx, a.refusal)
	}
	for e := range c.entries {
		r.value, r.resent, a.results = a.results[0], e.resent || abandoned, a.results[1:]
		e.deliver(l.index, r)
	}
}

// end takes c out of flight, and reports false if it was abandoned before. The caller holds mu.
func (l *lane) end(c *call) bool {
	at := slices.Index(l.calls, c)
	if at < 0 {
		return false
	}
	l.calls = slices.Delete(l.calls, at, at+1)
	l.backlog.land(&c.batch)
	return true
}

func (l *lane) succeed(c *call, a answer) (abandoned bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	abandoned = !l.end(c)
	l.backlog.putBack(nil)
	l.distance.observe(now.Sub(c.start), c.len())
	l.failingSince = time.Time{}
	if c.givenUp == l.givenUp {
		l.givenUp = 0
	}
	if a.presence != "" {
		l.refusing = a.refusal != nil
		l.heard(now)
	}
	results := a.results
	for e := range c.entries {
		if acquire, ok := e.Op.(*Acquire); ok {
			counter, _ := results[0].(int64)
			l.known[acquire.Claim.counter] = max(l.known[acquire.Claim.counter], counter)
		}
		results = results[1:]
	}
	return abandoned
}

func (l *lane) heard(now time.Time) {
	if !l.lastHeard.IsZero() {
		l.lastHeard = now
	}
}

// fail gives the requests of a failed call one more try. If a probe has failed,
// so does everything that waits.
func (l *lane) fail(c *call, err error) {
	l.mu.Lock()
	// The late timeout of an abandoned call says nothing of a lane that has healed since.
	moot := l.group.ctx.Err() != nil || !slices.Contains(l.calls, c) && l.failingSince.IsZero()
	l.mu.Unlock()
	if moot {
		return
	}
	l.server.heal(l.group.ctx, err)
	if c.probe {
		l.group.view.failed(l.index, err)
	}
	var failed, again []entry
	l.mu.Lock()
	now := time.Now()
	if l.end(c) {
		for e := range c.entries {
			if e.resent {
				failed = append(failed, e)
			}
			if _, ends := e.Op.(ending); !e.resent || ends && !l.closing {
				again = append(again, entry{Op: e.Op, resent: true})
			}
		}
		if !Answered(err) {
			l.giveUp(c)
		}
		l.backlog.putBack(again)
		l.markFailing(now, now)
	}
	if c.probe && !l.failingSince.IsZero() {
		l.backlog.keep(func(e entry) bool {
			if obsolete(e.Op, l.index, now) {
				return false
			}
			failed = append(failed, e)
			_, ends := e.Op.(ending)
			return ends && !l.closing
		})
		l.backlog.forgetRaises()
	}
	l.mu.Unlock()
	for _, e := range failed {
		e.deliver(l.index, result{err: err})
	}
}

// abandonCalls sends the requests of the calls in flight again, on a new
// connection. If the master is merely slow, their first replies still count.
// The caller holds mu.
func (l *lane) abandonCalls(now time.Time) {
	var again []entry
	since := l.calls[0].start
	for _, c := range slices.Clone(l.calls) {
		l.end(c)
		l.giveUp(c)
		for e := range c.entries {
			again = append(again, entry{Op: e.Op, resent: true})
		}
	}
	l.backlog.putBack(again)
	l.markFailing(since, now)
}

// giveUp has the master told that c must not run any more.
func (l *lane) giveUp(c *call) {
	if len(c.acquires)+len(c.others) > 0 {
		l.givenUp = max(l.givenUp, c.number)
	}
}

func (l *lane) markFailing(since, now time.Time) {
	if l.failingSince.IsZero() {
		// It may be just a stale connection, so the first probe goes at once.
		l.failingSince, l.nextProbe = since, now
		return
	}
	l.nextProbe = now.Add(min(max(now.Sub(l.failingSince)/4, minProbePause), heartbeat))
	l.heard(now)
}
