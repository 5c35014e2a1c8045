// Command mutants breaks one safety rule at a time, and fails unless a test
// catches each. It changes no file: go test builds the mutants from an overlay.
//
// Run it in the repository's root. An argument, a regular expression, picks
// mutants by name.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	chosen, err := choose(table, os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(2)
	}
	passed := runAll(ctx, ".", scripts, chosen, os.Stdout)
	stop()
	if !passed {
		os.Exit(1)
	}
}

func choose(all []mutant, args []string) ([]mutant, error) {
	if len(args) > 1 {
		return nil, errors.New("give at most one argument, a regular expression for the names")
	}
	pattern, err := regexp.Compile(strings.Join(args, ""))
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(m mutant) bool { return !pattern.MatchString(m.name) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no mutant's name matches %q", pattern)
	}
	return chosen, nil
}

// runAll reports whether every mutant was caught.
func runAll(ctx context.Context, root string, textReaders []site, mutants []mutant, out io.Writer) bool {
	r, err := newRunner(ctx, root, textReaders, mutants)
	if err != nil {
		fmt.Fprintln(out, err)
		return false
	}
	defer r.close()
	var mu sync.Mutex
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	caught := 0
	for _, m := range mutants {
		runs.Go(func() error {
			start := time.Now()
			evidence, err := r.triers[m.name]()
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				fmt.Fprintf(out, "FAILED  %-28s %v\n", m.name, err)
				return err
			}
			caught++
			fmt.Fprintf(out, "caught  %-28s %3.0fs  %s\n", m.name, time.Since(start).Seconds(), evidence)
			return nil
		})
	}
	err = runs.Wait()
	fmt.Fprintf(out, "%d of %d mutants caught\n", caught, len(mutants))
	return err == nil
}
