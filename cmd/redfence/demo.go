package main

import (
	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/demo"
	"github.com/redfence/redfence/internal/testbed"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Show the lock at work on five masters of its own",
		Long: `Start five masters on 127.0.0.1, take a lock, kill two of them, and have a guard
reject a holder whose lease ran out. It runs redis-server if that is on PATH and
embedded imitations otherwise, and touches no master of yours.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := demo.Run(cmd.Context(), testbed.Local(), cmd.OutOrStdout())
			if err != nil && cmd.Context().Err() == nil {
				return exitError{status: exitFailure, cause: err}
			}
			return err
		},
	}
}
