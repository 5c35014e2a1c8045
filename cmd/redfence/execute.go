package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/child"
	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/jobs"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

// repairPause spaces the tries of a call that cannot itself wait for a repair.
const repairPause = 250 * time.Millisecond

var tokenVariable = regexp.MustCompile(`^REDFENCE_TOKENS?=`)

// errToldToStop is the outcome of a job that exits 0 after an INT or a TERM. Many do so with their work half done.
var errToldToStop = errors.New("it was told to stop, and exited 0")

func (r *run) execute(cmd *cobra.Command, args []string, g doctor.Target) (err error) {
	// A host that cannot start the command must not use up the slot.
	if r.command, err = child.Command(args[len(r.names):]); err == nil && r.isJob() {
		err = child.Obstacle(r.command)
	}
	if err != nil {
		return startError(err)
	}
	r.client, r.stderr = g.Locks, cmd.ErrOrStderr()
	slog.SetDefault(slog.New(noticeHandler{r.stderr}))
	names := r.names
	if r.isJob() {
		names = append(distinct(r.names), jobName(r.names))
	}
	var ctx context.Context
	ctx, r.stopWatch = watchWait(cmd.Context(), g, names, !r.limitWait, r.stderr)
	defer r.stopWatch()
	if names, err = r.notEnclosed(ctx, names); err != nil {
		err = waitError(ctx, err)
	} else if r.isJob() {
		err = r.once(ctx, names)
	} else {
		err = r.underLock(ctx, names)
	}
	stop, stopped := errors.AsType[signalled](context.Cause(ctx))
	switch {
	case errors.Is(err, errToldToStop):
		return nil
	case err == nil || r.started:
		return err
	case stopped:
		return diedOf(stop.signal)
	case r.skipIfHeld && classify(ctx, err).status == exitHeld:
		notify(r.stderr, "skipped: %v", err)
		return nil
	default:
		return err
	}
}

func (r *run) warn(text string) { fmt.Fprintln(r.stderr, "redfence:", display.Message(text)) }

// throughRepair repeats a try of --skip-if-held, which waits for no holder, while it lacks a quorum.
func (r *run) throughRepair(ctx context.Context, try func() error) error {
	for {
		err := try()
		if !r.skipIfHeld || r.limitWait || r.started || !errors.Is(err, redlock.ErrNoQuorum) || !round.MayPass(err) {
			return err
		}
		select {
		case <-time.After(repairPause):
		case <-ctx.Done():
			return round.Interrupted(ctx, err)
		}
	}
}

func (r *run) once(ctx context.Context, names []string) error {
	call := jobs.Call{Name: jobName(r.names), Due: r.slot, AtMostOnce: !r.untilDone, Crontab: r.timetable, Period: r.oncePer}
	var outcome error
	call.Func = func(ctx context.Context, _ int64) error {
		// This re-enters the job's lock, whose validity the call does not show.
		outcome = r.underLock(ctx, names)
		return outcome
	}
	var ran bool
	err := r.throughRepair(ctx, func() (err error) {
		if call.Lock, err = lockopt.Resolve(r.options()); err == nil {
			ran, err = call.Do(ctx, (*engine.Client)(r.client))
		}
		return err
	})
	refusal, isRefusal := errors.AsType[*jobs.Refusal](err)
	switch exit, _ := errors.AsType[exitError](outcome); {
	case ran && err != nil && outcome == nil, ran && errors.Is(err, redlock.ErrLost) && exit.status != exitLost:
		return lostError(err)
	case ran:
		return outcome
	case isRefusal:
		r.stopWatch()
		return r.explain(refusal, call.Name)
	default:
		return waitError(ctx, err)
	}
}

// explain says why a due time is not run. Under cron it is silent only if another host has run this very time, and has not failed.
func (r *run) explain(refusal *jobs.Refusal, job string) error {
	switch {
	case refusal.Obstacle == record.Crowded:
		return exitError{status: exitSlotsAhead, cause: fmt.Errorf("%w with `%s`", refusal, doctor.ResetCommand(job))}
	case refusal.Obstacle == record.WrongClock:
		return exitError{status: exitSlotsAhead, cause: refusal}
	case refusal.OtherSchedule, refusal.Obstacle == record.TooOld && r.untilDone:
		return exitError{status: exitFailure, cause: refusal}
	case refusal.Run != nil && refusal.Run.IsFailure():
		r.warn(fmt.Sprintf("skipped %q, because of %s. %s", job, describeRun(jobs.OutcomeOf(*refusal.Run)), rerunAdvice(job, r.slot)))
	case refusal.IsQuiet():
		notify(r.stderr, "%q has already run in the slot from %s", job, formatTime(r.slot))
	default:
		r.warn(strings.TrimPrefix(refusal.Error(), "redlock: "))
	}
	return nil
}

func (r *run) options() []redlock.LockOption {
	opts := []redlock.LockOption{redlock.WithTTL(r.ttl), redlock.WithLabel(r.label)}
	if r.limitWait {
		opts = append(opts, redlock.WithWait(max(0, r.wait-time.Since(r.began))))
	} else if r.skipIfHeld {
		opts = append(opts, redlock.WithWait(0))
	}
	if r.maxHold > 0 {
		opts = append(opts, redlock.WithMaxHold(r.maxHold))
	}
	if r.shared {
		opts = append(opts, redlock.Shared())
	}
	if r.limit > 0 {
		opts = append(opts, redlock.WithLimit(r.limit))
	}
	return opts
}

// underLock takes names, of which a nested run may have none left to take, and runs the command.
func (r *run) underLock(ctx context.Context, names []string) error {
	job := child.Job{Command: r.command, Lease: enclosingLease(r.ttl), TTL: r.ttl, Grace: r.grace, HeedsStop: r.untilDone, Warn: r.warn}
	lock := &multilock.Lock{}
	if len(names) > 0 {
		if err := r.throughRepair(ctx, func() (err error) {
			lock, err = multilock.Acquire(ctx, r.client, names, r.options()...)
			return err
		}); err != nil {
			return waitError(ctx, err)
		}
		job.Lease, job.Clients = lock, clientsOf(lock, names)
	}
	r.stopWatch()
	r.command.Env = r.environment(lock)
	result, err := child.Run(ctx, job)
	_, cancelled := errors.AsType[signalled](err)
	r.started = !cancelled
	// A release that finds no quorum changes nothing about the work, and the lease ends by itself.
	released := lock.Release(context.WithoutCancel(ctx))
	switch {
	case errors.Is(err, child.ErrStart):
		return startError(cmp.Or(child.Obstacle(r.command), err)) // the kernel does not say which file is missing
	case cancelled:
		return err
	case err != nil:
		return lostError(fmt.Errorf("stopped the command under %q: %w", jobName(r.names), err))
	case errors.Is(released, redlock.ErrLost):
		return lostError(fmt.Errorf("the command exited with status %d, but: %w", result.Status, released))
	case result.Fatal != 0:
		return diedOf(result.Fatal)
	case result.Status != 0:
		return exitError{status: result.Status}
	case result.Told != 0:
		return errToldToStop
	default:
		return nil
	}
}

// environment has nothing of an outer run's lock, which the command would take for this one's.
func (r *run) environment(lock *multilock.Lock) []string {
	var tokens, slots []string
	for _, name := range r.names {
		tokens, slots = append(tokens, lock.Token(name).String()), append(slots, strconv.Itoa(lock.Slot(name)))
	}
	env := slices.DeleteFunc(r.command.Environ(), tokenVariable.MatchString)
	if !r.shared {
		env = append(env, "REDFENCE_TOKEN="+tokens[0], "REDFENCE_TOKENS="+strings.Join(tokens, " "))
	}
	if r.isJob() {
		env = append(env, "REDFENCE_DUE="+formatTime(r.slot))
	}
	return append(env, "REDFENCE_SLOT="+slots[0], "REDFENCE_SLOTS="+strings.Join(slots, " "))
}

func lostError(cause error) error { return exitError{status: exitLost, cause: cause} }

func startError(cause error) error {
	if errors.Is(cause, exec.ErrNotFound) || errors.Is(cause, fs.ErrNotExist) {
		return exitError{status: exitNotFound, cause: cause}
	}
	return exitError{status: exitNotExecutable, cause: cause}
}
