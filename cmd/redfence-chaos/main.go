// Command redfence-chaos shows each known failure of Redis locks on real
// servers, and then shows it stopped. See docs/testing.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"
)

const (
	exitFailed      = 1
	exitCannotRun   = 2
	exitInterrupted = 130
)

var errFailed = errors.New("a scenario failed")

func main() {
	logging.Disable() // dead masters are the point here, and no news
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "redfence-chaos",
		Short:         "Break real Redis masters and workers, with and without redfence's defences",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(listCommand(), runCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errFailed):
		return exitFailed
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "redfence-chaos: interrupted; all masters and workers are stopped")
		return exitInterrupted
	default:
		fmt.Fprintln(stderr, "redfence-chaos:", err)
		return exitCannotRun
	}
}
