// Package command is the benchmark's command line, for any list of contenders.
package command

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"syscall"

	"github.com/redis/go-redis/v9/logging"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/benchmarks/internal/measure"
	"github.com/redfence/redfence/benchmarks/internal/report"
)

// Main runs the command of this process, and returns its exit status.
func Main(contenders []contender.Contender) int {
	logging.Disable() // go-redis would log each dial of a dead master
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait for the clean-up
	return Run(ctx, os.Args[1:], contenders, os.Stdout, os.Stderr)
}

// Run returns 2 for a mistake in args, and 1 if something could not be
// measured. A missed target is a result, and not an error.
func Run(ctx context.Context, args []string, contenders []contender.Contender, stdout, stderr io.Writer) int {
	s, err := parse(args, contenders, stderr)
	status := 2
	if err == nil {
		status, err = 1, s.execute(ctx, stdout)
	}
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(stderr, "benchmarks:", err)
	}
	return status
}

func (s settings) execute(ctx context.Context, stdout io.Writer) error {
	if err := os.MkdirAll(s.out, 0o755); err != nil { // now, and not after minutes of work
		return err
	}
	run, err := s.profiled(ctx)
	if run == nil || len(run.Results) == 0 {
		return err
	}
	if i := slices.IndexFunc(run.Results, func(r measure.Result) bool { return r.Error != "" }); i >= 0 {
		r := run.Results[i]
		err = errors.Join(err, fmt.Errorf("%s on %s could not be measured: %s", r.Contender, r.Workload, r.Error))
	}
	return errors.Join(err, s.write(run, stdout))
}

func (s settings) profiled(ctx context.Context) (run *measure.Run, err error) {
	if s.cpuProfile != "" {
		var file *os.File
		if file, err = os.Create(s.cpuProfile); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return nil, err
		}
		defer pprof.StopCPUProfile()
	}
	return s.plan.Execute(ctx)
}

func (s settings) write(run *measure.Run, stdout io.Writer) error {
	page := report.Markdown(run)
	fmt.Fprint(stdout, page)
	verdicts, _ := report.Verdicts(run)
	data, err := json.MarshalIndent(struct {
		Targets []report.Verdict `json:"targets"`
		*measure.Run
	}{verdicts, run}, "", "  ")
	if err != nil {
		return err
	}
	err = errors.Join(
		os.WriteFile(filepath.Join(s.out, "results.md"), []byte(page), 0o644),
		os.WriteFile(filepath.Join(s.out, "results.json"), append(data, '\n'), 0o644),
		report.Charts(run, s.out),
	)
	if err == nil {
		fmt.Fprintln(s.plan.Progress, "the tables, JSON and charts are in", s.out)
	}
	return err
}
