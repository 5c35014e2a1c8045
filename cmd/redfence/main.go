// Command redfence runs commands under a lock that spans machines, and inspects
// the locks and their masters. docs/cli.md is its manual.
package main

import (
	"os"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"
)

func main() {
	logging.Disable() // a master's failure is reported once, by the command
	root := &cobra.Command{Use: "redfence", SilenceUsage: true}
	root.AddCommand(newDemoCommand())
	if root.Execute() != nil {
		os.Exit(1)
	}
}
