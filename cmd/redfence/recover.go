package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
)

const recoveryRisks = `A forced recovery readmits masters without a complete copy of what they lost.
It waits for the longest lease known, at most a minute or --recovery-wait. If the
list shows two groups, it stops both and makes them one. Even so:
  - a lock that only the missing masters know of can get a second holder;
  - a --once-per job can run a slot again;
  - tokens keep rising only if this machine's clock is right;
  - spares, or the old masters of a resize, may take the seats of masters that do
    not answer. Stop those for good first, or they may go on granting as a second group.
If the missing masters can come back with their data, start them instead.`

func newRecoverCommand() *cobra.Command {
	var force bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:     "recover --force",
		Short:   "Restore a group that cannot repair itself",
		Long:    recoveryRisks,
		Example: "  redfence recover --force --timeout 2m",
		Args:    cobra.NoArgs,
		RunE: withGroup(func(cmd *cobra.Command, _ []string, g doctor.Target) error {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s\n\n", recoveryRisks)
			if !force {
				return errors.New("nothing was changed; add --force to accept these risks")
			}
			return errors.Join(repairWithin(cmd.Context(), timeout, g.Locks.ForceRecover), showStatus(cmd, g, false))
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "accept the risks")
	addTimeoutFlag(cmd, &timeout)
	return cmd
}
