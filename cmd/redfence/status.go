package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/redlock"
)

type statusJSON struct {
	Quorum  bool         `json:"quorum"`
	Voters  int          `json:"voters"`
	Needed  int          `json:"needed"`
	Masters []masterJSON `json:"masters"`
}

type masterJSON struct {
	Addr        string              `json:"addr"`
	State       redlock.MasterState `json:"state"`
	Version     string              `json:"version"`
	LatencyMS   float64             `json:"latency_ms"`
	ClockSkewMS int64               `json:"clock_skew_ms"`
	Error       string              `json:"error,omitempty"`
}

func newStatusCommand() *cobra.Command {
	var asJSON, wait bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each master's health",
		Long: `Show each master's state, latency and version, and exit 69 if too few can vote.

With --wait, first repair masters that lost their data, and return only when all
are members. Run that between the steps of a rolling restart.`,
		Example: `  redfence status
  redfence status --wait --timeout 2m`,
		Args: func(cmd *cobra.Command, args []string) error {
			if wait && len(args) > 0 {
				return usageError(cmd, errors.New("--wait takes no value here; limit it with --timeout"))
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: withGroup(func(cmd *cobra.Command, _ []string, g doctor.Group) error {
			var repairErr error
			if wait {
				notify(cmd.ErrOrStderr(), "waiting until every master is a member")
				repairErr = repairWithin(cmd.Context(), timeout, g.Locks.Repair)
			} else if timeout != 0 {
				return usageError(cmd, errors.New("--timeout goes with --wait"))
			}
			return errors.Join(repairErr, showStatus(cmd, g, asJSON))
		}),
	}
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&wait, "wait", false, "return when every master is a member")
	addTimeoutFlag(cmd, &timeout)
	return cmd
}

func addTimeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().Var((*duration)(timeout), "timeout", "stop waiting after this long, and exit 69 (default: no limit)")
}

// repairWithin gives repair a time limit, unless timeout is 0.
func repairWithin(ctx context.Context, timeout time.Duration, repair func(context.Context) error) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	if err := repair(ctx); err != nil {
		return waitError(ctx, err)
	}
	return nil
}

func showStatus(cmd *cobra.Command, g doctor.Group, asJSON bool) error {
	facts, err := doctor.Survey(cmd.Context(), g)
	if err != nil {
		return err
	}
	status := summarize(facts)
	if asJSON {
		err = display.JSON(cmd.OutOrStdout(), status)
	} else {
		err = printStatus(cmd.OutOrStdout(), status)
	}
	if err = errors.Join(err, facts.Twins); err == nil && !status.Quorum {
		return exitError{status: exitNoQuorum}
	}
	return err
}

func summarize(facts doctor.Facts) statusJSON {
	status := statusJSON{Voters: facts.Voters(), Needed: facts.Config().Majority()}
	status.Quorum = status.Voters >= status.Needed && facts.Twins == nil
	for _, m := range facts.Masters {
		master := masterJSON{
			Addr: m.Addr, State: m.State, Version: m.Version(),
			LatencyMS: float64(m.Latency.Microseconds()) / 1000, ClockSkewMS: m.ClockSkew.Milliseconds(),
		}
		if m.Err != nil {
			master.Error = m.Err.Error()
		}
		status.Masters = append(status.Masters, master)
	}
	return status
}

func printStatus(out io.Writer, status statusJSON) error {
	rows := [][]string{{"MASTER", "STATE", "LATENCY", "VERSION", "ERROR"}}
	for _, m := range status.Masters {
		var latency string
		if m.Error == "" {
			latency = fmt.Sprintf("%.1fms", m.LatencyMS)
		}
		rows = append(rows, []string{m.Addr, string(m.State), latency, m.Version, m.Error})
	}
	if err := display.Table(out, rows); err != nil {
		return err
	}
	if !status.Quorum && status.Voters >= status.Needed {
		return nil // one server is listed twice, which the error says
	}
	verdict := display.Green.Paint(out, "Healthy")
	if !status.Quorum {
		verdict = display.Red.Paint(out, "No quorum")
	} else if status.Voters < len(status.Masters) {
		verdict = display.Yellow.Paint(out, "Degraded")
	}
	_, err := fmt.Fprintf(out, "\n%s: %d of %d masters can vote, and a lock needs %d.\n", verdict, status.Voters, len(status.Masters), status.Needed)
	return err
}
