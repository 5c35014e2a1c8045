package upgrade

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
	"github.com/redfence/redfence/internal/engine/view"
)

// state is what format 1 stores of a master's membership.
type state struct {
	version string
	// obstacle is why the master cannot be upgraded, if anything.
	obstacle string
	// size is the number of seats, or else the word "sealed" or "spare". It is empty if the master knows of no group.
	size                 string
	admitted             bool
	nonce, seating, told string
}

// read makes the step look or begin.
func read(ctx context.Context, masters step.Membership, index int, name string) (state, error) {
	reply, err := masters.Run(ctx, index, script.Step{Of: steps(), Name: name})
	if err != nil {
		return state{}, err
	}
	return state{
		version: reply[0], obstacle: reply[1], size: reply[2], admitted: reply[3] == "1", nonce: reply[4], seating: reply[5], told: reply[6],
	}, nil
}

func (s state) isBegun() bool { return s.version != "" && s.version != "1" }

func (s state) parse() quorum.Status {
	seats, _ := strconv.Atoi(s.size) // a word gives 0, and the roster has the size then
	return view.StatusOf(script.Presence{Standing: s.standing(), Seats: seats, Nonce: s.nonce, Seating: s.seating, Told: s.told})
}

// isUnseated reports whether the first release admitted the master. That gave no seats, and left the seating of a later one as it was.
func (s state) isUnseated() bool {
	status := view.StatusOf(script.Presence{Nonce: s.nonce, Seating: s.seating})
	return s.admitted && (!status.SeatingIsCurrent() || status.Seating.Seat == quorum.NoSeat)
}

// standing is the master's in format 2, if it has not restarted.
func (s state) standing() string {
	switch {
	case s.nonce == "":
		return ""
	case s.size == "sealed" || s.size == "spare":
		return s.size
	case s.admitted && !s.isUnseated():
		return "member"
	default:
		return "marked"
	}
}

// status is what the master shows in format 2, if it has not restarted.
func (s state) status(peers []state) quorum.Status {
	status := s.parse()
	if status.Seats == 0 && s.size != "" {
		status.Seats = max(1, len(status.Seating.Roster.Seats))
	}
	status.Seating.Spare = status.Seating.Spare || s.size == "spare"
	for _, roster := range rostersOf(&status) {
		if roster.Since == 0 {
			roster.Lineup = lineupOf(*roster, peers)
		}
	}
	return status
}

func rostersOf(status *quorum.Status) []*quorum.Roster {
	rosters := []*quorum.Roster{&status.Seating.Roster, &status.Told.Roster}
	for _, next := range []*quorum.Proposal{status.Seating.Next, status.Told.Next} {
		if next != nil {
			rosters = append(rosters, &next.Roster)
		}
	}
	return rosters
}

// lineupOf completes a roster that the second release wrote, which dropped the lineup. Unless
// a peer has kept that, the servers count as having been the voters only since the roster's own epoch.
func lineupOf(roster quorum.Roster, peers []state) quorum.Lineup {
	for _, peer := range peers {
		for _, other := range rostersOf(new(peer.parse())) {
			if other.Group == roster.Group && other.Epoch == roster.Epoch && other.Since != 0 {
				return other.Lineup
			}
		}
	}
	return quorum.Lineup{Since: roster.Epoch, Before: len(roster.Seats)}
}

// finishing is the arguments of the step finish.
func (s state) finishing(peers []state) []string {
	status := s.status(peers)
	var size, unseated string
	var seating, told []byte
	if status.Seats > 0 {
		size = strconv.Itoa(status.Seats)
	}
	// Marshal cannot fail, since the values have only numbers and strings.
	if status.Seating.Roster.Group != "" {
		seating, _ = json.Marshal(status.Seating)
	}
	if status.Told.Roster.Group != "" {
		told, _ = json.Marshal(status.Told)
	}
	if s.isUnseated() {
		unseated = "1"
	}
	return []string{s.nonce, s.seating, s.standing(), size, string(seating), string(told), unseated}
}
