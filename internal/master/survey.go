package master

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/internal/quorum"
)

const (
	// surveyLimit is how long a master that matters gets to answer.
	surveyLimit = time.Second
	// surveyGrace is how much longer the others get.
	surveyGrace = 50 * time.Millisecond
)

// Report is a master's status, and how it was read.
type Report struct {
	quorum.Status
	SeesRestarts bool          // INFO is allowed, so the run_id is checked
	Latency      time.Duration // of this call
	Skew         time.Duration // its clock less ours
}

// Reports asks every master for its status, and waits for them all, within a limit.
func (g *Group) Reports(ctx context.Context) []Report {
	return g.collect(ctx, func(quorum.Set, quorum.Set) bool { return false })
}

// Greet connects to the masters, and waits for a majority and a moment more.
// It reports whether any master answered.
func (g *Group) Greet(ctx context.Context) bool {
	reports := g.collect(ctx, func(answered, _ quorum.Set) bool { return answered.Len() >= quorum.Size(g.Len()) })
	return slices.ContainsFunc(reports, func(r Report) bool { return r.Err == nil })
}

// Survey implements quorum.Masters.
func (g *Group) Survey(ctx context.Context, await quorum.Set) []quorum.Status {
	var suspects quorum.Set // far away or not, these are what the survey is for
	for i := range g.lanes {
		if errors.Is(g.Cause(i), ErrOutsider) {
			suspects |= quorum.Only(i)
		}
	}
	reports := g.collect(ctx, func(answered, members quorum.Set) bool {
		return await&^answered == 0 || suspects&await&^answered == 0 && members.Len() >= quorum.Blocking(g.Len())
	})
	statuses := make([]quorum.Status, len(reports))
	for i, report := range reports {
		statuses[i] = report.Status
	}
	return statuses
}

// collect reads every status, giving up on the rest soon after it has enough.
func (g *Group) collect(ctx context.Context, enough func(answered, members quorum.Set) bool) []Report {
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	reports := make([]Report, g.Len())
	finished := make(chan int, g.Len())
	var calls errgroup.Group
	for i := range reports {
		calls.Go(func() error {
			reports[i] = g.report(ctx, step{name: "status", master: i})
			finished <- i
			return nil
		})
	}
	var answered, members quorum.Set
	var grace *time.Timer
	for range reports {
		i := <-finished
		answered |= quorum.Only(i)
		if reports[i].Member {
			members |= quorum.Only(i)
		}
		if grace == nil && enough(answered, members) {
			grace = time.AfterFunc(surveyGrace, cancel)
			defer grace.Stop()
		}
	}
	_ = calls.Wait() // a failure is in its master's report
	return reports
}

func (g *Group) report(ctx context.Context, s step) Report {
	start := time.Now()
	reply, err := g.aside(ctx, s)
	latency := time.Since(start)
	if err == nil && g.checkedSize != 0 && reply[2] != "" && reply[2] != strconv.Itoa(g.checkedSize) {
		err = sizeError(reply[2])
	}
	if err != nil {
		if !errors.Is(err, ErrSilent) && !errors.Is(err, errClosed) {
			g.health.failed(s.master, err)
		}
		// State that this client cannot use still shows that the group is not new.
		return Report{Status: quorum.Status{Err: err, Past: errors.Is(err, ErrFormat) || errors.Is(err, ErrSize)}}
	}
	status := quorum.Status{
		Member:  reply[1] == "1" || g.checkedSize == 0,
		Past:    reply[2] != "",
		Nonce:   reply[3],
		MarkAge: reply.millis(4),
		Cohort:  strings.Fields(reply[5]),
		Floor:   reply.number(6),
		MaxTTL:  reply.millis(7),
	}
	// Only a lane's answers start a repair, so that looking changes nothing.
	g.health.surveyed(s.master, reply[0], status.Member)
	skew := time.UnixMilli(reply.number(8)).Sub(start.Add(latency / 2))
	return Report{Status: status, SeesRestarts: reply[0] != noRun, Latency: latency, Skew: skew}
}

// Mark implements quorum.Masters.
func (g *Group) Mark(ctx context.Context, master int) quorum.Status {
	return g.report(ctx, step{name: "mark", master: master, args: []string{rand.Text()}}).Status
}

// Admit implements quorum.Masters.
func (g *Group) Admit(ctx context.Context, target quorum.Ref, admission quorum.Admission) error {
	_, err := g.checked(ctx, "admit", target, nil, []string{
		strconv.Itoa(g.Len()), itoa(admission.Floor), itoa(admission.MaxTTL.Milliseconds()), strings.Join(admission.Cohort, " "),
	})
	return err
}

// Clock implements quorum.Masters.
func (g *Group) Clock() int64 { return time.Now().UnixMicro() }

// Sleep implements quorum.Masters.
func (g *Group) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
