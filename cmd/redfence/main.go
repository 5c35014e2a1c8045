// Command redfence runs commands under a lock that spans machines, and inspects
// the locks and their masters. docs/cli.md is its manual.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // a small image has no zones, and --schedule may name one

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/child"
)

func main() {
	child.ServeAsHelper()
	logging.Disable()                              // a master's failure is reported once, by the command
	slog.SetDefault(slog.New(slog.DiscardHandler)) // run shows what matters of the library's log
	ctx := untilSignalled()
	err := newRootCommand().ExecuteContext(ctx)
	os.Exit(report(ctx, os.Stderr, err))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "redfence",
		Short: "Locks on a majority of Redis masters, with fencing tokens",
		Long: `Run commands under a lock that spans machines, and look after the locks and
their masters. Name the masters with --masters, --config or REDFENCE_MASTERS.`,
		Example: `  redfence demo
  export REDFENCE_MASTERS=a:6379,b:6379,c:6379
  redfence run backup -- ./backup.sh
  redfence list`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(usageError)
	addGroupFlags(root)
	root.AddCommand(newDemoCommand(), newRunCommand(), newListCommand(), newInspectCommand(), newReleaseCommand(),
		newJobsCommand(), newJobCommand(), newSlotsCommand(),
		newStatusCommand(), newResizeCommand(), newRecoverCommand(), newTokensCommand(), newDoctorCommand(), newConfigCommand())
	return root
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

// untilSignalled ends with a signalled as its cause. Commands then return in
// good order, which gives up their locks and their places in line.
func untilSignalled() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	for _, stop := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(stop) {
			signal.Notify(signals, stop)
		}
	}
	go func() {
		number, _ := (<-signals).(syscall.Signal)
		cancel(signalled{number})
	}()
	return ctx
}
