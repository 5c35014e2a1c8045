package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/lockopt"
)

// maxDetail is how much of an error the table shows, in bytes.
const maxDetail = 100

type jobJSON struct {
	nameJSON
	State   engine.JobState `json:"state"`
	Last    *engine.Outcome `json:"last_run"`
	Success *engine.Outcome `json:"last_success"`
	Failure *engine.Outcome `json:"last_failure"`
}

func newJobsCommand() *cobra.Command {
	var asJSON, check bool
	var maxAge time.Duration
	cmd := &cobra.Command{
		Use:   "jobs [PATTERN | --check --max-age D NAME]",
		Short: "Show how each job's last run went",
		Long: `Show one row for each job whose name matches a Redis glob pattern: whether its
last run is running, succeeded, failed or never finished, where, and when.

With --check, exit 1 unless the job NAME has succeeded within --max-age.`,
		Example: `  redfence jobs
  redfence jobs 'report*' --json
  redfence jobs --check --max-age 25h report`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case check && (len(args) != 1 || maxAge == 0):
				return usageError(cmd, errors.New("give an age and one job, as in: redfence jobs --check --max-age 25h NAME"))
			case !check && cmd.Flags().Changed("max-age"):
				return usageError(cmd, errors.New("--max-age goes with --check"))
			default:
				return cobra.MaximumNArgs(1)(cmd, args)
			}
		},
		RunE: withGroup(func(cmd *cobra.Command, args []string, g doctor.Target) error {
			if check {
				return checkJob(cmd, g, args[0], maxAge)
			}
			return showJobs(cmd, g, cmp.Or(cmd.Flags().Arg(0), "*"), asJSON)
		}),
	}
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&check, "check", false, "exit 1 unless the job has succeeded within --max-age")
	cmd.Flags().Var((*duration)(&maxAge), "max-age", "how long ago the last success may have ended")
	cmd.MarkFlagsMutuallyExclusive("check", "json")
	return cmd
}

func readJob(ctx context.Context, g doctor.Target, name string) (engine.Job, error) {
	return engine.In((*engine.Client)(g.Locks), name, func(group *engine.Group) (engine.Job, error) { return group.Job(ctx, name) })
}

func checkJob(cmd *cobra.Command, g doctor.Target, name string, maxAge time.Duration) error {
	if err := lockopt.CheckName(name); err != nil {
		return err
	}
	found, err := read(cmd, g, func(ctx context.Context) ([]engine.Job, error) {
		job, err := readJob(ctx, g, name)
		return []engine.Job{job}, err
	})
	if err != nil {
		return exitError{status: exitFailure, cause: fmt.Errorf("nothing shows that %q has succeeded: %w", name, err)}
	}
	job := found[0]
	text := fmt.Sprintf("%q has no success on record", name)
	if job.Success != nil {
		text = fmt.Sprintf("%q last succeeded %s", name, ago(job.Success.End))
	}
	if job.Success != nil && time.Since(job.Success.End) <= maxAge {
		notify(cmd.ErrOrStderr(), "%s", text)
		return nil
	}
	if job.Last != nil && job.State != engine.JobDone {
		text += "; " + describeRun(job)
	}
	return exitError{status: exitFailure, cause: errors.New(text)}
}

// describeRun tells of a job's last run, which it must have.
func describeRun(job engine.Job) string {
	text := fmt.Sprintf("its run for %s on %s: %s", job.Last.Due.Format(time.RFC3339), display.Text(job.Last.Host), job.State)
	if job.Last.Error != "" {
		text += " (" + display.Text(job.Last.Error) + ")"
	}
	return text
}

func ago(t time.Time) string { return max(0, time.Since(t)).Round(time.Second).String() + " ago" }

func showJobs(cmd *cobra.Command, g doctor.Target, pattern string, asJSON bool) error {
	if err := lockopt.CheckKeyPart("pattern", pattern); err != nil {
		return err
	}
	found, err := read(cmd, g, func(ctx context.Context) ([]engine.Job, error) {
		return engine.Gather((*engine.Client)(g.Locks), func(group *engine.Group) ([]engine.Job, error) { return group.Jobs(ctx, pattern) })
	})
	if err != nil {
		return err
	}
	slices.SortFunc(found, func(a, b engine.Job) int { return cmp.Compare(a.Name, b.Name) })
	if !asJSON {
		return printJobs(cmd.OutOrStdout(), found)
	}
	jobs := []jobJSON{}
	for _, job := range found {
		jobs = append(jobs, jobJSON{nameJSON: nameOf(job.Name), State: job.State, Last: job.Last, Success: job.Success, Failure: job.Failure})
	}
	return display.JSON(cmd.OutOrStdout(), jobs)
}

func printJobs(out io.Writer, jobs []engine.Job) error {
	if len(jobs) == 0 {
		_, err := fmt.Fprintln(out, "No jobs found.")
		return err
	}
	rows := [][]string{{"JOB", "STATE", "DUE", "STARTED", "HOST", "TRIES", "LAST SUCCESS", "DETAIL"}}
	for _, job := range jobs {
		var due, started, host, tries, success, detail string
		if run := job.Last; run != nil {
			due, started, host, tries = run.Due.Format(time.RFC3339), ago(run.Start), run.Host, strconv.Itoa(run.Tries)
			detail = lockopt.Cut(run.Error, maxDetail)
		}
		// Later successes must not hide a due time that is still owed.
		if failure := job.Failure; detail == "" && failure != nil && !failure.Due.Equal(job.Last.Due) && isOwed(job, failure.Due) {
			detail = failure.Due.Format(time.RFC3339) + " has not succeeded: " + lockopt.Cut(failure.Error, maxDetail)
		}
		if job.Success != nil {
			success = ago(job.Success.End)
		}
		rows = append(rows, []string{job.Name, string(job.State), due, started, host, tries, success, detail})
	}
	return display.Table(out, rows)
}

// isOwed reports whether a due time is neither recorded nor older than the record.
func isOwed(job engine.Job, due time.Time) bool {
	return !slices.ContainsFunc(job.Slots, due.Equal) && (len(job.Slots) < quorum.HistoryLength || due.After(job.Slots[0]))
}

// explainSkip says why a slot is not run. It is silent under cron, unless the slot was spent on a run that did not succeed.
func explainSkip(ctx context.Context, g doctor.Target, name string, slot time.Time, stderr io.Writer) {
	job, _ := readJob(ctx, g, name) // the run is skipped whatever this shows
	if (job.State == engine.JobInError || job.State == engine.JobUnfinished) && job.Last.Due.Equal(slot) {
		fmt.Fprintln(stderr, "redfence:", display.Message(fmt.Sprintf("skipped %q, because of %s. %s", name, describeRun(job), rerunAdvice(name, slot))))
	} else {
		notify(stderr, "%q has already run in the slot from %s", name, slot.Format(time.RFC3339))
	}
}
