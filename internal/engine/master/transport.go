package master

import (
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/quorum"
)

// transport carries the calls of one lane.
type transport struct {
	group  *Links
	master int
}

// Send implements lane.Transport. The view takes in the answer before any of its results is counted.
func (t transport) Send(c *lane.Call) (reply lane.Reply, failure lane.Failure) {
	g, s := t.group, t.group.servers[t.master]
	var giveUpAt time.Time
	// A master that is doubted is dialled anew anyway. That may take longer than a probe is waited
	// for, and the user's connections are no way round it, so the dial is left to finish.
	redials := s.doubted.Load()
	if c.Fresh && !redials {
		s.goRound(g.ctx, s.current(), false, "")
	}
	if c.Probe {
		giveUpAt = c.SlowAt
	}
	if c.Probe && redials {
		giveUpAt = giveUpAt.Add(quorum.ConnectionLifetime)
	}
	c.Seen = g.view.lastPresence(t.master)
	sent := time.Now()
	a, err := s.run(g.ctx, c.Encode(g.caller), giveUpAt)
	if err == nil {
		reply.Results, err = c.Decode(a.Reply)
	}
	if err != nil {
		// An ACL is checked before a script begins, and again by each command of it, whose error names the script.
		unrun := redis.IsPermissionError(err) && !strings.Contains(err.Error(), "script")
		return reply, lane.Failure{Err: err, Refused: Answered(err), Unrun: unrun}
	}
	reply.Examined, reply.RefusesWrites = a.Presence != "", a.refusal != nil
	if reply.Examined {
		var damaged bool
		reply.Caretaker, damaged, reply.Barred = g.view.observe(t.master, a)
		if damaged {
			g.config.OnDamage()
		}
		// An old primary cannot tell a promoted replica from a dead one. Only its address can, to whoever dials it (P1).
		doubted := g.view.isExposed(t.master)
		if s.doubted.Store(doubted); doubted && !a.fresh {
			return lane.Reply{}, lane.Failure{Err: errOldConnection}
		}
		if reply.Barred == nil {
			g.view.confirm(t.master, sent)
		}
	}
	return reply, failure
}

// Down implements lane.Transport.
func (t transport) Down(err error) {
	t.group.view.failed(t.master, err)
	if errors.Is(err, ErrOutdated) {
		t.group.config.OnDamage()
	}
}

// Overloaded implements lane.Transport.
func (t transport) Overloaded(is bool) {
	if only := uint64(quorum.Only(t.master)); is {
		t.group.overloaded.Or(only)
	} else {
		t.group.overloaded.And(^only)
	}
}
