package testbed_test

import (
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
)

// ledgerRows are rows in which a key and its entry differ, or in which the entry's number decides.
var ledgerRows = map[string][]operation{
	"an evicted lock": {
		mark(), admit(),
		acquire("x", "ann", plain, "granted"),
		evict("x"),
		acquire("x", "bob", plain, "ann"),
		acquire("x", "bob", reader, "ann"),
		inspect("ann"),
		extend("ann", plain, false, "Holds:true"),
		evict("x"),
		transfer("cat", "true"),
		evict("x"),
		release("x", "cat", plain, "Held:true"),
		entries("locks []"),
	},
	"evicted readers and slots": {
		mark(), admit(),
		acquire("x", "ann", reader, "granted"),
		evict("x"),
		acquire("x", "bob", plain, script.Shared),
		acquire("x", "cat", reader, "granted"),
		evict("x"),
		release("x", "ann", reader, "Held:true"),
		release("x", "cat", reader, "Held:true"),
		acquire(slot1, "ann", two, "granted"),
		evict(slot1),
		acquire(slot1, "bob", two, "free [0]"),
		{"slots", func(p *probe) string { return fmt.Sprint(p.group.Ledgers.TakenSlots(p.ctx, 0, "x", 2)) }, slot1},
	},
	"another library's key over an entry": {
		mark(), admit(),
		acquire("x", "ann", plain, "granted"),
		command("OK", "SET", "lock:x", "theirs", "EX", "7200"),
		endorse("ann", floor+9, "Endorsed:false"),
		extend("ann", plain, false, "Holds:false"),
		extend("ann", plain, true, "Holds:false"),
		transfer("cat", "false"),
		release("x", "ann", plain, "Held:false"),
		command("theirs", "GET", "lock:x"),
	},
	"an entry that has ended": {
		mark(), admit(),
		command("1", "HSET", layout.State, "entry:lock:x", "1 5 "+valueOf("ann")),
		entries("locks []"),
		extend("ann", plain, false, "Holds:false"),
		acquire("x", "bob", plain, "granted"),
	},
	"an entry's number": {
		mark(), admit(),
		acquire("x", "ann", plain, "granted"),
		holders("x", "#7000000000000001"),
		endorse("ann", floor+5, "Endorsed:true"),
		holders("x", "#7000000000000005"),
		extendWith("ann", plain, true, floor+7, "Holds:true"),
		holders("x", "#7000000000000007"),
		command("0", "HSET", layout.State, "run", "another", "lineage", "another"),
		mark(),
		{"another name moves the counter", func(p *probe) string {
			return fmt.Sprint(p.group.Ledgers.MergeCounters(p.ctx, anyWay, []script.Counter{{Index: int(script.CounterOf("x")), Value: floor + 100}}))
		}, "<nil>"},
		extendWith("bob", plain, true, floor+8, "Holds:true"),
		inspect("bob"),
		extendWith("ann", plain, true, floor+7, "Holds:false"),
		inspect(script.Blocked),
	},
	"a restore raises the counter of a marked master": {
		mark(), admit(),
		command("0", "HSET", layout.State, "run", "another", "lineage", "another"),
		mark(),
		extendWith("ann", plain, true, floor+7, "Holds:true"),
		command("7000000000000007", "HGET", layout.State, script.CounterField(int(script.CounterOf("x")))),
	},
	"copied notes of forced releases": {
		mark(), admit(),
		edit(step.Add, "ann"),
		mergeForced("ann", 2*time.Hour), mergeForced("ann", time.Hour),
		entries(valueOf("ann") + " 2h0m0s]"),
		extend("ann", plain, false, "Holds:false"),
		extend("ann", plain, true, "Holds:false"),
	},
}

// evict deletes a lock's key, which no script can tell from an eviction.
func evict(name string) operation { return command("1", "DEL", layout.Key(name)) }

func mergeForced(who string, left time.Duration) operation {
	return operation{"merge a note", func(p *probe) string {
		return fmt.Sprint(p.group.Ledgers.MergeForced(p.ctx, anyWay, []step.Forced{{Entry: "lock:x__redfence__forced:" + valueOf(who), Left: left}}))
	}, "<nil>"}
}
