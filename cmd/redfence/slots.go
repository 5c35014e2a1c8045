package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/jobs"
	"github.com/redfence/redfence/redlock"
)

type slotsJSON struct {
	nameJSON
	Slots []time.Time `json:"slots"`
	Ahead int         `json:"ahead"`
}

func newSlotsCommand() *cobra.Command {
	var asJSON, reset bool
	var from string
	cmd := &cobra.Command{
		Use:   "slots [PATTERN | --reset NAME]",
		Short: "Show or reset the slots that jobs have run",
		Long: `Show the record of each job whose name matches a Redis glob pattern.

With --reset, forget one job's slots that are ahead of the clock, or those at or
after --from. They can then run again. It waits for a run that is under way.`,
		Example: `  redfence slots
  redfence slots --reset report
  redfence slots --reset report --from 2026-03-01T12:00:00Z`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case reset && len(args) != 1:
				return usageError(cmd, errors.New("give the name of one job, as in: redfence slots --reset NAME"))
			case !reset && cmd.Flags().Changed("from"):
				return usageError(cmd, errors.New("--from goes with --reset"))
			default:
				return cobra.MaximumNArgs(1)(cmd, args)
			}
		},
		RunE: withGroup(func(cmd *cobra.Command, args []string, g doctor.Target) (err error) {
			if !reset {
				return showSlots(cmd, g, asJSON)
			}
			start := doctor.Horizon(time.Now())
			if cmd.Flags().Changed("from") {
				if start, err = parseFrom(from); err != nil {
					return err
				}
			}
			return forgetSlots(cmd, g, args[0], start)
		}),
	}
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&reset, "reset", false, "forget the job's slots that are ahead of the clock")
	cmd.Flags().StringVar(&from, "from", "", "forget the slots from this `time` instead, or all")
	cmd.MarkFlagsMutuallyExclusive("reset", "json")
	return cmd
}

func parseFrom(text string) (time.Time, error) {
	if strings.EqualFold(strings.TrimSpace(text), "all") {
		return time.Time{}, nil
	}
	from, err := parseTime(text)
	if err != nil {
		return from, errors.New("--from takes a time with its zone, such as 2026-03-01T12:00:00Z, or the word all")
	}
	return from, nil
}

func forgetSlots(cmd *cobra.Command, g doctor.Target, job string, from time.Time) error {
	ctx, stop := watchWait(cmd.Context(), g, []string{job}, true, cmd.ErrOrStderr())
	defer stop()
	forgotten, err := g.Locks.ForgetSlots(ctx, job, from)
	if err != nil {
		return waitError(ctx, err)
	}
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "Forgot %s of %q.\n", count(forgotten, "slot"), job); err != nil || forgotten > 0 {
		return err
	}
	advice := "It has no slots; check its name with `redfence jobs`."
	if found, err := jobs.Show(cmd.Context(), (*engine.Client)(g.Locks), job); err != nil && !errors.Is(err, jobs.ErrUnknownJob) {
		return err
	} else if len(found.Done) > 0 {
		advice = "Its latest slot is earlier than those that were asked for. " + rerunAdvice(job, found.Done[len(found.Done)-1])
	}
	_, err = fmt.Fprintln(cmd.ErrOrStderr(), "redfence:", display.Message(advice))
	return err
}

func rerunAdvice(job string, slot time.Time) string {
	return "To run that time again, first run: redfence job rerun --due " + formatTime(slot) + " " + doctor.Argument(job)
}

func showSlots(cmd *cobra.Command, g doctor.Target, asJSON bool) error {
	found, err := read(cmd, g, func(ctx context.Context) ([]redlock.Job, error) { return g.Locks.Jobs(ctx, cmd.Flags().Arg(0)) })
	if err != nil {
		return err
	}
	all := []slotsJSON{}
	for _, job := range found {
		for i, slot := range job.Slots {
			job.Slots[i] = slot.UTC()
		}
		if len(job.Slots) > 0 {
			all = append(all, slotsJSON{nameJSON: nameOf(job.Name), Slots: job.Slots, Ahead: doctor.Ahead(job, time.Now())})
		}
	}
	if asJSON {
		return display.JSON(cmd.OutOrStdout(), all)
	}
	return printSlots(cmd.OutOrStdout(), all)
}

func printSlots(out io.Writer, all []slotsJSON) error {
	if len(all) == 0 {
		_, err := fmt.Fprintln(out, "No jobs found.")
		return err
	}
	rows := [][]string{{"JOB", "SLOTS", "OLDEST", "LATEST", "AHEAD"}}
	for _, job := range all {
		rows = append(rows, []string{
			job.Name, strconv.Itoa(len(job.Slots)),
			job.Slots[0].Format(time.RFC3339Nano), job.Slots[len(job.Slots)-1].Format(time.RFC3339Nano), strconv.Itoa(job.Ahead),
		})
	}
	return display.Table(out, rows)
}
