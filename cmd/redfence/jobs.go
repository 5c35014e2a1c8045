package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/jobs"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/lockopt"
)

// maxDetail is how much of an error the table shows, in bytes.
const maxDetail = 100

type jobJSON struct {
	// Name and NameBytes are as in nameJSON.
	Name      string `json:"name"`
	NameBytes []byte `json:"name_base64,omitempty"`
	jobs.Status
}

func jsonOf(job jobs.Status) jobJSON {
	return jobJSON{Name: job.Name, NameBytes: nameOf(job.Name).NameBytes, Status: job}
}

func newJobsCommand() *cobra.Command {
	var asJSON, check bool
	var maxAge time.Duration
	cmd := &cobra.Command{
		Use:   "jobs [PATTERN | --check --max-age D NAME]",
		Short: "Show how each job's last run went",
		Long: `Show one row for each job whose name matches a Redis glob pattern: whether its
last run is running, succeeded, failed or never finished, where and when, its
schedule, and its next due time. ` + "`redfence job`" + ` shows or steers one job.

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

// readJob returns nothing if there is no such job.
func readJob(cmd *cobra.Command, g doctor.Target, name string) ([]jobs.Status, error) {
	return read(cmd, g, func(ctx context.Context) ([]jobs.Status, error) {
		job, err := jobs.Show(ctx, (*engine.Client)(g.Locks), name)
		if errors.Is(err, jobs.ErrUnknownJob) {
			return nil, nil
		}
		return []jobs.Status{job}, err
	})
}

func checkJob(cmd *cobra.Command, g doctor.Target, name string, maxAge time.Duration) error {
	if err := lockopt.CheckName(name); err != nil {
		return err
	}
	found, err := readJob(cmd, g, name)
	if err != nil {
		return exitError{status: exitFailure, cause: fmt.Errorf("nothing shows that %q has succeeded: %w", name, err)}
	}
	job := append(found, jobs.Status{})[0]
	text := fmt.Sprintf("%q has no success on record", name)
	if job.Success != nil {
		text = fmt.Sprintf("%q last succeeded %s", name, ago(job, job.Success.End))
		switch age := job.Now.Sub(job.Success.End); {
		case age < -record.Tolerance:
			text = fmt.Sprintf("%q last succeeded at %s by a clock that was wrong, which shows nothing", name, formatTime(job.Success.End))
		case age <= maxAge:
			notify(cmd.ErrOrStderr(), "%s", text)
			return nil
		}
	}
	if job.Paused {
		text += "; it is paused"
	}
	if job.Last != nil && job.Last != job.Success {
		text += "; " + describeRun(*job.Last)
	}
	return exitError{status: exitFailure, cause: errors.New(text)}
}

func describeRun(run jobs.Outcome) string {
	text := fmt.Sprintf("its run for %s on %s: %s", formatTime(run.Due), display.Text(run.Host), run.State)
	if run.Error != "" {
		text += " (" + display.Text(run.Error) + ")"
	}
	return text
}

// formatTime is empty for the zero time. It keeps a fraction of a second, since --due needs the time exactly.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// ago counts from the time at which job was read, so that this machine's clock does not matter.
func ago(job jobs.Status, t time.Time) string {
	return max(0, job.Now.Sub(t)).Round(time.Second).String() + " ago"
}

func showJobs(cmd *cobra.Command, g doctor.Target, pattern string, asJSON bool) error {
	found, err := read(cmd, g, func(ctx context.Context) ([]jobs.Status, error) {
		return jobs.List(ctx, (*engine.Client)(g.Locks), pattern)
	})
	if err != nil {
		return err
	}
	if !asJSON {
		return printJobs(cmd.OutOrStdout(), found)
	}
	all := []jobJSON{}
	for _, job := range found {
		all = append(all, jsonOf(job))
	}
	return display.JSON(cmd.OutOrStdout(), all)
}

func printJobs(out io.Writer, all []jobs.Status) error {
	if len(all) == 0 {
		_, err := fmt.Fprintln(out, "No jobs found.")
		return err
	}
	rows := [][]string{{"JOB", "STATE", "DUE", "STARTED", "HOST", "TRIES", "LAST SUCCESS", "DETAIL", "SCHEDULE", "NEXT"}}
	for _, job := range all {
		var due, started, host, tries, success, detail string
		if run := job.Last; run != nil {
			due, started, host, tries = formatTime(run.Due), ago(job, run.Start), run.Host, strconv.Itoa(run.Tries)
			detail = lockopt.Cut(run.Error, maxDetail)
		}
		// Later successes must not hide a due time that is still owed.
		if failure := job.Failure; detail == "" && failure != nil && !failure.Due.Equal(job.Last.Due) && !isDone(job, failure.Due) {
			detail = formatTime(failure.Due) + " has not succeeded: " + lockopt.Cut(failure.Error, maxDetail)
		}
		if job.Success != nil {
			success = ago(job, job.Success.End)
		}
		rows = append(rows, []string{job.Name, job.State, due, started, host, tries, success, detail, strings.Join(job.Schedules, "; "), nextOf(job)})
	}
	return display.Table(out, rows)
}

func nextOf(job jobs.Status) string {
	if job.Paused {
		return "paused"
	}
	return formatTime(job.Next)
}

// isDone reports whether a due time is recorded, or older than the record.
func isDone(job jobs.Status, due time.Time) bool {
	return slices.ContainsFunc(job.Done, due.Equal) || (len(job.Done) >= record.Remembered && due.Before(job.Done[0]))
}
