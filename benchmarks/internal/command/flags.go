package command

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/benchmarks/internal/measure"
	"github.com/redfence/redfence/benchmarks/internal/report"
)

const (
	fullRounds   = 3
	targetRounds = 7
)

// errReported is a mistake that package flag has already printed.
var errReported = errors.New("bad flags")

type settings struct {
	plan       measure.Plan
	out        string
	cpuProfile string
}

func parse(args []string, contenders []contender.Contender, stderr io.Writer) (s settings, err error) {
	flags := flag.NewFlagSet("benchmarks", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() { usage(flags, contenders) }
	workloadList := flags.String("workloads", "*", "`names` of workloads, with commas between; * matches any text")
	contenderList := flags.String("contenders", "*", "`names` of contenders, likewise")
	masterList := flags.String("masters", "", "your own masters as `addresses` or URLs, with commas between; they get heavy load, no faults, and keys under "+measure.KeyPrefix+" only")
	targetList := "false"
	flags.BoolFunc("targets", fmt.Sprintf("measure only what the targets need, in %d rounds; --targets=NAMES picks some", targetRounds),
		func(list string) error { targetList = list; return nil })
	flags.IntVar(&s.plan.Rounds, "rounds", fullRounds, "how often to repeat each measurement")
	flags.DurationVar(&s.plan.Duration, "duration", 500*time.Millisecond, "length of one measurement")
	flags.DurationVar(&s.plan.Lease, "held-lease", 0, "lease of the held-*, resize-* and election-crash workloads (default 5s to 30s)")
	flags.StringVar(&s.out, "out", "bench-report", "`directory` for results.md, results.json and the charts")
	flags.StringVar(&s.cpuProfile, "cpuprofile", "", "write a CPU profile, labelled by contender and workload, to `file`")
	if err := flags.Parse(args); err != nil {
		return s, errors.Join(errReported, err)
	}
	if s.plan.Wanted, err = wantedBy(targetList); err != nil {
		return s, err
	}
	if s.plan.Wanted != nil && !given(flags, "rounds") {
		s.plan.Rounds = targetRounds
	}
	s.plan.Masters, s.plan.Progress = split(*masterList), stderr
	if err := s.check(flags); err != nil {
		return s, err
	}
	if s.plan.Workloads, err = choose("workload", *workloadList, measure.Workloads(), workloadName); err != nil {
		return s, err
	}
	s.plan.Contenders, err = choose("contender", *contenderList, contenders, contenderName)
	return s, err
}

// wantedBy reads the value of --targets, which is a truth value or a list.
func wantedBy(list string) (func(workload, contender string) bool, error) {
	if all, err := strconv.ParseBool(list); err == nil {
		if !all {
			return nil, nil
		}
		list = "*"
	}
	names, err := choose("target", list, report.TargetNames(), func(name string) string { return name })
	return report.NeededBy(names), err
}

func (s settings) check(flags *flag.FlagSet) error {
	switch {
	case flags.NArg() > 0: // not repeated, since it may be a URL with a password
		return errors.New("there is an argument that is not a flag; put quotes round a list that has spaces, and = after --targets")
	case given(flags, "masters") && len(s.plan.Masters) == 0:
		return errors.New("--masters lists no master")
	case s.plan.Rounds < 1 || s.plan.Rounds > 1000:
		return errors.New("--rounds must be from 1 to 1000")
	case s.plan.Duration < time.Millisecond || s.plan.Duration > time.Minute:
		return errors.New("--duration must be from 1ms to 1m")
	case given(flags, "held-lease") && s.plan.Lease < time.Second:
		return errors.New("--held-lease must be at least 1s")
	default:
		return nil
	}
}

func given(flags *flag.FlagSet, name string) (found bool) {
	flags.Visit(func(f *flag.Flag) { found = found || f.Name == name })
	return found
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func workloadName(w measure.Workload) string     { return w.Name }
func contenderName(c contender.Contender) string { return c.Name }

// choose keeps the items that a pattern of the list matches.
func choose[T any](kind, list string, items []T, nameOf func(T) string) ([]T, error) {
	patterns := split(strings.ToLower(list))
	matches := func(pattern string, item T) bool {
		matched, _ := path.Match(pattern, nameOf(item)) // a malformed pattern matches nothing
		return matched
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(items, func(item T) bool { return matches(pattern, item) }) {
			return nil, fmt.Errorf("no %s is called %q; there are %s", kind, pattern, listNames(items, nameOf))
		}
	}
	if len(patterns) == 0 {
		return nil, fmt.Errorf("--%ss lists no %s", kind, kind)
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, item) })
	}), nil
}

func listNames[T any](items []T, nameOf func(T) string) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = nameOf(item)
	}
	return strings.Join(names, ", ")
}

func usage(flags *flag.FlagSet, contenders []contender.Contender) {
	out := flags.Output()
	fmt.Fprint(out, "Measures locks side by side, and prints the figures as Markdown.\n\nFlags:\n")
	flags.PrintDefaults()
	fmt.Fprintf(out, "\nTargets:\n  %s\n", strings.Join(report.DescribeTargets(), "\n  "))
	fmt.Fprintf(out, "\nContenders:\n  %s\n\nWorkloads:\n", listNames(contenders, contenderName))
	for _, w := range measure.Workloads() {
		fmt.Fprintf(out, "  %-19s %s\n", w.Name, w.Title)
	}
}
