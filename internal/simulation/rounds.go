package simulation

import (
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

const maxStride = 64

// round waits for a verdict as redlock's round does.
type round struct {
	wait
	grace time.Duration
}

func (c *client) newRound(p *process) round {
	return round{wait: wait{process: p}, grace: oneOf[time.Duration](c.world.random, 2, 25, 128) * time.Millisecond}
}

func (r *round) decide(verdict quorum.Verdict) {
	if verdict.Final() {
		r.endIn(0)
	} else if verdict == quorum.Doubtful {
		r.endIn(r.grace)
	}
}

// attempt feeds the masters' replies to a quorum.Attempt.
type attempt struct {
	round
	client   *client
	hold     *hold
	to       quorum.Set
	granted  quorum.Set
	election quorum.Attempt
}

// acquire makes one attempt, and returns nil if it fails.
func (c *client) acquire(p *process, name int, ttl time.Duration) *hold {
	w := c.world
	h := c.newHold(name, ttl)
	a := &attempt{round: c.newRound(p), client: c, hold: h, to: w.reachable()}
	if w.checker.isHeld(name) {
		a.to = quorum.All(len(w.masters)) // a rival gets every chance
	}
	a.election = quorum.NewAttempt(len(w.masters), oneOf(w.random, 1, 1+w.random.Int64N(maxStride)))
	c.send(a.to, request{op: opAcquire, name: name, value: h.id, ttl: ttl}, a.countGrant)
	a.atMost(min(ttl, quorum.RoundLimit))
	c.mayPause(p)
	if deadline := c.deadline(h.start, ttl); a.election.Verdict() == quorum.Won && deadline > w.now {
		h.token, h.deadline = a.election.Token(), deadline
		w.reach([...]Milestone{OneRound, TwoRounds, MoreRounds}[min(a.election.Rounds(), 3)-1])
		w.checker.issued(h)
		w.checker.holds(h)
		return h
	}
	a.to = 0 // as the lanes drop the votes of an attempt that has ended
	c.failedID = h.id
	c.release(h)
	return nil
}

func (a *attempt) countGrant(master int, reply reply) {
	if a.election.Verdict().Final() {
		return
	}
	switch reply.answer {
	case quorum.Held:
		a.granted |= quorum.Only(master)
		a.askVotes(a.election.Granted(master, reply.number))
	case quorum.Missing:
		a.election.Denied(master)
	default:
		a.election.Failed(master)
	}
	a.decide(a.election.Verdict())
}

func (a *attempt) askVotes(ask quorum.Set) {
	if ask == 0 {
		return
	}
	token := a.election.Token()
	if a.client.world.flaw == NoSecondRound {
		for master := range a.granted.Each() {
			a.election.Voted(master, token)
		}
		return
	}
	vote := request{op: opVote, name: a.hold.name, value: a.hold.id, token: token}
	a.client.send(ask&a.to, vote, func(master int, reply reply) { a.countVote(master, token, reply) })
}

func (a *attempt) countVote(master int, token int64, reply reply) {
	switch {
	case a.election.Verdict().Final():
		return
	case reply.answer == quorum.Unknown:
		a.election.Failed(master)
	case reply.answer == quorum.Held:
		a.election.Voted(master, token)
	case reply.number != 0:
		a.askVotes(a.election.Passed(master, token, reply.number))
	default:
		a.election.NotHeld(master, token)
	}
	a.decide(a.election.Verdict())
}

// poll asks every master, and returns the tally and the replies that said yes.
func (c *client) poll(p *process, r request) (tally quorum.Tally, agreed []reply) {
	round := c.newRound(p)
	tally = quorum.NewTally(len(c.world.masters))
	c.send(c.world.reachable(), r, func(master int, reply reply) {
		if reply.answer == quorum.Held && !tally.Verdict().Final() {
			agreed = append(agreed, reply)
		}
		tally.Add(master, reply.answer)
		round.decide(tally.Verdict())
	})
	round.atMost(quorum.RoundLimit)
	c.mayPause(p)
	return tally, agreed
}

// extend reports whether the lock is still held.
func (c *client) extend(p *process, h *hold) bool {
	w, start, ttl := c.world, c.world.now, c.drawTTL()
	if start >= h.deadline {
		return false
	}
	h.longest = max(h.longest, ttl)
	tally, _ := c.poll(p, request{op: opExtend, name: h.name, value: h.id, previous: h.id, ttl: ttl})
	if tally.Verdict() == quorum.Refused || w.now >= h.deadline {
		c.release(h)
		return false
	}
	if deadline := c.deadline(start, ttl); tally.Holding() && deadline > h.deadline {
		h.deadline = deadline
		w.log("c%d extends %s until %v", c.index, h.id, deadline)
		w.reach(Extended)
	}
	return true
}

func (c *client) resume(p *process, from *hold) *hold {
	w, ttl := c.world, c.drawTTL()
	h := c.newHold(from.name, ttl)
	tally, _ := c.poll(p, request{op: opExtend, name: h.name, value: h.id, previous: from.id, ttl: ttl})
	if h.deadline = c.deadline(h.start, ttl); tally.Verdict() != quorum.Won || h.deadline <= w.now {
		c.release(h)
		return nil
	}
	h.token = from.token
	w.reach(Resumed)
	w.checker.holds(h)
	c.release(&hold{name: from.name, id: from.id})
	return h
}
