package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/jobs"
)

// jobVerb is a command that changes one job.
type jobVerb struct {
	name, short string
	// done is what is printed after the job's name.
	done     string
	takesDue bool
	apply    func(ctx context.Context, c *engine.Client, job string, due time.Time) (jobs.Effect, error)
	// remark returns what else the operator should know, if anything.
	remark func(jobs.Effect) string
}

func newJobVerbCommands() (commands []*cobra.Command) {
	plain := func(verb func() jobs.Verb) func(context.Context, *engine.Client, string, time.Time) (jobs.Effect, error) {
		return func(ctx context.Context, c *engine.Client, job string, _ time.Time) (jobs.Effect, error) {
			return verb().Apply(ctx, c, job)
		}
	}
	timed := func(verb func(time.Time) jobs.Verb) func(context.Context, *engine.Client, string, time.Time) (jobs.Effect, error) {
		return func(ctx context.Context, c *engine.Client, job string, due time.Time) (jobs.Effect, error) {
			return verb(due).Apply(ctx, c, job)
		}
	}
	for _, verb := range []jobVerb{
		{name: "pause", short: "Start no more runs of a job; its due times stay owed", done: "is paused", apply: plain(jobs.Pause)},
		{name: "resume", short: "End a job's pause", done: "is resumed", apply: plain(jobs.Resume), remark: remarkOnInstances},
		{name: "trigger", short: "Run a job once more, now", done: "owes one more run", apply: plain(jobs.Trigger), remark: remarkOnRun},
		{name: "rerun", short: "Run one due time of a job again", done: "owes a run", takesDue: true, apply: timed(jobs.Rerun), remark: remarkOnRun},
		{name: "skip", short: "Do not run one due time of a job", done: "starts no run", takesDue: true, apply: timed(jobs.Skip)},
		{
			name: "delete", short: "Remove a job's record", done: "is deleted", remark: remarkOnDeletion,
			apply: func(ctx context.Context, c *engine.Client, job string, _ time.Time) (jobs.Effect, error) {
				return jobs.Delete(ctx, c, job)
			},
		},
	} {
		commands = append(commands, verb.command())
	}
	return commands
}

func (v jobVerb) command() *cobra.Command {
	var dueText string
	var due time.Time
	cmd := &cobra.Command{
		Use:   v.name + " NAME",
		Short: v.short,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if err = oneJob(cmd, args); err == nil && v.takesDue {
				if due, err = parseTime(dueText); err != nil {
					err = errors.New("--due takes a time with its zone, such as 2026-03-01T12:00:00Z, as `redfence job show` gives it")
				}
			}
			return err
		},
		RunE: withGroup(func(cmd *cobra.Command, args []string, g doctor.Target) error { return v.run(cmd, g, args[0], due) }),
	}
	if v.takesDue {
		cmd.Use += " --due TIME"
		cmd.Flags().StringVar(&dueText, "due", "", "the due `time`, with its zone")
	}
	return cmd
}

func (v jobVerb) run(cmd *cobra.Command, g doctor.Target, job string, due time.Time) error {
	effect, err := v.apply(cmd.Context(), (*engine.Client)(g.Locks), job, due)
	switch _, isRefusal := errors.AsType[jobs.VerbError](err); {
	case errors.Is(err, jobs.ErrUnknownJob):
		return cmp.Or(confirmEmpty(cmd, g), unknownJob(job))
	case isRefusal:
		return exitError{status: exitFailure, cause: err}
	case err != nil:
		return err
	}
	done := v.done
	if v.takesDue {
		done += " for " + formatTime(due)
	}
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%q %s.\n", job, done); err != nil {
		return err
	}
	if v.remark != nil && v.remark(effect) != "" {
		_, err = fmt.Fprintln(cmd.ErrOrStderr(), "redfence:", v.remark(effect))
	}
	return err
}

func remarkOnInstances(effect jobs.Effect) string {
	if effect.Awaited && effect.Unheard {
		return "no instance is waiting for the job, so nothing runs until one starts"
	}
	return ""
}

func remarkOnRun(effect jobs.Effect) string {
	switch {
	case effect.Paused:
		return "the job is paused, so nothing runs until `redfence job resume`"
	case !effect.Awaited:
		return "no instance is waiting for the job, so start it as its scheduler would, while that is still its latest due time"
	default:
		return remarkOnInstances(effect)
	}
}

func remarkOnDeletion(effect jobs.Effect) string {
	if effect.Awaited && !effect.Unheard {
		return "an instance is still waiting for the job, and begins a new record"
	}
	return ""
}

func oneJob(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usageError(cmd, fmt.Errorf("give the name of one job, as in: redfence job %s", cmd.Use))
	}
	return nil
}

func unknownJob(name string) error {
	return exitError{status: exitFailure, cause: fmt.Errorf("no job has the name %q; `redfence jobs` lists them", name)}
}

// parseTime takes no time without a zone, which could be this host's or the job's own.
func parseTime(text string) (time.Time, error) {
	return time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1))
}
