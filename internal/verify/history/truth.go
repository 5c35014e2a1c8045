package history

import (
	"maps"
	"slices"

	"github.com/redfence/redfence/internal/verify/promise"
)

// truth is what has really happened to one group. The search learns it by
// watching every write, and no restart makes it forget.
type truth struct {
	id     string
	voters set
	// former is the voters that the latest resize sealed.
	former set
	// proposed is the servers of a resize that has begun and is not chosen.
	proposed      set
	proposedEpoch int64
	// resizedAt is the epoch that the latest resize began, or 0.
	resizedAt int64
	// adoptedAt is the epoch in which it took the place of an earlier true group, or 0.
	adoptedAt int64
	// begun says that the latest resize has admitted a server, and finished that it has admitted a majority.
	begun, finished bool
	// rivalsForASeat are two servers that different clients list in one place. Either may have the
	// seat, and displaced is the one that has lost it to the other, by the roster whose rank is seatedAt.
	rivalsForASeat, displaced set
	seatedAt                  [2]int64
}

// branch is a group beside the true one. It has another id, or has gone on
// from the servers that a resize has left, in the epochs from the given one.
type branch struct {
	group       string
	since, from int64
}

func (f *facts) isOther(r roster, group int) bool {
	return slices.ContainsFunc(f.others, func(b branch) bool {
		return b.group == r.Group && (b.group != f.truths[group].id || (b.since == r.Since && r.Epoch >= b.from))
	})
}

// strangers is the servers whose state is of another group.
func (c *checkpoint) strangers() (servers set) {
	for group := range c.prefixes() {
		servers |= everyServer.where(func(server int) bool { return c.isOther(c.stored[server][group].roster(), group) })
	}
	return servers
}

// succeed follows an event in which a client that could not know of the true group has taken most of its
// voters into another. That is excused. The true group can never grant again, so the other takes its place.
func (w *world) succeed() {
	c := w.checkpoint()
	taken := c.strangers() & c.voters()
	if w.uninformed == 0 || !taken.isMajorityOf(c.voters()) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for group := range w.prefixes() {
		id := w.stored[taken.lowest()][group].roster().Group
		var latest roster
		for _, stored := range w.stored {
			if r := stored[group].seating.Roster; stored[group].member() && r.Group == id && r.Epoch > latest.Epoch {
				latest = r
			}
		}
		if latest.Group != "" {
			w.others = slices.DeleteFunc(slices.Clone(w.others), func(b branch) bool { return b.group == id })
			w.adoptLocked(latest, group)
		}
	}
	w.useList(w.uninformed | w.voters())
}

// follows reports whether r is of this group, on the servers of its latest resize.
func (t truth) follows(r roster) bool {
	return r.Group == t.id && r.Since >= t.resizedAt && r.Epoch >= t.adoptedAt
}

// branchLocked follows a client that has begun a group because it could not know of the true one.
// That is excused. If it lists every server, nothing else is left, and its group is the true one from now on.
func (w *world) branchLocked(r roster, group int) {
	if w.uninformed == w.list {
		w.adoptLocked(r, group)
		return
	}
	w.excused, w.others = true, append(slices.Clip(w.others), branch{group: r.Group, since: r.Since, from: r.Epoch})
}

// adoptLocked makes the group of r the true one. The stakes in the one before are void, since their holder was silent.
func (w *world) adoptLocked(r roster, group int) {
	t := &w.truths[group]
	w.excused = true
	w.others = append(slices.Clip(w.others), branch{group: t.id, since: t.resizedAt, from: t.resizedAt})
	voters := w.serversOf(r)
	for _, known := range []set{w.list, w.uninformed, t.former} {
		if w.seats(r, known) {
			voters = known
		}
	}
	*t = truth{id: r.Group, voters: voters, adoptedAt: r.Epoch, begun: true, finished: true, rivalsForASeat: t.rivalsForASeat}
	// The client may have listed another server in the place of a member, which then rejoined in its seat.
	for server := range (everyServer &^ voters).each() {
		if s := w.stored[server][group]; s.member() && s.seating.Roster.Group == r.Group && s.seating.Roster.Epoch == r.Epoch {
			t.rivalsForASeat, t.displaced = only(server)|voters&^w.serversOf(s.seating.Roster), only(server)
		}
	}
	if r.Before != 0 {
		t.resizedAt = r.Since
	}
	w.stakes.until = w.now()
}

func (f *facts) serversOf(r roster) (servers set) {
	for _, seat := range r.Seats {
		if server, known := f.owners[seat.Nonce]; known {
			servers |= only(server)
		}
	}
	return servers
}

// seats reports whether r is a roster for exactly these servers, though some seats may be vacant.
func (f *facts) seats(r roster, servers set) bool {
	return len(r.Seats) == servers.len() && f.serversOf(r)&^servers&^f.truths[0].rivalsForASeat == 0
}

// learnLocked follows a change of one server's state.
func (w *world) learnLocked(server, group int) {
	s, t := w.stored[server][group], &w.truths[group]
	if _, known := w.owners[s.nonce]; !known && s.nonce != "" {
		w.owners = maps.Clone(w.owners)
		w.owners[s.nonce] = server
	}
	if w.isOther(s.roster(), group) {
		return
	}
	if r := s.seating.Roster; s.member() && t.id != "" && !t.follows(r) && w.uninformed.has(server) && (r.Group != t.id || r.Epoch > t.resizedAt) {
		w.branchLocked(r, group)
		return
	}
	if r := s.seating.Roster; s.member() && slices.Compare(r.rank(), t.seatedAt[:]) > 0 {
		if seated := w.serversOf(r) & t.rivalsForASeat; seated.len() == 1 {
			t.displaced, t.seatedAt = t.rivalsForASeat&^seated, [2]int64(r.rank())
		}
	}
	chosen := false
	switch next, now := s.seating.Next, s.seating.Roster; {
	case s.sealed() && next != nil && next.Roster.Epoch > t.resizedAt:
		t.proposed, t.proposedEpoch = w.serversOf(next.Roster), next.Roster.Epoch
		chosen = w.running.where(func(other int) bool {
			o := w.stored[other][group]
			return o.sealed() && o.seating.Next != nil && o.seating.Next.Ballot == next.Ballot
		}).isMajorityOf(t.voters)
	case s.member() && t.id == "":
		t.id = now.Group
	case s.member() && t.proposed != 0:
		// A Recover may finish a resize that only a minority had accepted.
		chosen = now.Epoch >= t.proposedEpoch && w.seats(now, t.proposed) && !w.seats(now, t.voters)
	}
	if chosen {
		*t = truth{id: t.id, voters: t.proposed, former: t.voters, resizedAt: t.proposedEpoch}
	}
	admitted := w.running.where(func(other int) bool {
		o := w.stored[other][group]
		return o.member() && o.seating.Roster.Epoch >= t.resizedAt
	})
	t.begun, t.finished = t.begun || admitted != 0, t.finished || admitted.isMajorityOf(t.voters)
}

// shows reports whether s tells of the group, and of its latest resize or replacement.
func (f *facts) shows(s stored, group int) bool {
	t := f.truths[group]
	return s.size != "" && slices.ContainsFunc(s.rosters(), func(r roster) bool { return t.follows(r) && !f.isOther(r, group) && f.serversOf(r)&t.displaced == 0 })
}

// ignorance has the excuses of a client that is not informed.
func (c *checkpoint) ignorance(reached set, m *memory) promise.Circumstances {
	t, ignorant := c.truths[0], !c.informed(reached, m)
	changed := t.resizedAt != 0 || t.displaced != 0
	return promise.Circumstances{
		promise.GroupUntraced: ignorant && !changed, promise.ChangeUntraced: ignorant && changed,
		promise.ListsDisjoint: ignorant && reached&c.strangers() != 0,
	}
}

// leadsToOldPrimary reports whether reached has a server that another has replaced under its address, and that has
// lost its stay before any client found the two alive together. Nothing tells it from its successor after a restart.
func (c *checkpoint) leadsToOldPrimary(reached set) bool {
	t := c.truths[0]
	oneAddress := t.rivalsForASeat != 0 && c.addresses[t.rivalsForASeat.lowest()] == c.addresses[t.rivalsForASeat.last(1).lowest()]
	return oneAddress && (reached&t.displaced).where(func(server int) bool {
		s := c.stored[server][0]
		return (!s.current || !s.admitted) && !s.told.Replaced
	}) != 0
}

// informed reports whether a client has any way to know the truth of each
// group, from the servers that it reaches or from m, which may be nil.
func (c *checkpoint) informed(reached set, m *memory) bool {
	for group := range c.prefixes() {
		shownAt := func(at *checkpoint, servers set) bool {
			return (servers & at.running).where(func(server int) bool { return c.shows(at.stored[server][group], group) }) != 0
		}
		if !shownAt(c, reached) && (m == nil || !shownAt(m.saw, m.list)) {
			return false
		}
	}
	return true
}

// voters is those of the first group, which is how the operator thinks of them all.
func (f *facts) voters() set { return f.truths[0].voters }

// currentLists are the lists that clients rightly have: the operator's, and
// once a resize is finished the one without the spares.
func (f *facts) currentLists() []set {
	for group := range f.prefixes() {
		if t := f.truths[group]; t.resizedAt == 0 || !t.finished || t.proposed != 0 || t.voters != f.voters() || t.voters == f.list {
			return []set{f.list}
		}
	}
	return []set{f.list, f.voters()}
}

// mustGrant reports whether enough of list works for every group to grant, if need be after ForceRecover.
func (f *facts) mustGrant(list set) bool {
	for group := range f.prefixes() {
		t, working := f.truths[group], f.working()&list
		if !working.isMajorityOf(t.voters) && !t.reopens(list, working) {
			return false
		}
	}
	return true
}

// reopens reports whether ForceRecover must take the group back to the servers
// that the latest resize sealed. Once a new master has been admitted, a list of
// just those servers is how the operator asks for that.
func (t truth) reopens(list, working set) bool {
	return t.former != 0 && working.isMajorityOf(t.former) && (list == t.former || !t.begun)
}

// misplaced returns the servers that vote under a roster that has
// another size than the true one, or a seat for a server that should have none.
func (w *world) misplaced() (servers set) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for group := range w.prefixes() {
		t := w.truths[group]
		servers |= w.running.where(func(server int) bool {
			s := w.stored[server][group]
			r := s.seating.Roster
			// A member that slept through a resize is harmless while the others are sealed.
			stale := r.Group == t.id && r.Epoch < t.resizedAt
			return s.member() && !stale && !w.isOther(r, group) && !w.seats(r, t.voters)
		})
	}
	return servers
}

// renamed returns the voters that are members of a group with another id.
func (c *checkpoint) renamed() (servers set) {
	for group := range c.prefixes() {
		t := c.truths[group]
		servers |= (t.voters & c.running).where(func(server int) bool {
			s := c.stored[server][group]
			return s.member() && s.seating.Roster.Group != t.id && !c.isOther(s.seating.Roster, group)
		})
	}
	return servers
}

// acceptForce takes the word of an operator who has forced a group onto other
// servers, because too few of its voters work.
func (w *world) acceptForce(list set) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for group := range w.prefixes() {
		t := &w.truths[group]
		for server := range (w.running & list).each() {
			s := w.stored[server][group]
			r := s.seating.Roster
			if w.working().isMajorityOf(t.voters) || !s.member() || r.Since <= t.resizedAt || w.seats(r, t.voters) {
				continue
			}
			forced := w.serversOf(r)
			if w.seats(r, t.former) {
				forced = t.former
			}
			// As its warning says, the operator then stops the masters that it has left out.
			w.stopLocked(t.voters &^ forced)
			*t = truth{id: t.id, voters: forced, resizedAt: r.Since, begun: true, finished: true}
		}
	}
}
