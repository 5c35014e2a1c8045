package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
)

const overlapRisk = "The holder learns of it only at its next renewal, and may work alongside the next holder until then."

func newReleaseCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:     "release --force NAME",
		Short:   "Take a lock away from its holder",
		Long:    "Free a lock and all its slots, whoever holds them. The next token is higher.\n" + overlapRisk,
		Example: "  redfence release --force backup",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError(cmd, errors.New("give the name of one lock, as in: redfence release --force NAME"))
			}
			return nil
		},
		RunE: withGroup(func(cmd *cobra.Command, args []string, g doctor.Group) error {
			if !force {
				return fmt.Errorf("add --force to take %q from its holder\n%s", args[0], overlapRisk)
			}
			info, err := g.Locks.ForceRelease(cmd.Context(), args[0])
			if err == nil && !info.Held {
				err = confirmEmpty(cmd, g)
			}
			if err != nil {
				return err
			}
			outcome := fmt.Sprintf("%q was not held.", info.Name)
			if info.Held {
				outcome = fmt.Sprintf("Released %q, held by %s.\n%s", info.Name, describeHolder(info), overlapRisk)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
			return err
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "accept that two holders may overlap")
	return cmd
}
