package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/chaos"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the scenarios",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			soak, err := chaos.Soak(defaultSoak, 0)
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, scenario := range chaos.Scenarios() {
				fmt.Fprintf(table, "%s\t%s\n", scenario.Name, scenario.Title)
			}
			fmt.Fprintf(table, "%s\t%s (runs only when named)\n", soak.Name, soak.Title)
			return table.Flush()
		},
	}
}
