package check

import (
	"fmt"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/fencing"
)

const (
	// segmentSize is how many accesses porcupine gets at a time, if the history
	// has a quiet moment to cut at. Its memory grows with the square of that.
	segmentSize = 256
	maxSegment  = 50_000
	searchLimit = 30 * time.Second // for one segment
)

// register is the model: a value that changes only by atomic read-modify-write,
// behind a guard that passes exactly the tokens that are not below its mark.
type register struct {
	version int64
	mark    fencing.Token
}

func (r register) step(a history.Access) (legal bool, next register) {
	stale := a.Fenced && a.Token < r.mark
	if stale || a.Rejected {
		return stale == a.Rejected, r
	}
	legal = a.Version == r.version
	if a.Fenced {
		r.mark = a.Token
	}
	if a.Write {
		r.version = a.ID
	}
	return legal, r
}

// after is the state that a legal segment leaves. Every legal order leaves the
// same, since the writes form one chain and the mark is a maximum.
func (r register) after(segment []history.Access) register {
	successors := map[int64]int64{}
	for _, a := range segment {
		if a.Fenced && !a.Rejected {
			r.mark = max(r.mark, a.Token)
		}
		if a.Write && !a.Rejected {
			successors[a.Version] = a.ID
		}
	}
	for range len(successors) {
		r.version = successors[r.version]
	}
	return r
}

// linearizable checks the accesses of one resource, up to the first segment that fails.
func (v *Verdict) linearizable(accesses []history.Access, limit time.Duration) {
	sortByCall(accesses)
	var state register
	for len(accesses) > 0 {
		size, until := nextSegment(accesses)
		segment, first := accesses[:size], accesses[0]
		what := fmt.Sprintf("the %d accesses of %q from %s to %s", size, first.Name, seconds(first.Call), seconds(until))
		switch search(state, segment, limit) {
		case porcupine.Illegal:
			v.find(Finding{Kind: NotLinearizable, From: first.Call, Until: until, Detail: "no order of atomic updates explains " + what})
			return
		case porcupine.Unknown:
			v.cannotTell("linearizability could not be decided for " + what)
			return
		}
		state, accesses = state.after(segment), accesses[size:]
	}
}

// nextSegment cuts where no access is in progress.
func nextSegment(accesses []history.Access) (size int, until time.Duration) {
	for i, a := range accesses {
		if i >= segmentSize && a.Call > until {
			return i, until
		}
		until = max(until, a.Return)
	}
	return len(accesses), until
}

func search(start register, segment []history.Access, limit time.Duration) porcupine.CheckResult {
	if len(segment) > maxSegment {
		return porcupine.Unknown
	}
	operations := make([]porcupine.Operation, len(segment))
	for i, a := range segment {
		operations[i] = porcupine.Operation{Input: a, Call: int64(a.Call), Return: int64(a.Return)}
	}
	return porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return start },
		Step: func(state, input, _ any) (bool, any) { return state.(register).step(input.(history.Access)) },
	}, operations, limit)
}
