package quorum

// Extension decides the renewal of a lease. It keeps P1 because a win, like an
// attempt's, has the key on a majority, and one that too many members deny is lost for good.
//
// Its first request only lengthens keys that are there, so that it can be lost
// or repeated without wiping out the signs of a loss. Missing keys are restored
// by a second request, once the answers show that no one else can have won.
type Extension struct {
	config Config
	// Members and marked masters are counted apart. A marked master may stand in
	// for one that still votes for other clients, so it proves nothing beside
	// members; but a majority of marked masters is a group that grants nothing
	// until a Recover has ended, and a Recover keeps their keys.
	members, marked answers
	asked           Set // to restore the key
	failed          Set
}

type answers struct{ holding, lacking Set }

// NewExtension starts an extension.
func NewExtension(config Config) Extension { return Extension{config: config} }

// Answered records whether a member or a marked master has the key. It returns
// the masters that must now be asked to restore it.
func (e *Extension) Answered(master int, marked, holds bool) (ask Set) {
	kind := &e.members
	if marked {
		kind = &e.marked
	}
	if holds {
		kind.holding |= Only(master)
	} else {
		kind.lacking |= Only(master)
	}
	if e.Verdict() == Refused || !e.config.IsMajority(kind.holding|kind.lacking) {
		return 0
	}
	ask = kind.lacking &^ e.asked
	e.asked |= ask
	return ask
}

// Failed records that master gave an error, may not vote, or could not restore the key.
func (e *Extension) Failed(master int) { e.failed |= Only(master) }

// Holders is the masters that decide the extension if it is won.
func (e *Extension) Holders() Set {
	if e.config.IsMajority(e.marked.holding) {
		return e.marked.holding
	}
	return e.members.holding
}

// Verdict is Refused, which means lost, when no majority can have held the lock.
func (e *Extension) Verdict() Verdict {
	heard := e.members.holding | e.marked.holding | e.failed | (e.members.lacking|e.marked.lacking)&^e.asked
	switch {
	case e.config.Blocks(e.members.lacking):
		return Refused
	case e.config.IsMajority(e.Holders()):
		return Won
	case heard == e.config.All() || e.config.Hopeless(e.failed):
		return NoQuorum
	case e.config.IsMajority(heard) && e.asked&^heard == 0:
		return Doubtful
	default:
		return Pending
	}
}
