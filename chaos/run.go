package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/chaos/internal/check"
	"github.com/redfence/redfence/chaos/internal/report"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/container"
)

// ErrUnavailable means that this machine has no Redis server, or no Docker engine, to run masters with.
var ErrUnavailable = testbed.ErrUnavailable

// Options configures [Run]. The zero value runs redis-server from PATH, silently.
type Options struct {
	// Containers runs the masters in Docker, from the image that
	// $REDFENCE_REDIS_IMAGE names or else redis:8.
	Containers bool
	// Parallel is how many scenarios run at once. The default is 3.
	Parallel int
	// Progress gets a line as each run starts and ends.
	Progress io.Writer
}

// Run plays each scenario on both its setups, and judges the histories. A
// scenario that fails is in the report; the error says that they could not be
// run, or that ctx ended. Nothing that Run started is left when it returns.
func Run(ctx context.Context, opts Options, scenarios ...Scenario) (*Report, error) {
	if err := validate(opts, scenarios); err != nil {
		return nil, fmt.Errorf("chaos: %w", err)
	}
	backend, err := chooseBackend(ctx, opts.Containers)
	if err != nil {
		return nil, fmt.Errorf("chaos: %w", err)
	}
	r := &runner{backend: backend, progress: cmp.Or(opts.Progress, io.Discard), started: time.Now()}
	results := make([]report.Scenario, len(scenarios))
	var running errgroup.Group
	running.SetLimit(cmp.Or(opts.Parallel, 3))
	for i, scenario := range scenarios {
		running.Go(func() error {
			if ctx.Err() == nil {
				results[i] = r.runBoth(ctx, scenario)
			}
			return ctx.Err()
		})
	}
	if err := running.Wait(); err != nil {
		return nil, fmt.Errorf("chaos: %w", err)
	}
	return &Report{report.New(backend.Name(), r.started, results)}, nil
}

func validate(opts Options, scenarios []Scenario) error {
	if len(scenarios) == 0 {
		return errors.New("there is no scenario to run")
	}
	if opts.Parallel < 0 {
		return fmt.Errorf("cannot run %d scenarios at once", opts.Parallel)
	}
	seen := map[string]bool{}
	for _, scenario := range scenarios {
		if err := scenario.validate(); err != nil {
			return fmt.Errorf("scenario %q: %w", scenario.Name, err)
		}
		file := strings.ToLower(scenario.Name) // some file systems ignore case
		if seen[file] {
			return fmt.Errorf("two scenarios are named %q", scenario.Name)
		}
		seen[file] = true
	}
	return nil
}

func chooseBackend(ctx context.Context, containers bool) (testbed.Backend, error) {
	if containers {
		return container.Backend, container.Available(ctx)
	}
	_, err := testbed.ServerBinary()
	return testbed.Processes, err
}

type runner struct {
	backend testbed.Backend
	started time.Time

	mu       sync.Mutex
	progress io.Writer
}

func (r *runner) runBoth(ctx context.Context, sc Scenario) report.Scenario {
	result := report.Scenario{Name: sc.Name, Title: sc.Title, Story: sc.Story}
	var sides sync.WaitGroup
	sides.Go(func() { result.Control = r.run(ctx, sc, report.Control) })
	sides.Go(func() { result.Defended = r.run(ctx, sc, report.Defended) })
	sides.Wait()
	result.Passed = len(result.Control.Problems)+len(result.Defended.Problems) == 0
	return result
}

// run takes one setup through the three stages: record, judge, and sum up.
func (r *runner) run(ctx context.Context, sc Scenario, role report.Role) report.Run {
	s := &Stage{backend: r.backend, scenario: sc, setup: sc.Control, say: func(text string) { r.say(sc.Name, role, text) }}
	if role == report.Defended {
		s.setup, s.defended = sc.Defended, true
	}
	s.say("started")
	history, err := s.record(ctx)
	if ctx.Err() != nil {
		return report.Run{}
	}
	verdict := check.Judge(history, max(1, sc.minUpdates))
	run := report.NewRun(role, s.setup.Label, history, verdict)
	run.Figures, run.Problems = s.figures, s.problems(verdict, err)
	run.Sized = sc.printCounts
	s.say(run.Outcome())
	return run
}

// problems lists the reasons for which the run fails its scenario.
func (s *Stage) problems(verdict check.Verdict, err error) []string {
	var problems []string
	if s.defended && verdict.Counts.Violations > 0 {
		problems = append(problems, "the defence did not hold")
	}
	if err != nil {
		return append(problems, err.Error()) // what else is missing follows from it
	}
	problems = append(problems, verdict.Undecided...)
	for _, violation := range s.scenario.Expect {
		if !s.defended && verdict.Count(check.Kind(violation)) == 0 {
			problems = append(problems, fmt.Sprintf("the control did not show %q", violation))
		}
	}
	return problems
}

func (r *runner) say(scenario string, role report.Role, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.progress, "%6.1fs  %-16s  %-8s  %s\n", time.Since(r.started).Seconds(), scenario, role, text)
}
