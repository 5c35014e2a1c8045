package quorum

import "slices"

// A client can have evidence of several groups: if an address is mistyped, if it lists new
// servers that are in use, or if a client that could not know better has begun a second group.
// Nothing shows which of them its user means, so nothing here ranks them (G1, G3).

// contenders returns all that is known of each group that the client's list could be meant for.
// If those are more than one, the client must use none of them.
func contenders(masters []Presence, memory *Memory) []Past {
	groups := slices.Clone(memory.Membership.Contenders)
	for _, p := range masters {
		past := p.evidence()
		if at := slices.IndexFunc(groups, func(group Past) bool { return group.Roster.sameGroup(past.Roster) }); at >= 0 {
			groups[at] = groups[at].merge(past)
		} else if past.Roster.exists() {
			groups = append(groups, past)
		}
	}
	if len(groups) < 2 {
		return groups
	}
	// A server that is silent or blank could be of any group. So could a spare by now, since no round needs a fresh answer from it.
	spares := Where(masters, func(p Presence) bool { return p.Seating.Spare })
	unknown := spares | Where(masters, func(p Presence) bool { return !p.evidence().Roster.exists() })
	unknown = unknown&^Where(masters, func(p Presence) bool { return slices.ContainsFunc(groups, p.isAwaited) }) | memory.Outdated
	var possible, shown []Past
	for _, group := range groups {
		showing := Where(masters, func(p Presence) bool { return p.shows(group) })
		seated := Where(masters, func(p Presence) bool { return p.isAwaited(group) }) | showing&^unknown
		// A group that is only remembered is gone once all the servers that it was seen on show another.
		lastSeen := unknown &^ spares & Where(memory.LastSeating, func(s Seating) bool { return s.Roster.sameGroup(group.Roster) })
		if showing|seated|lastSeen != 0 && group.isMajority(seated|unknown) {
			possible = append(possible, group)
		}
		if showing != 0 {
			shown = append(shown, group)
		}
	}
	switch {
	case len(possible) > 0:
		return possible
	case len(shown) > 0:
		return shown
	default:
		return groups
	}
}

func (p Presence) shows(group Past) bool { return p.evidence().Roster.sameGroup(group.Roster) }

// isAwaited reports whether the group has a seat for the master, in its roster or in the next, that it has yet to take.
func (p Presence) isAwaited(group Past) bool {
	return p.awaitedBy(group.Roster) || (group.Next != nil && p.awaitedBy(group.Next.Roster))
}

// isMajority reports whether so many servers could be a majority of the group, before its resize or after.
func (p Past) isMajority(servers Set) bool {
	return p.Roster.size().IsMajority(servers) || (p.Next != nil && p.Next.Roster.size().IsMajority(servers))
}
