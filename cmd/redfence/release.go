package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/inspect"
	"github.com/redfence/redfence/redlock"
)

const overlapRisk = "The holder learns of it only at its next renewal, and may work alongside the next holder until then."

func newReleaseCommand() *cobra.Command {
	var force bool
	var holder string
	cmd := &cobra.Command{
		Use:     "release --force [--holder ID] NAME",
		Short:   "Take a lock away from its holder",
		Long:    "Free a lock and all its slots, whoever holds them, or with --holder one reader or slot.\nThe next token is higher.\n" + overlapRisk,
		Example: "  redfence release --force backup\n  redfence release --force --holder XQ4ZK2M7PLD5TB3A.1f encode",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError(cmd, errors.New("give the name of one lock, as in: redfence release --force NAME"))
			}
			return nil
		},
		RunE: withGroup(func(cmd *cobra.Command, args []string, g doctor.Target) error {
			if !force {
				return fmt.Errorf("add --force to take %q from its holder\n%s", args[0], overlapRisk)
			}
			if holder = strings.TrimSpace(holder); holder == "" && cmd.Flags().Changed("holder") {
				return errors.New("--holder is empty; give an ID that `redfence inspect` shows")
			}
			return forceRelease(cmd, g, args[0], holder)
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "accept that two holders may overlap")
	cmd.Flags().StringVar(&holder, "holder", "", "release only the holder with this `ID`, as inspect shows it")
	return cmd
}

func forceRelease(cmd *cobra.Command, g doctor.Target, name, id string) error {
	found, err := inspect.ForceRelease(cmd.Context(), (*engine.Client)(g.Locks), name, id)
	if err == nil && !found.First.Held() {
		err = confirmEmpty(cmd, g)
	}
	var outcome strings.Builder
	switch {
	case err != nil:
		return err
	case len(found.Released) == 0 && found.First.Held() && id != "":
		return exitError{status: exitFailure, cause: fmt.Errorf("no holder of %q has the ID %q, so nothing was released; `redfence inspect` shows them", name, id)}
	case len(found.Released) == 0:
		fmt.Fprintf(&outcome, "%q was not held.\n", name)
	default:
		for _, released := range found.Released {
			holder, _ := script.ParseHolder(released.Value)
			info := redlock.Info{Holder: redlock.Holder{Host: holder.Host, PID: holder.PID, Label: holder.Label}, Readers: released.Readers}
			fmt.Fprintf(&outcome, "Released %q, held by %s.\n", name, describeHolder(info))
		}
		fmt.Fprintln(&outcome, overlapRisk)
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), outcome.String())
	return err
}
