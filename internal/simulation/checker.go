package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

// Promise is something that every schedule is checked for.
type Promise string

const (
	// OneHolder is P1: at most one holder of a name has validity left.
	OneHolder Promise = "P1"
	// TokensRise is P2: tokens never repeat, and a later acquire gets a higher one.
	TokensRise Promise = "P2"
	// TokensSurvive is P5: that also holds across the loss of a majority.
	TokensSurvive Promise = "P5"
	// SlotRunsOnce is the promise of Once.
	SlotRunsOnce Promise = "once"
	// Heals says that once the faults end, every master rejoins and every name can be taken.
	Heals Promise = "heals"
)

// Violation is a promise that was broken while its conditions held.
type Violation struct {
	Promise Promise
	At      time.Duration
	Detail  string
}

func (v *Violation) String() string { return fmt.Sprintf("%s at %v: %s", v.Promise, v.At, v.Detail) }

const never = time.Duration(-1)

// checker sees what clients are told, and which conditions the faults have broken.
type checker struct {
	world     *world
	violation *Violation // the first

	held, tokens [maxNames][]*hold
	runs         map[slotRun]*hold

	lastExpiry  [maxNames]time.Duration // early ones only
	lastOutage  time.Duration           // when a majority was last seen to be non-members
	lastForce   time.Duration
	resets      []reset
	highest     int64 // of all counters ever
	firstVote   time.Duration
	clockBehind bool // a recovering clock was not ahead of the tokens
}

type slotRun struct {
	name int
	slot int64
}

// reset is a Found or a Recover, which may forget leases that are longer than covered.
type reset struct {
	at, covered time.Duration
	forced      bool
}

func newChecker(w *world) *checker {
	return &checker{world: w, runs: map[slotRun]*hold{}, lastExpiry: [maxNames]time.Duration{never, never}, lastForce: never}
}

func (c *checker) violate(promise Promise, format string, args ...any) {
	violation := &Violation{Promise: promise, At: c.world.now, Detail: fmt.Sprintf(format, args...)}
	c.world.log("VIOLATION of %v", violation)
	if c.violation == nil {
		c.violation = violation
	}
}

func (c *checker) expiredEarly(name int) { c.lastExpiry[name] = c.world.now }

func (c *checker) counted(value int64) {
	if c.highest == 0 {
		c.firstVote = c.world.now
	}
	c.highest = max(c.highest, value)
}

func (c *checker) noteMembers() {
	if c.world.outsiders().Len() >= quorum.Size(len(c.world.masters)) {
		c.lastOutage = c.world.now
	}
}

func (c *checker) readsClock(clock int64, forced bool) {
	if clock <= c.highest && (forced || c.lastOutage > c.firstVote) {
		c.clockBehind = true
	}
}

// restarts notes a Found or Recover that was decided on the statuses in survey.
func (c *checker) restarts(survey []quorum.Status, forced bool) {
	r := reset{at: c.world.now, forced: forced}
	if !blank(survey) {
		r.covered = quorum.RoundLimit
		for _, s := range survey {
			r.covered = max(r.covered, min(s.MaxTTL, quorum.MaxRecoverWait))
		}
	}
	if forced {
		c.lastForce = r.at
	}
	c.resets = append(c.resets, r)
}

func (c *checker) majorityLostSince(start time.Duration) bool {
	return max(c.lastOutage, c.lastForce) >= start
}

// unprotected reports whether a condition of P1 has failed for h. The loss of a
// majority is not enough: a Recover must still cover the leases that it knows of.
func (c *checker) unprotected(h *hold) bool {
	for _, r := range c.resets {
		if r.at >= h.start && h.longest > r.covered && (r.forced || c.lastOutage >= h.start) {
			return true
		}
	}
	return c.lastExpiry[h.name] >= h.start
}

func (c *checker) isHeld(name int) bool {
	return slices.ContainsFunc(c.held[name], func(h *hold) bool { return h.deadline > c.world.now })
}

// holds checks a new holder. An extension needs no check, since it leaves no gap.
func (c *checker) holds(h *hold) {
	w := c.world
	if w.trace != nil {
		w.log("%s holds name %d with token %d until %v", h.id, h.name, h.token, h.deadline)
	}
	for _, other := range c.held[h.name] {
		switch {
		case other.deadline <= w.now:
		case c.unprotected(h) || c.unprotected(other):
			w.reach(ExcusedOverlap)
		default:
			c.violate(OneHolder, "%s holds name %d while %s is valid until %v", h.id, h.name, other.id, other.deadline)
		}
	}
	c.held[h.name] = append(c.held[h.name], h)
}

func (c *checker) issued(h *hold) {
	h.won = c.world.now
	earlier := c.tokens[h.name]
	if len(earlier) > 0 && c.majorityLostSince(earlier[len(earlier)-1].won) {
		c.world.reach(TokenAfterRuin)
	}
	for _, other := range earlier {
		if other.token < h.token || other.token > h.token && other.won >= h.start {
			continue
		}
		if c.clockBehind {
			c.world.reach(ExcusedToken)
			continue
		}
		promise := TokensRise
		if c.majorityLostSince(min(h.start, other.start)) {
			promise = TokensSurvive
		}
		c.violate(promise, "%s got token %d for name %d after %s got %d", h.id, h.token, h.name, other.id, other.token)
	}
	c.tokens[h.name] = append(earlier, h)
}

func (c *checker) ran(h *hold, slot int64) {
	c.world.log("%s runs slot %d of name %d", h.id, slot, h.name)
	c.world.reach(SlotRun)
	run := slotRun{name: h.name, slot: slot}
	switch other := c.runs[run]; {
	case other == nil:
	case c.clockBehind || c.majorityLostSince(min(h.start, other.start)):
		c.world.reach(ExcusedRerun)
	default:
		c.violate(SlotRunsOnce, "%s runs slot %d of name %d, as %s did", h.id, slot, h.name, other.id)
	}
	c.runs[run] = h
}
