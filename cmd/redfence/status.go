package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
)

func newStatusCommand() *cobra.Command {
	var asJSON, wait bool
	var ready string
	var timeout time.Duration
	show := withGroup(func(cmd *cobra.Command, _ []string, g doctor.Target) error {
		var repairErr error
		if wait {
			notify(cmd.ErrOrStderr(), "waiting until every master is a member")
			repairErr = repairWithin(cmd.Context(), timeout, g.Locks.Repair)
		}
		return errors.Join(repairErr, showStatus(cmd, g, asJSON))
	})
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each master's health",
		Long: `Show each master's state, seat, latency and version, and exit 69 if too few can vote.

With --wait, first repair masters that lost their data, and return only when all
are members or spares. Run that between the steps of a rolling restart.

With --ready, repair one master, and exit 0 only if it votes, whichever others
are down. That is a readiness probe. Blank masters are ready as they are, and it
founds no group on them. It gives up after ` + readyLimit.String() + `, or --timeout.`,
		Example: `  redfence status
  redfence status --wait --timeout 2m
  redfence status --ready a:6379`,
		Args: func(cmd *cobra.Command, args []string) error {
			if wait && len(args) > 0 {
				return usageError(cmd, errors.New("--wait takes no value here; limit it with --timeout"))
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.Flags().Changed("ready"):
				return probe(cmd, ready, cmp.Or(timeout, readyLimit), asJSON)
			case timeout != 0 && !wait:
				return usageError(cmd, errors.New("--timeout goes with --wait or --ready"))
			default:
				return show(cmd, args)
			}
		},
	}
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&wait, "wait", false, "return when every master is a member or a spare")
	cmd.Flags().StringVar(&ready, "ready", "", "repair the master at `address`, and exit 0 only if it votes")
	cmd.MarkFlagsMutuallyExclusive("wait", "ready")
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

func showStatus(cmd *cobra.Command, g doctor.Target, asJSON bool) error {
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
