package quorum

// Tally decides a round in which each master says yes or no once: a release, a
// hand-over, or a read or write of a record.
type Tally struct {
	Config Config
	Yes    Set
	No     Set
	Failed Set // gave an error, or may not vote
}

// Heard is the masters that have been counted.
func (t Tally) Heard() Set { return t.Yes | t.No | t.Failed }

// Verdict is Refused when no majority can have said yes.
func (t Tally) Verdict() Verdict {
	switch {
	case t.Config.IsMajority(t.Yes):
		return Won
	case t.Config.Blocks(t.No):
		return Refused
	case t.Config.IsMajority(t.Yes | t.No):
		return Doubtful
	case t.Config.Hopeless(t.Failed):
		return NoQuorum
	default:
		return Pending
	}
}
