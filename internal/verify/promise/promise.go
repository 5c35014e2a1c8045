// Package promise states the safety promises and all that excuses a breach of
// one. The history search, the simulation and the chaos checker each find out what
// was the case in their own histories, and ask this package what follows from it.
// docs/guarantees.md says the same for users.
package promise

import "slices"

// Promise is something that must never happen, unless an Excuse covers it.
type Promise string

// The promises.
const (
	// OneHolder is broken if two holders of a name and slot, not both readers, have validity at once.
	// A holder that an operator has forced out breaks it only by renewing beyond the lease that it then had.
	OneHolder Promise = "P1"
	// TokensRise is broken if two acquires of a name and slot get one token,
	// or one that starts after another has returned gets a lower one.
	TokensRise Promise = "P2"
	// JobsRunOnce is broken if a job runs again for a due time that was recorded.
	JobsRunOnce Promise = "Jobs"
)

// Excuse is a circumstance that no lock can get right. It excuses the one breach
// that it brought about, and nothing else that happens in the same history.
type Excuse string

// The excuses. Where one says that nothing shows something, it means no server that
// the client reaches, and nothing that the client remembers.
const (
	GroupUntraced       Excuse = "every trace of the group is gone, and the holder stays silent through the founding"
	ChangeUntraced      Excuse = "nothing shows the latest resize or replacement"
	RecordUntraced      Excuse = "nothing shows the job's record"
	ForceUntraced       Excuse = "nothing shows the forced release"
	LeaseUntraced       Excuse = "nothing shows that so long a lease was ever granted"
	OldPrimaryAddressed Excuse = "the address still leads some clients to an old primary that takes writes"
	PauseShortened      Excuse = "the holder missed a pause that WithRecoveryWait had shortened"
	MasterClockJumped   Excuse = "a master's clock jumped forward"
	ClientClockBehind   Excuse = "the clock of the client that recovered the group was behind its tokens"
	RecoveryForced      Excuse = "an operator forced a recovery"
	ListsDisjoint       Excuse = "two lists share no majority"
	AttemptOutlived     Excuse = "a rival's attempt was under way across the restart of a majority"
)

// covers has the promises that each excuse can cost. One that leaves TokensRise
// alone leaves a guarded resource safe.
var covers = map[Excuse][]Promise{
	// A new group takes its tokens from the clock, so they still rise.
	GroupUntraced: {OneHolder},
	// Two groups grant side by side, each with its own counters and records.
	ChangeUntraced:      {OneHolder, TokensRise, JobsRunOnce},
	OldPrimaryAddressed: {OneHolder, TokensRise, JobsRunOnce},
	RecoveryForced:      {OneHolder, TokensRise, JobsRunOnce},
	ListsDisjoint:       {OneHolder, TokensRise, JobsRunOnce},
	// A jump ends leases early, and also the wait in which a master's forgotten votes run out.
	MasterClockJumped: {OneHolder, TokensRise, JobsRunOnce},
	RecordUntraced:    {JobsRunOnce},
	ForceUntraced:     {OneHolder},
	LeaseUntraced:     {OneHolder},
	PauseShortened:    {OneHolder},
	AttemptOutlived:   {OneHolder},
	ClientClockBehind: {TokensRise},
}

// Circumstances says which excuses were the case for one breach. A judge leaves
// out those that its histories cannot bring about.
type Circumstances map[Excuse]bool

// Excuse returns the first of the circumstances, in the order of their texts, that excuses a breach of p.
func (c Circumstances) Excuse(p Promise) (first Excuse, excused bool) {
	for excuse, wasTheCase := range c {
		if wasTheCase && slices.Contains(covers[excuse], p) && (!excused || excuse < first) {
			first, excused = excuse, true
		}
	}
	return first, excused
}
