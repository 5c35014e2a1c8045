package quorum

import (
	"cmp"
	"slices"
)

// contender is one of the groups that a client has evidence of. There are
// several if an address is mistyped, if founders raced, or if a new group was
// founded where every trace of the old one was gone.
type contender struct {
	Past
	// seats is how many masters have or had a seat in it, and admitted how many
	// still have. A spare is neither, so spares cannot outvote a group.
	seats, admitted int
	// established says that the client has seen a majority of it vote.
	established bool
}

func (c contender) shown() bool { return c.seats >= c.Roster.size().Majority() }

// rank orders contenders. One that shows a majority of its seats beats one that
// does not. Short of that the client stays with the group that it has used, so
// that one mistyped address cannot lead it away.
func (c contender) rank() []int64 {
	rank := []int64{0, 0, 0, int64(c.seats), c.Roster.Epoch}
	if c.admitted >= c.Roster.size().Majority() {
		rank[0] = 1
	}
	if c.shown() {
		rank[1] = int64(c.seats)
	}
	if c.established {
		rank[2] = 1
	}
	return rank
}

// leadingGroup returns all that is known of the client's group. Within one
// group, the highest epoch wins however few masters show it. tied says that the
// list has as much of another group, so that neither may be used.
func leadingGroup(masters []Presence, memory *Memory) (leader Past, tied bool) {
	var contenders []contender
	add := func(past Past) {
		if at := slices.IndexFunc(contenders, func(c contender) bool { return c.Roster.Group == past.Roster.Group }); at >= 0 {
			contenders[at].Past = contenders[at].merge(past)
		} else if past.Roster.exists() {
			contenders = append(contenders, contender{Past: past, established: past.Roster.Group == memory.Established})
		}
	}
	add(memory.Membership.Past)
	for _, p := range masters {
		add(p.evidence())
	}
	if len(contenders) == 0 {
		return Past{}, false
	}
	for i := range contenders {
		c := &contenders[i]
		seated := Where(masters, func(p Presence) bool { return p.Seating.Roster.Group == c.Roster.Group && p.Seating.Seat != NoSeat })
		c.seats = (seated | Where(masters, func(p Presence) bool { return p.awaitedBy(c.Roster) })).Len()
		c.admitted = (seated & Where(masters, Presence.hasSeat)).Len()
	}
	slices.SortFunc(contenders, func(a, b contender) int {
		return cmp.Or(slices.Compare(b.rank(), a.rank()), cmp.Compare(a.Roster.Group, b.Roster.Group))
	})
	first := contenders[0]
	tied = slices.ContainsFunc(contenders[1:], func(c contender) bool { return c.shown() && c.seats >= first.seats })
	return first.countAcceptances(masters), tied
}
