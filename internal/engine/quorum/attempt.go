package quorum

// Attempt decides one try for a lock, and its token.
//
// It keeps P1 because a win takes the key on a majority. Any two majorities share
// a master, and that one's key has one id at a time.
//
// It keeps P2 because a majority must endorse the token. A master endorses it if
// its counter reached the token while its key held the attempt's id, which is true of
// only one attempt on a name. The master that two majorities share only counts up, so
// tokens never repeat or fall. No clock enters that argument while the master keeps
// its data. One that loses it is brought back by repair_rejoin.go, which rests on a wait that
// the master's clock measures, or by repair_recover.go, which also takes tokens from a client's clock.
//
// It keeps P4 because the verdict is final as soon as a majority decides it.
type Attempt struct {
	config    Config
	token     int64
	rounds    int
	granted   Set
	ranOnce   Set   // granted by a request that ran once, so no rival can have come between
	highest   int64 // of the grants
	endorsers Set   // of token
	refused   Set   // in the current round
	failed    Set
}

// NewAttempt starts an attempt.
func NewAttempt(config Config) Attempt { return Attempt{config: config, rounds: 1} }

// Endorsers is the masters that have endorsed Token.
func (a *Attempt) Endorsers() Set { return a.endorsers }

// Token is the number that the masters are asked to endorse, and the lock's token once it is won.
func (a *Attempt) Token() int64 { return a.token }

// Rounds is the number of round trips that the attempt has started.
func (a *Attempt) Rounds() int { return a.rounds }

// Granted records that master set the key and incremented to counter. It
// returns the masters that must now be asked to endorse Token.
func (a *Attempt) Granted(master int, counter int64, resent bool) (ask Set) {
	if a.granted.Has(master) || a.Verdict().Final() {
		return 0
	}
	a.granted, a.highest = a.granted|Only(master), max(a.highest, counter)
	if !resent {
		a.ranOnce |= Only(master)
	}
	choosing := a.rounds == 1
	if choosing && counter > a.token {
		a.token, a.endorsers = counter, 0
	}
	if counter == a.token {
		a.endorsers |= Only(master)
	}
	if choosing && a.config.IsMajority(a.granted) && !a.config.IsMajority(a.endorsers) {
		return a.nextRound()
	}
	return 0
}

// Denied records that master did not grant the key.
func (a *Attempt) Denied(master int) {
	// In a later round the same master is asked again, and answers with NotHeld.
	if a.rounds == 1 {
		a.refused |= Only(master)
	}
}

// Endorsed records that master moved its counter up to token.
func (a *Attempt) Endorsed(master int, token int64) {
	if token == a.token {
		a.endorsers |= Only(master)
	}
}

// Passed records that master holds the attempt's id, with a counter already at
// or past token. Unless that endorses it, it returns the masters that must now be
// asked to endorse a new Token, which is stride above that counter.
func (a *Attempt) Passed(master int, token, counter, stride int64) (ask Set) {
	if token != a.token || a.endorsers.Has(master) || a.Verdict().Final() {
		return 0
	}
	if a.ranOnce.Has(master) && token >= a.highest {
		// Another name's grant, or a release, has taken the counter past the token. That
		// endorses it too (P2). The grant left the counter no higher than the token, and the
		// key has held our id ever since, so no rival on this name can have had that number.
		// A request that was sent twice proves less: the key may have been lost between the two.
		a.endorsers |= Only(master)
		return 0
	}
	a.token, a.endorsers = max(counter, a.highest)+max(stride, 1), 0
	return a.nextRound()
}

// NotHeld records that master could not endorse token, because the key does
// not hold the attempt's id.
func (a *Attempt) NotHeld(master int, token int64) {
	if token == a.token {
		a.refused |= Only(master)
	}
}

// Failed records that master gave an error or is not a member.
func (a *Attempt) Failed(master int) { a.failed |= Only(master) }

func (a *Attempt) nextRound() Set {
	a.rounds++
	a.refused = 0
	return a.config.All() &^ a.endorsers &^ a.failed
}

// Verdict is the state of the attempt.
func (a *Attempt) Verdict() Verdict {
	agreed := a.endorsers
	if a.rounds == 1 {
		agreed = a.granted
	}
	switch {
	case a.config.IsMajority(a.endorsers):
		return Won
	case !a.config.IsMajority(agreed | a.refused):
		if a.config.Hopeless(a.failed &^ agreed &^ a.refused) {
			return NoQuorum
		}
		return Pending
	case a.config.Blocks(a.refused&^agreed) || a.config.Hopeless((a.refused|a.failed)&^agreed):
		return Refused
	default:
		return Doubtful
	}
}
