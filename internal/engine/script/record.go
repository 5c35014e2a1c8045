package script

import "github.com/redfence/redfence/internal/engine/quorum"

// Promise reads the record under the claim's key, and has lower ballots refused. Ballot 0 only reads.
type Promise struct {
	Request
	Ballot  int64
	OnReply func(master int, record quorum.Record, promised bool, err error)
}

func (p *Promise) encode(b *Batch) { b.operation("promise", &p.Ballot) }

func (p *Promise) Deliver(master int, r Result) {
	value, err := r.vote()
	_, promised := value.([]any)
	record := quorum.Record{Ballot: field[int64](value, 0), Value: field[string](value, 1), Started: field[string](value, 2), Failed: field[string](value, 3)}
	p.OnReply(master, record, promised, err)
}

// Accept writes the claim's value to the record under its key.
type Accept struct {
	Request
	Ballot  int64
	OnReply func(master int, accepted bool, err error)
}

func (a *Accept) encode(b *Batch) { b.operation("accept", &a.Ballot, &a.Claim.Value) }

func (a *Accept) Deliver(master int, r Result) {
	accepted, err := r.yes()
	a.OnReply(master, accepted, err)
}
