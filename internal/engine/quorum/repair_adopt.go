package quorum

// adopt admits the masters that the roster's epoch began with, and that the
// client who began it did not get to.
//
// It is safe with no copy and no wait, because a roster is in force only after
// the copy to all of its first occupants has ended, and because a master keeps
// its nonce only while it loses nothing. Such a master is like a member that
// has been out of reach since the epoch began.
func (p planner) adopt() (Plan, bool) {
	behind := p.awaitedBy(p.Roster)
	return Plan{Case: Adopt, Admissions: p.admit(behind, p.Roster)}, behind != 0 && !p.Chosen
}
