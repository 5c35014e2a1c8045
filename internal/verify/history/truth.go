package history

import "maps"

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
	// begun says that the latest resize has admitted a server, and finished that it has admitted a majority.
	begun, finished bool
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
	return len(r.Seats) == servers.len() && f.serversOf(r)&^servers == 0
}

// learnLocked follows a change of one server's state.
func (w *world) learnLocked(server, group int) {
	s, t := w.stored[server][group], &w.truths[group]
	if _, known := w.owners[s.nonce]; !known && s.nonce != "" {
		w.owners = maps.Clone(w.owners)
		w.owners[s.nonce] = server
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

// shows reports whether s tells of the latest resize or, if there was none, of any past.
func (t truth) shows(s stored) bool { return s.size != "" && s.latestEpoch() >= t.resizedAt }

// informed reports whether a client has any way to know the truth of each
// group, from the servers that it reaches or from m, which may be nil. What a
// client does without that is excused.
func (c *checkpoint) informed(reached set, m *memory) bool {
	for group := range c.prefixes() {
		shownAt := func(at *checkpoint, servers set) bool {
			return (servers & at.running).where(func(server int) bool { return c.truths[group].shows(at.stored[server][group]) }) != 0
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
			return s.member() && !stale && !w.seats(r, t.voters)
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
			return s.member() && s.seating.Roster.Group != t.id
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
