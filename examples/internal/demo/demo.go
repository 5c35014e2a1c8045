// Package demo gives an example program its masters.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"

	"github.com/redfence/redfence/redlocktest"
)

// Program is the body of an example.
type Program func(ctx context.Context, masters []string, out io.Writer) error

// Main runs program on the masters in $REDFENCE_MASTERS, or else on three of its
// own, and exits if it fails.
func Main(program Program) {
	if err := run(program); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(program Program) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	masters := strings.FieldsFunc(os.Getenv("REDFENCE_MASTERS"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(masters) == 0 {
		group := redlocktest.Start(3)
		defer group.Close()
		masters = group.Addrs
	}
	return program(ctx, masters, os.Stdout)
}
