package testbed_test

import (
	"fmt"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// conditions are rows for those conditions of the Lua that whole calls of a client rarely meet.
var conditions = map[string][]operation{
	"forced": {
		mark(), admit(),
		acquire("x", "ann", reader, "granted"),
		acquire("x", "bob", reader, "granted"),
		force(valueOf("ann"), false, "Held:true"),
		force(valueOf("ann"), false, "Held:false"),
		inspect("Readers:1"),
		extend("ann", reader, true, "Holds:false"),
		command("OK", "SET", "lock:x", script.Shared, "EX", "7200"),
		command("1", "DEL", "lock:x__redfence__holders"),
		force("", false, "Held:false"),
		inspect("Readers:1"),
		force("", true, "Held:false"),
		inspect("Readers:0"),
	},
	"longest": {
		mark(), admit(),
		acquire("x", "ann", plain, "granted"),
		extend("ann", plain, false, "Holds:true"),
		longestLease("7200000"),
		extend("ann", plain, true, "Holds:true"),
		longestLease("7200000"),
		release("x", "ann", plain, "Held:true"),
		acquire("x", "bob", reader, "granted"),
		extend("bob", reader, false, "Holds:true"),
		longestLease("7200000"),
	},
	"copied": {
		mark(), admit(),
		edit(master.Lengthen, "ann"),
		command("0", "EXISTS", "lock:x"),
		command("OK", "SET", "lock:x", "a user's data"),
		edit(master.Add, "ann"),
		inspect("a user's data"),
		accept(floor+2, "true"),
		{"merge an older record", func(p *probe) string {
			return fmt.Sprint(p.group.MergeRecords(p.ctx, anyWay, []quorum.Record{{Key: layout.RecordKey("job"), Value: "older", Ballot: floor + 1}}))
		}, "<nil>"},
		promise(0, "60=ann"),
	},
	"stays": {
		mark(), admit(),
		{"a step for another stay with the same seating", func(p *probe) string {
			s := p.status()
			s.Nonce = "other"
			return fmt.Sprint(p.group.Counters(p.ctx, master.RefTo(0, s)))
		}, master.ErrMoved.Error()},
	},
	"blocked": {
		mark(), admit(),
		command("OK", "SET", "lock:x", script.Blocked, "EX", "7200"),
		extend("ann", plain, false, "blocked the key"),
		release("x", "ann", plain, "blocked the key"),
		acquire("x", "bob", reader, "refused"),
	},
}

// force releases a reader for an operator, who has or has not seen the master's present stay.
func force(value string, seen bool, want string) operation {
	return operation{"force " + value, func(p *probe) string {
		stays := "another"
		if seen {
			stays = p.status().Nonce
		}
		return sent("force", want, func(r replies) script.Op {
			return &script.Release{
				Request: request("x", value, reader), Won: true, Force: &script.Force{Stays: stays},
				OnReply: func(_ int, reply script.ReleaseReply, err error) { r.put(reply, err) },
			}
		}).run(p)
	}, want}
}

// longestLease reads what the master has noted for a Recover to wait out, and has it forget that.
func longestLease(want string) operation {
	return operation{"longest lease", func(p *probe) string {
		defer p.raw.HSet(p.ctx, layout.State, "ttl", "1")
		return p.raw.HGet(p.ctx, layout.State, "ttl").Val()
	}, want}
}
