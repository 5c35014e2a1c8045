package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/redlock"
)

type nameJSON struct {
	Name string `json:"name"`
	// NameBytes is set if the name is not UTF-8, which a JSON string cannot hold.
	NameBytes []byte `json:"name_base64,omitempty"`
}

func nameOf(name string) nameJSON {
	if utf8.ValidString(name) {
		return nameJSON{Name: name}
	}
	return nameJSON{Name: name, NameBytes: []byte(name)}
}

// lockJSON is a row of both list and inspect. In list, one row stands for all the readers of a name.
type lockJSON struct {
	nameJSON
	Host    string   `json:"host"`
	PID     int      `json:"pid"`
	Label   string   `json:"label"`
	LeftMS  int64    `json:"left_ms"`
	Masters []string `json:"masters"`
	Waiters int      `json:"waiters"`
	Slot    int      `json:"slot"`
	Readers int      `json:"readers"`
	ID      string   `json:"id"`
	HeldMS  int64    `json:"held_ms"`
	Term    int64    `json:"term,omitempty"`
}

func newListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list [PATTERN]",
		Short: "Show who holds which locks",
		Long: `Show the held locks whose names match a Redis glob pattern, or all of them. A key
of another library is shown if a caller waits for it. For one name, inspect shows
more.`,
		Example: `  redfence list
  redfence list 'order:*' --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: withGroup(func(cmd *cobra.Command, _ []string, g doctor.Target) error {
			locks, err := read(cmd, g, func(ctx context.Context) ([]redlock.Info, error) { return g.Locks.List(ctx, cmd.Flags().Arg(0)) })
			switch {
			case err != nil:
				return err
			case asJSON:
				return display.JSON(cmd.OutOrStdout(), locksJSON(locks))
			default:
				return printLocks(cmd.OutOrStdout(), locks, len(g.Addrs))
			}
		}),
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func locksJSON(locks []redlock.Info) []lockJSON {
	all := make([]lockJSON, len(locks))
	for i, lock := range locks {
		all[i] = lockJSON{
			nameJSON: nameOf(lock.Name), Host: lock.Holder.Host, PID: lock.Holder.PID, Label: lock.Holder.Label,
			LeftMS: lock.Left.Milliseconds(), Masters: lock.Masters, Waiters: lock.Waiters, Slot: lock.Slot, Readers: lock.Readers,
			ID: lock.ID, HeldMS: lock.HeldFor.Milliseconds(), Term: int64(lock.Term),
		}
	}
	return all
}

func printLocks(out io.Writer, locks []redlock.Info, masters int) error {
	if len(locks) == 0 {
		_, err := fmt.Fprintln(out, "No held locks found.")
		return err
	}
	rows := [][]string{{"NAME", "SLOT", "HOST", "PID", "LEFT", "MASTERS", "WAITERS", "LABEL"}}
	for _, lock := range locks {
		host, pid := processOf(lock)
		slot := strconv.Itoa(lock.Slot)
		if lock.Readers > 0 {
			slot, host = "", count(lock.Readers, "reader")
		}
		rows = append(rows, []string{
			lock.Name, slot, host, pid, leftOf(lock),
			fmt.Sprintf("%d/%d", len(lock.Masters), masters), strconv.Itoa(lock.Waiters), lock.Holder.Label,
		})
	}
	// Plain locks keep the columns that scripts may have counted.
	if !slices.ContainsFunc(locks, func(lock redlock.Info) bool { return lock.Slot > 0 }) {
		display.DropColumn(rows, "SLOT")
	}
	return display.Table(out, rows)
}

// processOf gives the cells for a holder's host and process.
func processOf(info redlock.Info) (host, pid string) {
	switch {
	case info.Holder != redlock.Holder{}:
		return info.Holder.Host, strconv.Itoa(info.Holder.PID)
	case info.Readers > 0:
		return "", ""
	default:
		return "(another library)", ""
	}
}

func leftOf(info redlock.Info) string {
	if info.Left < 0 {
		return "no end"
	}
	return info.Left.Round(100 * time.Millisecond).String()
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

func describeHolder(info redlock.Info) string {
	holder := info.Holder
	if holder == (redlock.Holder{}) && info.Readers > 0 {
		return count(info.Readers, "reader")
	}
	if holder == (redlock.Holder{}) {
		return "a client of another library"
	}
	text := fmt.Sprintf("process %d on %s", holder.PID, display.Text(holder.Host))
	if holder.Label != "" {
		text += " (" + display.Text(holder.Label) + ")"
	}
	return text
}
