package testbed_test

import (
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine/script"
)

var parkingRows = map[string][]operation{
	"parked acquires": {
		mark(), admit(),
		acquire("x", "ann", plain, "granted"),
		parked(5, "granted false"),
		wait("x", "bob", plain, 5, "ann"),
		release("x", "ann", plain, "Held:true"),
		parked(4, "granted false"),
		withdraw("bob", "Held:false"),
		parked(5, "granted false"),
		parked(5, "granted true"),
		parked(5, "granted false"),
		withdraw("bob", "Held:true"),
	},
}

// parked is bob's acquire of x that follows a blocking pop.
func parked(ticket int64, want string) operation {
	const who = "bob"
	return sent("parked acquire by "+who, want, func(r replies) script.Op {
		return &script.Acquire{
			Request: request("x", valueOf(who), plain), TTL: time.Hour,
			Place: request("x", who, plain).Claim, Ticket: ticket, Parks: true,
			OnReply: func(_ int, reply script.AcquireReply, err error) { r.put(fmt.Sprint("granted ", reply.Granted), err) },
		}
	})
}

// withdraw is the release of x by a holder whose acquire is still parked.
func withdraw(who, want string) operation {
	return sent("withdrawal by "+who, want, func(r replies) script.Op {
		op := &script.Release{
			Request: request("x", valueOf(who), plain), TTL: time.Hour,
			OnReply: func(_ int, reply script.ReleaseReply, err error) { r.put(reply, err) },
		}
		op.Claim.Sent.Add(0)
		op.Claim.Parked.Add(0)
		return op
	})
}
