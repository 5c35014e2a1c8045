package link

import (
	"time"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/view"
)

// Parking sends acquires that wait at the masters until the name is released. They go round
// the lanes, which would take them for slow calls. script/parked.go says what keeps them in order.
type Parking struct {
	view    *view.View
	lanes   *Lanes
	crew    *master.Crew
	masters []parkingAt
}

type parkingAt struct {
	*master.Parking
	transport *transport
}

// Send parks the acquire that prepare returns, for up to wait. Unless every master that votes has room
// for it, Send calls nothing and reports false. The other masters get the acquire through their lanes.
func (p *Parking) Send(wait time.Duration, prepare func() *script.Acquire) bool {
	spots := make([]*master.Spot, len(p.masters))
	var voters, parked quorum.Set
	for i, at := range p.masters {
		if p.view.Cause(i) != nil {
			continue
		}
		voters |= quorum.Only(i)
		if spots[i] = at.Take(); spots[i] != nil {
			parked |= quorum.Only(i)
		}
	}
	if parked != voters || !p.view.Electorate().IsMajority(parked) {
		for i := range parked.Each() {
			spots[i].Leave()
		}
		return false
	}
	op := prepare()
	op.Parks = true
	for i := range parked.Each() {
		op.Claim.Sent.Add(i)
		op.Claim.Parked.Add(i)
		started := p.crew.Start(func() {
			result := p.masters[i].transport.park(spots[i], op, wait)
			spots[i].Leave()
			op.Deliver(i, result)
		})
		if !started {
			op.Deliver(i, script.Result{Err: lane.ErrClosed})
		}
	}
	p.lanes.SendTo(quorum.All(len(p.masters))&^parked, op)
	return true
}

// park makes the call. Its answer goes through the view as that of a lane does.
func (t *transport) park(spot *master.Spot, op *script.Acquire, wait time.Duration) script.Result {
	batch := script.Batch{Number: script.NeverVoid, Ops: []script.Op{op}}
	a, err := spot.Run(master.ParkedCall{
		Command: batch.Encode(t.caller), Lists: t.caller.Layout.WakeUpLists(op), Wait: wait,
		GiveUpAt: op.Start.Add(quorum.VoteLifetime), Run: script.ParsePresence(t.view.LastPresence(t.index)).Run,
	})
	var results []any
	if err == nil {
		results, err = batch.Decode(a.Reply)
	}
	if err != nil {
		return script.Result{Err: err}
	}
	op.Claim.Parked.Remove(t.index)
	// A release that came first has withdrawn the acquire, unless the master would not store that.
	if _, granted := results[0].(int64); granted && op.Claim.Ended.Load() {
		again := &script.Release{Request: script.Request{Claim: op.Claim, Start: time.Now()}, TTL: op.TTL}
		t.lanes.SendTo(quorum.Only(t.index), again)
	}
	reply, failure := t.takeIn(results, a, op.Start)
	if failure.Err != nil {
		return script.Result{Err: failure.Err}
	}
	return script.Result{Value: reply.Results[0], Barred: reply.Barred, Caretaker: reply.Caretaker}
}
