package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/repair"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/step"
)

// Status is the health of one master.
type Status struct {
	step.Report
	Addr    string
	Group   string
	Cause   error // why it does not vote
	Unused  bool
	Seat    int // quorum.NoSeat if it has none
	Seats   int
	CatchUp time.Duration
	Stuck   bool
	// Began says how the group last began to grant, at the time Since. Both are zero unless the master votes.
	Began quorum.Beginning
	Since time.Time
}

// Status asks every master how it stands, and says what a repair would do. It changes nothing.
func (g *Group) Status(ctx context.Context) (statuses []Status, err error) {
	if ctx.Err() != nil {
		return nil, round.Interrupted(ctx, nil)
	}
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		survey, reports := repair.Survey(ctx, g.masters.Membership, g.masters.View.Electorate().All(), true)
		if g.rounds.IsClosed() {
			return round.ErrClosed
		}
		plan := survey.Forecast(time.Now().UnixMicro())
		for i, report := range reports {
			s := Status{Report: report, Addr: g.masters.View.Name(i), Group: g.shard, Cause: repair.Cause(survey, i), Seat: quorum.NoSeat, Seats: survey.Config.Seats}
			if survey.Voters.Has(i) {
				s.Seat, s.Began, s.Since = survey.SeatOf(i), survey.Roster.Beginning(), time.UnixMicro(report.Floor)
			}
			if errors.Is(s.Cause, master.ErrOutsider) && report.Err == nil {
				s.Cause = repair.Explain(repair.Progress{Survey: survey, Plan: plan}, i, plan.Wait)
				s.Unused, s.CatchUp, s.Stuck = !survey.Used(), plan.Wait, plan.Case == quorum.Stuck
			}
			statuses = append(statuses, s)
		}
		return cmp.Or(g.rounds.Twins(), repair.LayoutError(survey))
	})
	return statuses, err
}

// Repair returns once the group is whole.
func (g *Group) Repair(ctx context.Context) error { return g.untilClosed(ctx, g.repairer.UntilWhole) }

// ForceRecover recovers the group from whatever answers.
func (g *Group) ForceRecover(ctx context.Context) error { return g.untilClosed(ctx, g.repairer.Force) }
