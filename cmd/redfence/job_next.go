package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
)

const maxNextCount = 1000

func newJobNextCommand() *cobra.Command {
	var count int
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "next SPEC",
		Short: "Show when a schedule is next due",
		Long: `Show the coming due times of a cron schedule, in its zone and in UTC. SPEC is
read as run reads --schedule. No Redis is needed.`,
		Example: `  redfence job next '0 6 * * MON-FRI'
  redfence job next 'CRON_TZ=Europe/London 30 1 L * *' --count 12`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) != 1:
				return usageError(cmd, errors.New("give one schedule in quotes, as in: redfence job next '0 6 * * *'"))
			case count < 1 || count > maxNextCount:
				return fmt.Errorf("--count must be from 1 to %d", maxNextCount)
			default:
				return nil
			}
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			timetable, err := readSchedule(args[0])
			if err != nil {
				return err
			}
			var times []time.Time
			rows := [][]string{{"DAY", "DUE", "UTC"}}
			for due := timetable.Next(time.Now()); !due.IsZero() && len(times) < count; due = timetable.Next(due) {
				times = append(times, due.UTC())
				rows = append(rows, []string{due.Format("Mon"), due.Format(time.RFC3339), due.UTC().Format(time.RFC3339)})
			}
			if asJSON {
				return display.JSON(cmd.OutOrStdout(), times)
			}
			return display.Table(cmd.OutOrStdout(), rows)
		},
	}
	cmd.Flags().IntVar(&count, "count", 5, "show `N` due times")
	addJSONFlag(cmd, &asJSON)
	return cmd
}
