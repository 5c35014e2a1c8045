package lane

import (
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// longestFreeze is how long after a claim's lease the lane goes on sending its ending. A master
// that was frozen may run the acquire that late, and then still needs the release.
const longestFreeze = 5 * time.Minute

// entry is an operation in one lane.
type entry struct {
	script.Op
	// resent says that an earlier call may have run it, and failed that it has had its second chance.
	resent, failed bool
	// share, unless it is 0, is the most operations that its next call may have. It was in a call that was refused.
	share int
}

// ends reports whether op takes a claim back. Such an operation is sent until
// the master has it, so that no key is stranded.
func ends(op script.Op) bool {
	_, is := op.(script.Ending)
	return is
}

// obsolete reports whether sending op to master can no longer matter.
func obsolete(op script.Op, master int, now time.Time) bool {
	r := op.Base()
	age := now.Sub(r.Start)
	end, ok := op.(script.Ending)
	if extend, is := op.(*script.Extend); is && extend.Superseded != nil && extend.Superseded.Load() {
		return true
	}
	if !ok {
		return r.Claim.Ended.Load() || age > quorum.VoteLifetime
	}
	switch ttl, won := end.Lingers(); {
	case !won && r.Claim.Denied.Has(master):
		return true
	case r.Claim.Sent.Has(master):
		return age > ttl+longestFreeze
	case mayBeCopied(r, won):
		// No acquire is on its way there, and a copy ends with the lease.
		return age > max(ttl, quorum.VoteLifetime)
	default:
		return age > quorum.VoteLifetime
	}
}

// needless reports whether op ends a claim that cannot be on master.
func needless(op script.Op, master int) bool {
	r := op.Base()
	end, ok := op.(script.Ending)
	if !ok || r.Claim.Sent.Has(master) {
		return false
	}
	_, won := end.Lingers()
	return !mayBeCopied(r, won)
}

// mayBeCopied reports whether a repair may have put a claim on a master that it was never sent to.
func mayBeCopied(end *script.Request, won bool) bool {
	return won && end.Start.Sub(end.Claim.Born) >= script.CopyGap
}

// placeKeptBy returns the place in a wait queue that op keeps, or nil.
func placeKeptBy(op script.Op) *script.Claim {
	if acquire, ok := op.(*script.Acquire); ok && acquire.Ticket != 0 {
		return acquire.Place
	}
	return nil
}

// size is about the bytes that op takes in a call.
func size(op script.Op) int {
	const framing = 48
	claim := op.Base().Claim
	bytes := len(claim.Key) + len(claim.Value) + framing
	if question, is := op.(*script.Question); is {
		bytes += question.ReplyBytes
	}
	return bytes
}
