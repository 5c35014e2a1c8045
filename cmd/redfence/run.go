package main

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/redlock"
)

// minTTL leaves time to stop a tree of processes within a tenth of the lease.
const minTTL = 100 * time.Millisecond

// pastedFlag is a flag whose hyphens an editor has turned into a dash.
var pastedFlag = regexp.MustCompile(`^[\x{2010}-\x{2015}\x{2212}]`)

// run is one call of the run command.
type run struct {
	ttl, wait, grace, oncePer     time.Duration
	label, schedule               string
	shared, untilDone, skipIfHeld bool
	limit                         int
	maxHold                       time.Duration

	limitWait bool
	names     []string
	command   *exec.Cmd
	began     time.Time
	slot      time.Time        // of a job; zero for a plain run
	timetable record.Timetable // of --schedule
	client    *redlock.Client
	stderr    io.Writer
	stopWatch func()
	started   bool // the command
}

func newRunCommand() *cobra.Command {
	r := &run{ttl: lockopt.DefaultTTL, grace: 10 * time.Second}
	cmd := &cobra.Command{
		Use:   "run [flags] NAME... -- COMMAND [ARG...]",
		Short: "Run a command while holding a lock",
		Long: `Take every NAME, run COMMAND with REDFENCE_TOKEN set, and release them once it
and all that it started have ended. If the lock is lost or cannot be renewed,
they get TERM and then KILL. A job also gets its due time in REDFENCE_DUE.

The exit status is the command's own, or 75 if the lock stayed held, 69 with no
quorum, 70 if the lock was lost, and 0 if the run is skipped.`,
		Example: `  redfence run migrate -- ./migrate up
  redfence run --skip-if-held backup -- ./backup.sh
  redfence run account:7 account:9 -- ./transfer 7 9
  redfence run --limit 4 encode -- ./encode.sh
  redfence run --schedule '0 6 * * *' report -- ./report.sh`,
		Args: r.readArgs,
		RunE: withGroup(r.execute),
	}
	flags := cmd.Flags()
	flags.Var((*duration)(&r.ttl), "ttl", "length of the lease, which is renewed while the command runs")
	flags.Var((*duration)(&r.wait), "wait", "give up on the lock after this long; 0 does not wait (default: no limit)")
	flags.BoolVar(&r.skipIfHeld, "skip-if-held", false, "exit 0 if another holds the lock; still wait for a repair")
	flags.StringVar(&r.schedule, "schedule", "", "run on only one host for each due time of this cron `schedule`")
	flags.Var((*duration)(&r.oncePer), "once-per", "run on only one host in each slot of this length, counted in UTC")
	flags.BoolVar(&r.untilDone, "until-done", false, "count the due time or slot only when the command exits 0")
	flags.Var((*duration)(&r.grace), "grace", "time from TERM to KILL, if the lease lasts that long")
	flags.Var((*duration)(&r.maxHold), "max-hold", "stop the command, and give the lock up as lost, after this long")
	flags.BoolVar(&r.shared, "shared", false, "share the lock with other --shared runs; there is no token")
	flags.IntVar(&r.limit, "limit", 0, "let up to `K` runs hold the lock, each with its own REDFENCE_SLOT from 0")
	flags.StringVar(&r.label, "label", "", "`text` that list and inspect show beside the holder (default: the command's name)")
	return cmd
}

func (r *run) readArgs(cmd *cobra.Command, args []string) error {
	dash, scheduled := cmd.ArgsLenAtDash(), cmd.Flags().Changed("schedule")
	isJob := scheduled || r.oncePer > 0
	switch {
	case dash < 0 || dash == len(args):
		return usageError(cmd, errors.New("give the command after --, as in: redfence run NAME -- COMMAND"))
	case dash == 0:
		return usageError(cmd, errors.New("give the lock's name before --, as in: redfence run NAME -- COMMAND"))
	case slices.ContainsFunc(args[:dash], pastedFlag.MatchString):
		return errors.New("a name starts with a typographic dash; write flags with two plain hyphens")
	case r.ttl < minTTL:
		return fmt.Errorf("--ttl %v is too short to stop a command in; the least is %v", r.ttl, minTTL)
	case cmd.Flags().Changed("once-per") && r.oncePer == 0:
		return errors.New("--once-per must be more than 0")
	case cmd.Flags().Changed("max-hold") && r.maxHold < minTTL:
		return fmt.Errorf("--max-hold %v is too short to stop a command in; the least is %v", r.maxHold, minTTL)
	case cmd.Flags().Changed("limit") && (r.limit < 1 || r.limit > lockopt.MaxLimit):
		return fmt.Errorf("--limit must be from 1 to %d", lockopt.MaxLimit)
	case scheduled && r.oncePer > 0:
		return errors.New("give --schedule or --once-per, not both")
	case r.untilDone && !isJob:
		return errors.New("--until-done goes with --once-per or --schedule")
	case r.shared && r.limit > 0:
		return errors.New("give --shared or --limit, not both")
	case isJob && (r.shared || r.limit > 1):
		return errors.New("--schedule or --once-per runs a job on one host, so it cannot go with --shared or --limit")
	}
	r.names = args[:dash]
	if !cmd.Flags().Changed("label") {
		// Its arguments could hold secrets.
		r.label = lockopt.Cut(filepath.Base(args[dash]), lockopt.MaxLabel)
	}
	r.limitWait, r.began = cmd.Flags().Changed("wait"), time.Now()
	if scheduled {
		timetable, due, err := scheduledDue(r.schedule, r.began)
		if err != nil {
			return err
		}
		r.timetable, r.slot = timetable, due
	} else if isJob {
		r.slot = slotOf(r.began, r.oncePer)
	}
	return r.checkNames()
}

func (r *run) isJob() bool { return !r.slot.IsZero() }

// checkNames speaks of the names as they were typed, and before a slot is spent.
func (r *run) checkNames() error {
	switch length := len(jobName(r.names)); {
	case len(r.names) > redlock.MaxNames:
		return fmt.Errorf("too many names: there are %d before --, and the limit is %d", len(r.names), redlock.MaxNames)
	case slices.Contains(r.names, ""):
		return errors.New("a name is empty")
	case r.isJob() && len(r.names) > 1 && length > redlock.MaxNameLength:
		return fmt.Errorf("too many names for --once-per or --schedule: these %d take %d bytes together, and the limit is %d",
			len(r.names), length, redlock.MaxNameLength)
	default:
		return nil
	}
}
