package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newJobCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "job",
		Short: "Look at a scheduled job, or steer it",
		// Below the root, cobra would answer a mistyped verb with the help and the status 0.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError(cmd, fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath()))
			}
			return cmd.Help()
		},
	}
	cmd.AddCommand(newJobShowCommand(), newJobNextCommand())
	cmd.AddCommand(newJobVerbCommands()...)
	return cmd
}
