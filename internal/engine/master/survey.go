package master

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/quorum"
)

// surveyGrace is how much longer the others get once enough masters have answered.
const surveyGrace = 50 * time.Millisecond

// Report is a master's status, and how it was read.
type Report struct {
	quorum.Status
	Latency time.Duration // of this call
	Skew    time.Duration // its clock less ours
}

// Reports asks every master for its status. It waits about a second, or until
// soon after there is enough.
func (g *Links) Reports(ctx context.Context, enough func(answered, members quorum.Set) bool) []Report {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reports := make([]Report, len(g.lanes))
	finished := make(chan int, len(reports))
	var calls sync.WaitGroup
	for i := range g.lanes {
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, lane.MinStall+g.stall(i))
			defer cancel()
			// With a second key, as every lock has, a Cluster behind a plain address refuses this as it would a lock.
			reports[i] = g.report(ctx, step{Ref: Ref{Master: i}, name: "status", keys: []string{g.Layout().Waiters}})
			finished <- i
		})
	}
	var answered, members quorum.Set
	var grace *time.Timer
	for range reports {
		i := <-finished
		answered |= quorum.Only(i)
		if reports[i].Standing == quorum.Member {
			members |= quorum.Only(i)
		}
		if grace == nil && enough(answered, members) {
			grace = time.AfterFunc(surveyGrace+reports[i].Latency/2, cancel)
			defer grace.Stop()
		}
	}
	calls.Wait()
	return reports
}

func (g *Links) report(ctx context.Context, s step) Report {
	start := time.Now()
	a, err := g.run(ctx, s)
	latency := time.Since(start)
	if err == nil {
		err = a.refusal
	}
	var status quorum.Status
	if err == nil {
		status = g.view.parseStatus(a.Presence)
		if status.Seats == 0 && s.name == "status" {
			status.OtherLayout, err = g.hasOtherLayout(ctx, s.Master)
		}
	}
	if err != nil {
		if !errors.Is(err, ErrSilent) && !errors.Is(err, lane.ErrClosed) && !errors.Is(err, ErrMoved) {
			g.view.failed(s.Master, err)
		}
		return Report{Status: Unusable(err)}
	}
	reply := asFields(a.Results)
	status.MarkAge, status.Contested, status.Floor, status.Peak = reply.millis(0), reply[1] == "1", reply.number(2), reply.number(3)
	status.Promoted = reply[5] == "1"
	return Report{Status: status, Latency: latency, Skew: time.UnixMilli(reply.number(4)).Sub(start.Add(latency / 2))}
}

// Unusable is the status of a master that has failed with err.
func Unusable(err error) quorum.Status {
	return quorum.Status{Err: Explain(err), Refused: Answered(err), Foreign: errors.Is(err, ErrFormat) || errors.Is(err, ErrOutdated)}
}

// hasOtherLayout looks for the prefix in the other key layout.
func (g *Links) hasOtherLayout(ctx context.Context, master int) (bool, error) {
	if len(g.config.OtherLayout) == 0 {
		return false, nil
	}
	s := g.servers[master]
	return aside(ctx, g, s.current().steps[step{name: "status"}.purpose(ctx)], quorum.VoteLifetime, func(context.Context) (bool, error) {
		return s.hasGroupAt(g.ctx, g.config.OtherLayout)
	})
}

// Mark carries out one marking of a plan, and returns the master's status.
func (g *Links) Mark(ctx context.Context, survey quorum.Survey, plan quorum.Plan, mark quorum.Marking) quorum.Status {
	const nonceLength = 10
	before := survey.Statuses[mark.Master]
	s := step{Ref: Ref{Master: mark.Master}, name: "mark", args: []string{rand.Text()[:nonceLength], flag(mark.Contested), flag(mark.Forget), "0"}}
	if mark.Demote {
		s.Ref = RefTo(mark.Master, before)
	}
	if mark.Tell {
		var told []byte
		if plan.Past.Roster.Seats != nil {
			// Marshal cannot fail, since the value has only numbers and strings.
			told, _ = json.Marshal(plan.Telling(mark))
		}
		s.args = append(s.args[:3], strconv.Itoa(plan.Seats), itoa(survey.LongestLease().Milliseconds()), itoa(survey.Peak()), string(told), before.StoredTold)
	}
	return g.report(ctx, s).Status
}

func flag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

// Redial has the next calls to master made on new connections, which follow its address to where it leads now.
func (g *Links) Redial(master int) {
	s := g.servers[master]
	s.goRound(g.ctx, s.current(), true, "")
}

// Admission is what a master stores beside its seating.
type Admission struct {
	Floor  int64
	MaxTTL time.Duration
}

// Change gives a master a new standing and seating, and returns how to name it from now on.
func (g *Links) Change(ctx context.Context, ref Ref, change quorum.Change, admission Admission) (Ref, error) {
	// Marshal cannot fail, since the value has only numbers and strings.
	seating, _ := json.Marshal(change.Seating)
	_, err := g.ask(ctx, step{Ref: ref, name: "change", args: []string{
		standingNames[change.Standing], string(seating), strconv.Itoa(len(change.Seating.Roster.Seats)),
		itoa(admission.Floor), itoa(admission.MaxTTL.Milliseconds()),
	}})
	ref.expects[0], ref.expects[2] = standingNames[change.Standing], string(seating)
	return ref, err
}

// Reserve keeps other clients from repairing a master for d, or fails with
// ErrBusy. It saves work; safety does not depend on it.
func (g *Links) Reserve(ctx context.Context, master int, d time.Duration) error {
	if _, err := g.ask(ctx, step{Ref: Ref{Master: master}, name: "reserve", args: []string{g.config.ClientID, itoa(d.Milliseconds())}}); err != nil {
		return &StepError{Master: master, Name: g.Name(master), Err: err}
	}
	return nil
}
