package step

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/view"
)

// surveyGrace is how much longer the others get once enough masters have answered.
const surveyGrace = 50 * time.Millisecond

// Membership reads and changes how the masters stand in their group.
type Membership struct {
	// View has taken in each answer by the time that its step returns.
	View *view.View

	runner   *Runner
	clientID string
	// otherLayout has the state keys that the same prefix would have in the other key layout.
	otherLayout []string
}

// NewMembership returns the membership of the masters of runner.
func NewMembership(runner *Runner, clientID string, otherLayout []string) Membership {
	return Membership{View: runner.View, runner: runner, clientID: clientID, otherLayout: otherLayout}
}

// Layout names the group's keys.
func (m Membership) Layout() *script.Layout { return &m.runner.Caller.Layout }

// Report is a master's status, and how it was read.
type Report struct {
	quorum.Status
	Latency time.Duration // of this call
	Skew    time.Duration // its clock less ours
}

// Reports asks every master for its status. It waits about a second, or until
// soon after there is enough.
func (m Membership) Reports(ctx context.Context, enough func(answered, members quorum.Set) bool) []Report {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reports := make([]Report, len(m.runner.Servers))
	finished := make(chan int, len(reports))
	var calls sync.WaitGroup
	for i := range m.runner.Servers {
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, lane.MinStall+m.runner.Stall(i))
			defer cancel()
			// With a second key, as every lock has, a Cluster behind a plain address refuses this as it would a lock.
			reports[i] = m.report(ctx, step{Ref: Ref{Master: i}, name: "status", keys: []string{m.Layout().Waiters}})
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

func (m Membership) report(ctx context.Context, s step) Report {
	start := time.Now()
	a, err := m.runner.run(ctx, s)
	latency := time.Since(start)
	if err == nil {
		err = a.Refused
	}
	var status quorum.Status
	if err == nil {
		status = m.View.ParseStatus(a.Presence)
		if status.Seats == 0 && s.name == "status" {
			status.OtherLayout, err = m.hasOtherLayout(ctx, s.Master)
		}
	}
	if err != nil {
		if !errors.Is(err, master.ErrSilent) && !errors.Is(err, lane.ErrClosed) && !errors.Is(err, master.ErrMoved) {
			m.View.Failed(s.Master, err)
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
	return quorum.Status{Err: err, Refused: master.Answered(err), Foreign: errors.Is(err, master.ErrFormat) || errors.Is(err, master.ErrOutdated)}
}

// hasOtherLayout looks for the prefix in the other key layout.
func (m Membership) hasOtherLayout(ctx context.Context, index int) (bool, error) {
	if len(m.otherLayout) == 0 {
		return false, nil
	}
	server, patience := m.runner.Servers[index], master.Patience{Limit: quorum.VoteLifetime, Stall: m.runner.Stall(index)}
	return master.Aside(ctx, server, step{name: "status"}.purpose(ctx), patience, func(context.Context) (bool, error) {
		return server.HasGroupAt(m.otherLayout)
	})
}

// Mark carries out one marking of a plan, and returns the master's status.
func (m Membership) Mark(ctx context.Context, survey quorum.Survey, plan quorum.Plan, mark quorum.Marking) quorum.Status {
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
		s.args = append(s.args[:3], strconv.Itoa(plan.Seats), itoa(survey.LongestLease().Milliseconds()), itoa(survey.Peak()), string(told), before.StoredTold, itoa(survey.Lead()))
	}
	return m.report(ctx, s).Status
}

func flag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

// Redial has the next calls to master made on new connections, which follow its address to where it leads now.
func (m Membership) Redial(index int) { m.runner.Servers[index].Redial() }

// Run makes a step of another script than repair.lua, and returns the strings of its reply.
func (m Membership) Run(ctx context.Context, index int, s script.Step) ([]string, error) {
	return m.runner.ask(ctx, step{Ref: Ref{Master: index}, of: s.Of, name: s.Name, keys: s.Keys, args: s.Args, paged: true})
}

// Admission is what a master stores beside its seating.
type Admission struct {
	Floor, Lead int64
	MaxTTL      time.Duration
}

// Change gives a master a new standing and seating, and returns how to name it from now on.
func (m Membership) Change(ctx context.Context, ref Ref, change quorum.Change, admission Admission) (Ref, error) {
	// Marshal cannot fail, since the value has only numbers and strings.
	seating, _ := json.Marshal(change.Seating)
	_, err := m.runner.ask(ctx, step{Ref: ref, name: "change", args: []string{
		view.StandingNames[change.Standing], string(seating), strconv.Itoa(len(change.Seating.Roster.Seats)),
		itoa(admission.Floor), itoa(admission.MaxTTL.Milliseconds()), itoa(admission.Lead),
	}})
	ref.expects[0], ref.expects[2] = view.StandingNames[change.Standing], string(seating)
	return ref, err
}

// Reserve keeps other clients from repairing a master for d, or fails with
// ErrBusy. It saves work; safety does not depend on it.
func (m Membership) Reserve(ctx context.Context, index int, d time.Duration) error {
	if _, err := m.runner.ask(ctx, step{Ref: Ref{Master: index}, name: "reserve", args: []string{m.clientID, itoa(d.Milliseconds())}}); err != nil {
		return &master.StepError{Master: index, Name: m.View.Name(index), Err: err}
	}
	return nil
}
