package doctor

import (
	"errors"
	"slices"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/redlock"
)

// Votes is the masters of one group.
type Votes []Master

// Groups returns each group's masters.
func (f Facts) Groups() []Votes { return slices.Collect(slices.Chunk(Votes(f.Masters), f.listed)) }

// Worst is the group that is nearest to having no quorum.
func (f Facts) Worst() Votes {
	return slices.MinFunc(f.Groups(), func(a, b Votes) int { return (a.Voters() - a.Needed()) - (b.Voters() - b.Needed()) })
}

// Prefix is that of the group's keys.
func (v Votes) Prefix() string { return v[0].prefix }

// Seats is how many masters vote when the group is whole.
func (v Votes) Seats() int { return v[0].Seats }

// Needed is how many votes a lock takes.
func (v Votes) Needed() int { return quorum.Of(v.Seats()).Majority() }

// Voters counts the masters that vote, or will as soon as a lock is asked for.
func (v Votes) Voters() int { return v.count(Master.CanVote) }

// CanVote reports whether the master votes, or will once a lock is asked for.
func (m Master) CanVote() bool {
	return m.State == redlock.Member || (m.State == redlock.Unused && !m.Stuck)
}

// Quorum reports whether a lock can be had.
func (v Votes) Quorum() bool { return v.Voters() >= v.Needed() }

// Spares counts the masters that have no seat.
func (v Votes) Spares() int { return v.count(func(m Master) bool { return m.State == redlock.Spare }) }

// Blank reports whether no master that answered has been in a group.
func (v Votes) Blank() bool {
	return v.count(func(m Master) bool { return m.Err == nil && m.State != redlock.Unused }) == 0
}

func (v Votes) count(match func(Master) bool) int { return quorum.Where(v, match).Len() }

// Outage is a quorum error if no repair can give the group a quorum, and else nil.
func (v Votes) Outage() error {
	outage := &redlock.QuorumError{Needed: v.Needed(), Total: v.Seats()}
	for _, m := range v {
		if err := m.Obstacle(); err != nil {
			outage.Failures = append(outage.Failures, redlock.Failure{Master: m.Addr, Err: err})
		}
	}
	if len(v)-len(outage.Failures) >= outage.Needed {
		return nil
	}
	return outage
}

// Obstacle is why waiting for a repair will not make the master vote, or nil.
func (m Master) Obstacle() error {
	switch {
	case m.Stuck:
		return errors.New(m.Detail)
	case m.State == redlock.Spare:
		return errors.New("it is a spare, which votes only after `redfence resize`")
	default:
		return m.Err
	}
}
