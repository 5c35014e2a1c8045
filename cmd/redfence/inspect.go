package main

import (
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
	"github.com/redfence/redfence/redlock"
)

func newInspectCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect NAME",
		Short: "Show every holder of one lock",
		Long: `Show every holder of NAME: each reader, each slot, a leader with its term, or a key
of another library. Give an ID to release --force --holder.`,
		Example: `  redfence inspect backup
  redfence inspect encode --json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError(cmd, errors.New("give the name of one lock, as in: redfence inspect NAME"))
			}
			return nil
		},
		RunE: withGroup(func(cmd *cobra.Command, args []string, g doctor.Target) error {
			holders, err := read(cmd, g, func(ctx context.Context) ([]redlock.Info, error) { return g.Locks.Holders(ctx, args[0]) })
			switch {
			case err != nil:
				return err
			case asJSON:
				return display.JSON(cmd.OutOrStdout(), locksJSON(holders))
			default:
				return printHolders(cmd.OutOrStdout(), args[0], holders, len(g.Addrs))
			}
		}),
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func printHolders(out io.Writer, name string, holders []redlock.Info, masters int) error {
	if len(holders) == 0 {
		_, err := fmt.Fprintf(out, "%q is not held.\n", name)
		return err
	}
	limited := slices.ContainsFunc(holders, func(holder redlock.Info) bool { return holder.Slot > 0 })
	rows := [][]string{{"ID", "HOLDS AS", "HOST", "PID", "HELD FOR", "LEFT", "MASTERS", "LABEL"}}
	for _, holder := range holders {
		var heldFor string
		if holder.HeldFor > 0 {
			heldFor = holder.HeldFor.Round(100 * time.Millisecond).String()
		}
		host, pid := processOf(holder)
		rows = append(rows, []string{
			holder.ID, roleOf(holder, limited), host, pid, heldFor, leftOf(holder), fmt.Sprintf("%d/%d", len(holder.Masters), masters), holder.Holder.Label,
		})
	}
	if err := display.Table(out, rows); err != nil || holders[0].Waiters == 0 {
		return err
	}
	_, err := fmt.Fprintf(out, "\nIn line: %s.\n", count(holders[0].Waiters, "waiter"))
	return err
}

func roleOf(holder redlock.Info, limited bool) string {
	switch {
	case holder.Readers > 0:
		return "reader"
	case holder.Term != 0:
		return "leader, term " + holder.Term.String()
	case limited:
		return "slot " + strconv.Itoa(holder.Slot)
	default:
		return "owner"
	}
}
