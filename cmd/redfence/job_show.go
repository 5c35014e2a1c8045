package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/jobs"
	"github.com/redfence/redfence/internal/schedule"
)

// comingTimes is how many due times `job show` gives.
const comingTimes = 3

func newJobShowCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show a job's schedule, what it owes, and its recent runs",
		Args:  oneJob,
		RunE: withGroup(func(cmd *cobra.Command, args []string, g doctor.Target) error {
			found, err := readJob(cmd, g, args[0])
			switch {
			case err != nil:
				return err
			case len(found) == 0:
				return unknownJob(args[0])
			case asJSON:
				return display.JSON(cmd.OutOrStdout(), jsonOf(found[0]))
			default:
				return printJob(cmd.OutOrStdout(), found[0])
			}
		}),
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func printJob(out io.Writer, job jobs.Status) error {
	state := job.State
	if job.Paused {
		state += ", and paused"
	}
	summary := [][]string{{"Job", job.Name}, {"State", state}}
	for _, text := range job.Schedules {
		summary = append(summary, []string{"Schedule", text})
	}
	owed := [][]string{{"OWED", "TRIES", "NEXT TRY"}}
	for _, o := range job.Owed {
		owed = append(owed, []string{formatTime(o.Due), strconv.Itoa(o.Tries), formatTime(o.NextTry.Round(time.Second))})
	}
	runs := [][]string{{"RUN FOR", "STATE", "STARTED", "TOOK", "HOST", "TRY", "ERROR"}}
	for _, run := range slices.Backward(job.Runs) {
		var took string
		if !run.End.IsZero() {
			took = run.End.Sub(run.Start).Round(time.Millisecond).String()
		}
		runs = append(runs, []string{formatTime(run.Due), run.State, ago(job, run.Start), took, run.Host, strconv.Itoa(run.Tries), run.Error})
	}
	next := formatTimes(comingOf(job))
	if job.Paused && next != "" {
		next += " (none runs while it is paused)"
	}
	summary = append(summary, []string{"Next", next})
	if len(job.Skipped) > 0 {
		summary = append(summary, []string{"Skipped", formatTimes(job.Skipped)})
	}
	err := display.Table(out, summary)
	for _, table := range [][][]string{owed, runs} {
		if len(table) > 1 && err == nil {
			_, err = fmt.Fprintln(out)
			err = cmp.Or(err, display.Table(out, table))
		}
	}
	return err
}

func formatTimes(times []time.Time) string {
	var texts []string
	for _, t := range times {
		texts = append(texts, formatTime(t))
	}
	return strings.Join(texts, ", ")
}

// comingOf is the job's next due times that are not skipped. It has only the
// first if this machine reads the schedule otherwise, or there are two.
func comingOf(job jobs.Status) []time.Time {
	onlyFirst := []time.Time{job.Next}
	if len(job.Schedules) != 1 {
		return onlyFirst
	}
	timetable, err := schedule.Parse(job.Schedules[0], time.Local)
	if err != nil {
		return onlyFirst
	}
	var coming []time.Time
	for due := timetable.Next(job.Now); !due.IsZero() && len(coming) < comingTimes; due = timetable.Next(due) {
		if !slices.ContainsFunc(job.Skipped, due.Equal) {
			coming = append(coming, due)
		}
	}
	if len(coming) == 0 || !coming[0].Equal(job.Next) {
		return onlyFirst
	}
	return coming
}
