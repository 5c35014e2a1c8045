package quorum

// Answer is what one master says of a lock that a client believes it holds.
type Answer uint8

const (
	// Held means that the master already held the lock.
	Held Answer = iota
	// Regained means that the key was free, and the master holds the lock now.
	Regained
	// Missing means that the master does not hold the lock.
	Missing
	// Unsent means that the master was never asked for the lock.
	Unsent
	// Unknown means an error, or a master that is not a member.
	Unknown
	answerKinds
)

// Tally decides a round about a held lock: an extension or a release.
type Tally struct {
	n     int
	heard Set
	count [answerKinds]uint8
}

// NewTally starts a round on n masters.
func NewTally(n int) Tally { return Tally{n: n} }

// Add records a master's answer. Only its first answer counts.
func (t *Tally) Add(master int, answer Answer) {
	if !t.heard.Has(master) {
		t.heard |= Only(master)
		t.count[answer]++
	}
}

// Verdict is Won when a majority already held the lock, and Refused, which
// means lost, when no majority can have held it. A Doubtful round is decided
// by Holding once the grace is over.
func (t *Tally) Verdict() Verdict {
	q := Size(t.n)
	held, denied := int(t.count[Held]), int(t.count[Regained]+t.count[Missing])
	unsent := int(t.count[Unsent])
	switch {
	case denied+unsent >= Blocking(t.n):
		return Refused
	case held >= q:
		return Won
	case held+denied >= q:
		return Doubtful
	case int(t.count[Unknown])+unsent >= Blocking(t.n):
		return NoQuorum
	default:
		return Pending
	}
}

// Complete reports whether every master has answered.
func (t *Tally) Complete() bool { return t.heard == All(t.n) }

// Holding reports whether the lock is not lost and a majority holds it now.
func (t *Tally) Holding() bool {
	return t.Verdict() != Refused && int(t.count[Held]+t.count[Regained]) >= Size(t.n)
}
