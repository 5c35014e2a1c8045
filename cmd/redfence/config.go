package main

import (
	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
)

func newConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "config",
		Short: "Print the settings in force, without connecting",
		Long: `Print, as JSON and without passwords, what the flags, the config file and the
environment add up to. Compare it between hosts to see that they share a group.`,
		Example: "  redfence config --config /etc/redfence.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			return display.JSON(cmd.OutOrStdout(), settings)
		},
	}
}
