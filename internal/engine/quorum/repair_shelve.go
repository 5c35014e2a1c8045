package quorum

// shelve makes a spare of each master that the roster is known not to name,
// and tells the spares of a resize that they have missed.
//
// A spare never votes, so this cannot give a second holder. What it stores is
// the evidence that keeps a client with an old list from recovering a second
// group on it (G2). While a resize is under way, any of them may be a new member.
func (p planner) shelve() (Plan, bool) {
	informed := p.where(func(s Status) bool { return s.Standing == Spare && s.Seating.leftOutOf(p.Roster) })
	surplus := p.present.surplus & p.Usable() &^ informed
	return Plan{Case: Shelve, Admissions: p.unseat(surplus, Spare, p.Roster)}, surplus != 0 && p.Roster.exists() && p.Next == nil
}
