package doctor

import (
	"errors"
	"slices"

	"github.com/redfence/redfence/internal/quorum"
	"github.com/redfence/redfence/redlock"
)

// Votes is how a group stands.
type Votes struct {
	// Voters counts the masters that vote, or will as soon as a lock is asked for.
	Voters, Seats, Spares int
}

// Needed is how many votes a lock takes.
func (v Votes) Needed() int { return quorum.Of(v.Seats).Majority() }

// Votes counts the votes.
func (f Facts) Votes() Votes {
	votes := Votes{Seats: f.Masters[0].Seats}
	for _, m := range f.Masters {
		switch {
		case m.State == redlock.Member, m.State == redlock.Unused && !m.Stuck:
			votes.Voters++
		case m.State == redlock.Spare:
			votes.Spares++
		}
	}
	return votes
}

// Outage is a quorum error if no repair can give the group a quorum, and else nil.
func (f Facts) Outage() error {
	votes, hopeful := f.Votes(), 0
	outage := &redlock.QuorumError{Needed: votes.Needed(), Total: votes.Seats}
	for _, m := range f.Masters {
		if err := m.Obstacle(); err != nil {
			outage.Failures = append(outage.Failures, redlock.Failure{Master: m.Addr, Err: err})
		} else {
			hopeful++
		}
	}
	if hopeful >= outage.Needed {
		return nil
	}
	return outage
}

// Obstacle is why waiting for a repair will not make the master vote, or nil.
func (m Master) Obstacle() error {
	switch {
	case m.Stuck:
		return errors.New(m.Detail + " (see `redfence recover`)")
	case m.State == redlock.Spare:
		return errors.New("it is a spare, which votes only after `redfence resize`")
	default:
		return m.Err
	}
}

// Blank reports whether no master that answered has been in a group.
func (f Facts) Blank() bool {
	return !slices.ContainsFunc(f.Masters, func(m Master) bool { return m.Err == nil && m.State != redlock.Unused })
}
