package testbed_test

import (
	"fmt"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
)

// conditions are rows for those conditions of the Lua that whole calls of a client rarely meet.
var conditions = map[string][]operation{
	"forced": {
		mark(), admit(),
		acquire("x", "ann", reader, "granted"),
		acquire("x", "bob", reader, "granted"),
		force(valueOf("ann"), "Held:true"),
		force(valueOf("ann"), "Held:false"),
		inspect("Readers:1"),
		extend("ann", reader, true, "Holds:false"),
		entries("forced [lock:x__redfence__forced:" + valueOf("ann") + " 2h0m0s]"),
		command("1", "DEL", "lock:x__redfence__holders"),
		force("rf1 unnamed 1", "Held:false"),
		inspect("Readers:1"),
		{"force the stand-in", func(p *probe) string {
			found, err := p.group.Ledgers.Holders(p.ctx, anyWay, []string{layout.Key("x")})
			require.NoError(p.t, err)
			return force(found[0][0].Value, "").run(p)
		}, "Held:true"},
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
		edit(step.Lengthen, "ann"),
		command("0", "EXISTS", "lock:x"),
		command("OK", "SET", "lock:x", "a user's data"),
		edit(step.Add, "ann"),
		inspect("a user's data"),
		accept(floor+2, "true"),
		{"merge an older record", func(p *probe) string {
			return fmt.Sprint(p.group.Ledgers.MergeRecords(p.ctx, anyWay, []quorum.Record{{Key: layout.RecordKey("job"), Value: "older", Ballot: floor + 1}}))
		}, "<nil>"},
		promise(0, "60=ann"),
	},
	"stays": {
		mark(), admit(),
		{"a step for another stay with the same seating", func(p *probe) string {
			s := p.status()
			s.Nonce = "other"
			return fmt.Sprint(p.group.Ledgers.Counters(p.ctx, step.RefTo(0, s)))
		}, master.ErrMoved.Error()},
	},
	"blocked": {
		mark(), admit(),
		edit(step.Add, "ann"), edit(step.Add, "bob"),
		extend("ann", plain, false, "Holds:true"),
		extend("cat", plain, false, "Holds:false"),
		transfer("cat", "blocked the key"),
		acquire("x", "cat", reader, "refused"),
		command("1", "DEL", "lock:x__redfence__holders"),
		extend("ann", plain, false, "Holds:false"),
		release("x", "ann", plain, "Held:false"),
		acquire("x", "cat", plain, script.Blocked),
	},
}

// force releases a reader for an operator.
func force(value, want string) operation {
	return sent("force "+value, want, func(r replies) script.Op {
		return &script.Release{
			Request: request("x", value, reader), Won: true, Force: true,
			OnReply: func(_ int, reply script.ReleaseReply, err error) { r.put(reply, err) },
		}
	})
}

// longestLease reads what the master has noted for a Recover to wait out, and has it forget that.
func longestLease(want string) operation {
	return operation{"longest lease", func(p *probe) string {
		defer p.raw.HSet(p.ctx, layout.State, "ttl", "1")
		return p.raw.HGet(p.ctx, layout.State, "ttl").Val()
	}, want}
}
