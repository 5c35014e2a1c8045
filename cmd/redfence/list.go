package main

import (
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
}

func newListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list [PATTERN]",
		Short: "Show who holds which locks",
		Long:  "Show the held locks whose names match a Redis glob pattern, or all of them.",
		Example: `  redfence list
  redfence list 'order:*' --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: withGroup(func(cmd *cobra.Command, _ []string, g doctor.Group) error {
			locks, err := g.Locks.List(cmd.Context(), cmd.Flags().Arg(0))
			if err == nil && len(locks) == 0 {
				err = confirmEmpty(cmd, g)
			}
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
		slot, host, pid := strconv.Itoa(lock.Slot), lock.Holder.Host, strconv.Itoa(lock.Holder.PID)
		if lock.Readers > 0 {
			slot, host, pid = "", count(lock.Readers, "reader"), ""
		}
		rows = append(rows, []string{
			lock.Name, slot, host, pid, lock.Left.Round(100 * time.Millisecond).String(),
			fmt.Sprintf("%d/%d", len(lock.Masters), masters), strconv.Itoa(lock.Waiters), lock.Holder.Label,
		})
	}
	// Plain locks keep the columns that scripts may have counted.
	if !slices.ContainsFunc(locks, func(lock redlock.Info) bool { return lock.Slot > 0 }) {
		display.DropColumn(rows, "SLOT")
	}
	return display.Table(out, rows)
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

func describeHolder(info redlock.Info) string {
	holder := info.Holder
	if info.Readers > 0 {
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
