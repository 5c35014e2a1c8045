package simulation

import (
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

const (
	slotsPerSchedule = 4
	maxJobTries      = 3
)

// once bids for the current slot of a job or, like an instance that is late, for an earlier one.
func (c *client) once(p *process, name int) {
	w := c.world
	slot := int64(w.now/(w.length/slotsPerSchedule)) - oneOf[int64](w.random, 0, 0, 1, 2)
	run := quorum.Run{Slot: slot, Owner: c.newID()}
	for range maxJobTries {
		h := c.acquire(p, name, c.drawTTL())
		if h == nil {
			return
		}
		owned, settled := c.record(p, h, run)
		if settled && owned && w.now < h.deadline {
			w.checker.ran(h, slot)
			c.use(p, h)
			return
		}
		c.release(h)
		if settled && !owned {
			w.reach(SlotTaken)
			return
		}
		p.sleep(50 * time.Millisecond)
	}
}

// record is one round of Paxos on the job's history, with the token as its ballot.
func (c *client) record(p *process, h *hold, run quorum.Run) (owned, settled bool) {
	records, ok := c.askHistory(p, request{op: opPromise, name: h.name, token: h.token})
	if !ok {
		return false, false
	}
	latest, chosen := quorum.Latest(records, len(c.world.masters))
	history, err := quorum.ParseHistory(latest.Value)
	if err != nil {
		c.world.checker.violate(SlotRunsOnce, "the history %q: %v", latest.Value, err)
		return false, false
	}
	if history, owned = history.Claim(run); !owned && chosen {
		return false, true
	}
	_, ok = c.askHistory(p, request{op: opAccept, name: h.name, token: h.token, value: history.String()})
	return owned, ok
}

func (c *client) askHistory(p *process, r request) (records []quorum.Record, ok bool) {
	start := c.world.now
	tally, agreed := c.poll(p, r)
	for _, reply := range agreed {
		records = append(records, quorum.Record{Ballot: reply.number, Value: reply.text})
	}
	return records, tally.Verdict() == quorum.Won && c.since(start) <= quorum.RoundLimit
}
