package redlock

import (
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/master"
)

// MasterState says whether a master votes.
type MasterState string

const (
	// Member is a master that votes.
	Member MasterState = "member"
	// CatchingUp is a master that has lost its data, is new to the group or
	// waits for its upgrade. It votes again once a client has repaired it.
	CatchingUp MasterState = "catching up"
	// Unused is a master of a group that has never granted a lock. Only Status reports it.
	Unused MasterState = "unused"
	// Spare is a master that belongs to the group and has no seat, before or after a Resize.
	Spare MasterState = "spare"
	// Failing is a master that does not answer, answers with an error, refuses
	// writes, or belongs to another group.
	Failing MasterState = "failing"
)

// MasterStatus is the health of one master.
type MasterStatus struct {
	Addr  string
	Group string // the prefix of one of a Cluster's groups, each of which has a status; else empty
	State MasterState
	Err   error // why it is Failing; the fields below, except Seats, are then zero

	Latency   time.Duration // of one call, with the connection if that was new
	ClockSkew time.Duration // its clock less this machine's
	// SeesRestarts is false if the master shows no identity in INFO.
	// Such a master is Failing, unless the client has WithoutMembership.
	SeesRestarts bool

	Seats int // how many masters of the group vote when it is whole
	Seat  int // of a Member, from 1

	// For a Member: Began is "founded", "recovered" or "founded or recovered", which
	// happened to the group at the time Since. Locks and job records from before may have been lost then.
	Began string
	Since time.Time

	// For a master that is CatchingUp or Unused:
	CatchUp time.Duration // how long a repair must wait before it copies
	Stuck   bool          // no repair is safe until more masters answer, unless a recovery is forced
	Detail  string        // what it waits for, in words
}

// Status asks every master for its health, in the order they were given. It
// takes about a second at most, and repairs nothing. The error says that two of the
// masters are the same server, or that the client is closed or ctx has ended.
func (c *Client) Status(ctx context.Context) ([]MasterStatus, error) {
	found, err := engine.Gather(c.engine(), func(g *engine.Group) ([]engine.Status, error) { return g.Status(ctx) })
	var statuses []MasterStatus
	for _, s := range found {
		status := MasterStatus{
			Addr: s.Addr, Group: s.Group, State: stateOf(s.Cause), Latency: s.Latency, ClockSkew: s.Skew, SeesRestarts: s.Run != "",
			Seats: s.Seats, Seat: s.Seat + 1, CatchUp: s.CatchUp, Stuck: s.Stuck, Began: string(s.Began), Since: s.Since,
		}
		switch status.State {
		case Failing:
			status = MasterStatus{Addr: s.Addr, Group: s.Group, State: Failing, Err: s.Cause, Seats: s.Seats}
		case CatchingUp:
			status.Detail = s.Cause.Error()
			if s.Unused {
				status.State = Unused
			}
		}
		statuses = append(statuses, status)
	}
	if errors.Is(err, master.ErrLayout) {
		err = nil // each master's Err says so
	}
	return statuses, err
}
