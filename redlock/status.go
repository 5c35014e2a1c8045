package redlock

import (
	"context"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/master"
)

// MasterState says whether a master votes.
type MasterState string

const (
	// Member is a master that votes.
	Member MasterState = "member"
	// CatchingUp is a master that has lost its data or is new to the group. It
	// votes again once a client has repaired it.
	CatchingUp MasterState = "catching up"
	// Unused is a master of a group that has never granted a lock. Only Status reports it.
	Unused MasterState = "unused"
	// Failing is a master that does not answer, or answers with an error.
	Failing MasterState = "failing"
)

// MasterStatus is the health of one master.
type MasterStatus struct {
	Addr  string
	State MasterState
	Err   error // why it is Failing; the other fields are then zero

	Latency   time.Duration // of one call, with the connection if that was new
	ClockSkew time.Duration // its clock less this machine's
	// SeesRestarts is false if the master does not allow INFO. A restart from an
	// old snapshot, or the promotion of a replica, then goes unnoticed.
	SeesRestarts bool
}

// Status asks every master for its health, in the order they were given. It
// takes a second at most, and repairs nothing. The error says that two of the
// masters are the same server, or that the client is closed or ctx has ended.
func (c *Client) Status(ctx context.Context) ([]MasterStatus, error) {
	if ctx.Err() != nil {
		return nil, interrupted(ctx, nil)
	}
	if c.isClosed() {
		return nil, ErrClosed
	}
	reports := c.masters.Reports(ctx)
	used := slices.ContainsFunc(reports, func(r master.Report) bool { return r.Past })
	statuses := make([]MasterStatus, c.n)
	for i, report := range reports {
		statuses[i] = MasterStatus{
			Addr: c.masters.Name(i), State: stateOf(statusError(report.Status)), Err: report.Err,
			Latency: report.Latency, ClockSkew: report.Skew, SeesRestarts: report.SeesRestarts,
		}
		if report.Outsider() && !used {
			statuses[i].State = Unused
		}
	}
	return statuses, c.twins()
}
