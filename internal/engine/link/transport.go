package link

import (
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/view"
)

// errOldConnection asks for a call to be made again, on a new connection.
var errOldConnection = errors.New("it lacks a replica that may have been promoted, so only a reply on a new connection counts")

// transport carries the calls of one lane.
type transport struct {
	index    int
	server   *master.Server
	caller   *script.Caller
	view     *view.View
	lanes    *Lanes
	onDamage func()
}

// Send implements lane.Transport. The view takes in the answer before any of its results is counted.
func (t *transport) Send(c *lane.Call) (reply lane.Reply, failure lane.Failure) {
	var giveUpAt time.Time
	// A master that is doubted is dialled anew anyway. That may take longer than a probe is waited
	// for, and the user's connections are no way round it, so the dial is left to finish.
	redials := t.server.Doubted.Load()
	if c.Fresh && !redials {
		t.server.Reconnect()
	}
	if c.Probe {
		giveUpAt = c.SlowAt
	}
	if c.Probe && redials {
		giveUpAt = giveUpAt.Add(quorum.ConnectionLifetime)
	}
	c.Seen = t.view.LastPresence(t.index)
	sent := time.Now()
	a, err := t.server.Run(c.Encode(t.caller), giveUpAt)
	if err == nil {
		reply.Results, err = c.Decode(a.Reply)
	}
	if err != nil {
		// An ACL is checked before a script begins, and again by each command of it, whose error names the script.
		unrun := redis.IsPermissionError(err) && !strings.Contains(err.Error(), "script")
		return reply, lane.Failure{Err: err, Refused: master.Answered(err), Unrun: unrun}
	}
	return t.takeIn(reply.Results, a, sent)
}

// takeIn shows the view an answer, and says what its results count for.
func (t *transport) takeIn(results []any, a master.Answer, sent time.Time) (reply lane.Reply, failure lane.Failure) {
	reply.Results = results
	for i, result := range reply.Results {
		// The script gives the text of an error for an operation that the master refused.
		if text, refused := result.(string); refused {
			reply.Results[i] = master.Explain(errors.New(text))
		}
	}
	reply.Examined, reply.RefusesWrites = a.Presence != "", a.Refused != nil
	if reply.Examined {
		var damaged bool
		reply.Caretaker, damaged, reply.Barred = t.view.Observe(t.index, a)
		if damaged {
			t.onDamage()
		}
		// An old primary cannot tell a promoted replica from a dead one. Only its address can, to whoever dials it (P1).
		doubted := t.view.IsExposed(t.index)
		if t.server.Doubted.Store(doubted); doubted && !a.Fresh {
			return lane.Reply{}, lane.Failure{Err: errOldConnection}
		}
		if reply.Barred == nil {
			t.view.Confirm(t.index, sent)
		}
	}
	return reply, failure
}

// Down implements lane.Transport.
func (t *transport) Down(err error) {
	t.view.Failed(t.index, err)
	if errors.Is(err, master.ErrOutdated) {
		t.onDamage()
	}
}

// Overloaded implements lane.Transport.
func (t *transport) Overloaded(is bool) {
	if only := uint64(quorum.Only(t.index)); is {
		t.lanes.overloaded.Or(only)
	} else {
		t.lanes.overloaded.And(^only)
	}
}
