package quorum

// Stop is why no repair is safe.
type Stop uint8

const (
	// TooFewMembers means that too few members answer to copy from, and too few are marked to recover.
	TooFewMembers Stop = iota
	// TooFewToFound means that a new group lacks a majority of blank masters, or that one refuses to answer.
	TooFewToFound
	// ResizeCut means that a resize has begun, and that too few of its old or new masters answer.
	ResizeCut
	// ShortList means that the group has more seats than the list has servers.
	ShortList
	// Unrecognised means that nothing shows which of several servers a free seat is for.
	Unrecognised
	// OtherFormat means that all that shows a group is in a format that the client cannot use.
	OtherFormat
	// SeatTaken means that a listed server has been replaced by one that may be alive, and that the others are too few without it.
	SeatTaken
	// TwoGroups means that the list could be meant for either of two groups.
	TwoGroups
	// Twins means that two of the listed addresses lead to one server.
	Twins
	// OtherLayout means that the masters have the prefix in the other key layout.
	OtherLayout
)

func stuck(stop Stop) Plan { return Plan{Case: Stuck, Stop: stop} }

// halt stops a client that must write nothing, since it may be looking at the wrong group.
func (p planner) halt() (Plan, bool) {
	switch {
	case p.InOtherLayout():
		// The key layout belongs to the stored group (G3). A group in the other would not exclude it.
		return stuck(OtherLayout), true
	case p.showsOtherFormat() && !p.showsPast() && !p.force:
		// A mark would keep that format's clients from repairing a blank master.
		return stuck(OtherFormat), true
	case p.Twins() != 0:
		return stuck(Twins), true
	case p.Tied && !p.force:
		return stuck(TwoGroups), true
	case p.listIsShort() && (!p.force || !p.mayShrink()):
		return stuck(ShortList), true
	default:
		return Plan{}, false
	}
}

// Repeats is the masters that are the same server as another.
func Repeats(masters []Presence) Set {
	return Where(masters, func(p Presence) bool { return Where(masters, p.SameServer).Len() > 1 })
}

// Twins is the Repeats of the survey.
func (s Survey) Twins() Set { return Repeats(presencesOf(s.Statuses)) }

func (p planner) listIsShort() bool { return len(p.goal().roster.Seats) > p.Config.Listed }

// stop says why no case applies.
func (p planner) stop() Stop {
	switch {
	case !p.Used():
		return TooFewToFound
	case p.Next != nil:
		return ResizeCut
	case p.where(func(s Status) bool { return s.Told.Replaced }) != 0:
		return SeatTaken
	case p.Usable()&^p.present.sure()&^p.present.surplus != 0:
		return Unrecognised
	default:
		return TooFewMembers
	}
}
