package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/chaos"
)

const defaultSoak = time.Minute

type runFlags struct {
	out      string
	duration time.Duration
	seed     uint64
	options  chaos.Options
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:     "run [SCENARIO...]",
		Short:   "Run scenarios (all but the soak by default) and write a report",
		Example: "  redfence-chaos run\n  redfence-chaos run paused-holder clock-jump --out report\n  redfence-chaos run soak --duration 15m --seed 7",
		RunE:    f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.out, "out", "chaos-report", "`directory` for report.html, report.json and the timelines")
	flags.BoolVar(&f.options.Containers, "containers", false, "run the masters in Docker ($REDFENCE_REDIS_IMAGE, or redis:8)")
	flags.IntVar(&f.options.Parallel, "parallel", 3, "how many scenarios run at once")
	flags.DurationVar(&f.duration, "duration", defaultSoak, "how long the soak lasts")
	flags.Uint64Var(&f.seed, "seed", 0, "the soak's seed (default random)")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, names []string) error {
	if f.options.Parallel < 1 {
		return fmt.Errorf("--parallel must be 1 or more, not %d", f.options.Parallel)
	}
	scenarios, err := f.scenarios(cmd, names)
	if err != nil {
		return err
	}
	if err := checkWritable(f.out); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	f.options.Progress = cmd.ErrOrStderr()
	report, err := chaos.Run(cmd.Context(), f.options, scenarios...)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "\n%s", report)
	if err := report.Save(f.out); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), "report:", filepath.Join(f.out, "report.html"))
	if !report.Passed() {
		return errFailed
	}
	return nil
}

func (f *runFlags) scenarios(cmd *cobra.Command, names []string) ([]chaos.Scenario, error) {
	if !cmd.Flags().Changed("seed") {
		f.seed = uint64(rand.Uint32())
	}
	soak, err := chaos.Soak(f.duration, f.seed)
	if err != nil {
		return nil, fmt.Errorf("--duration: %w", err)
	}
	chosen := chaos.Scenarios()
	if len(names) > 0 {
		if chosen, err = choose(append(chosen, soak), names); err != nil {
			return nil, err
		}
	}
	for _, flag := range []string{"duration", "seed"} {
		if cmd.Flags().Changed(flag) && !slices.ContainsFunc(chosen, named(soak.Name)) {
			return nil, fmt.Errorf("--%s is for the soak, which runs only when named: redfence-chaos run soak", flag)
		}
	}
	return chosen, nil
}

func choose(known []chaos.Scenario, names []string) (chosen []chaos.Scenario, err error) {
	for _, name := range names {
		at := slices.IndexFunc(known, named(name))
		if at < 0 {
			all := make([]string, len(known))
			for i, scenario := range known {
				all[i] = scenario.Name
			}
			return nil, fmt.Errorf("there is no scenario %q; give any of these, separated by spaces: %s", name, strings.Join(all, " "))
		}
		if !slices.ContainsFunc(chosen, named(name)) {
			chosen = append(chosen, known[at])
		}
	}
	return chosen, nil
}

func named(name string) func(chaos.Scenario) bool {
	return func(s chaos.Scenario) bool { return strings.EqualFold(s.Name, strings.TrimSpace(name)) }
}

// checkWritable finds out now, and not after a long soak.
func checkWritable(dir string) error {
	if dir == "" {
		return errors.New("the directory has no name")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	probe, err := os.CreateTemp(dir, ".probe-")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}
