package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/redlock"
)

func newResizeCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "resize ADDR...",
		Short: "Change which masters vote, while clients run",
		Long: `Make the masters at these addresses the ones that vote, and the rest of --masters
spares. Every client must list the old masters and the new first. Locks stay
held, while grants pause for the copy. It tries that copy first, and prints the
pause to expect.

It exits 69, with the voters unchanged, unless every new master and a majority of
the old ones answer, the trial succeeds, and the held leases outlast the pause.
If it is cut short, run it again; any client also finishes it.`,
		Example: `  export REDFENCE_MASTERS=a,b,c,d,e
  redfence status --wait       # makes d and e spares; now give all clients this list
  redfence resize a b c d e`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, errors.New("give every master that is to vote, as in: redfence resize a:6379 b:6379 c:6379"))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			places, err := settings.Find(strings.Join(args, "\n"), "resize")
			if err != nil {
				return err
			}
			progress := &progress{out: cmd.ErrOrStderr()}
			return connect(settings, func(g doctor.Target) error {
				err := repairWithin(cmd.Context(), timeout, func(ctx context.Context) error { return resize(ctx, g, places, progress) })
				if err != nil && cmd.Context().Err() == nil {
					return exitError{status: exitNoQuorum, cause: err}
				}
				return errors.Join(err, showStatus(cmd, g, false))
			}, redlock.WithObserver(progress.observe))
		},
	}
	addTimeoutFlag(cmd, &timeout)
	return cmd
}

func resize(ctx context.Context, g doctor.Target, places []int, progress *progress) error {
	statuses, err := g.Locks.Status(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, place := range places {
		names = append(names, g.Addrs[place])
	}
	progress.begin(statuses, len(places))
	return (*engine.Client)(g.Locks).Resize(ctx, names, progress.expect)
}

// progress tells of each master that changes its state during a resize.
type progress struct {
	out io.Writer

	mu     sync.Mutex
	start  time.Time
	states map[placed]redlock.MasterState
}

type placed struct{ master, group string }

func (p *progress) begin(statuses []redlock.MasterStatus, seats int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.start, p.states = time.Now(), map[placed]redlock.MasterState{}
	for _, status := range statuses {
		p.states[placed{status.Addr, status.Group}] = status.State
	}
	fmt.Fprintf(p.out, "Resizing from %s to %d.\n", count(statuses[0].Seats, "seat"), seats)
}

func (p *progress) expect(pause time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if pause > 0 {
		fmt.Fprintf(p.out, "A trial of the copy has passed. Expect grants and renewals to pause for about %.2fs.\n", pause.Seconds())
	}
}

func (p *progress) observe(_ context.Context, event redlock.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := placed{event.Master, event.Group}
	if event.Kind != redlock.EventMaster || p.states == nil || event.Start.Before(p.start) || p.states[key] == event.State {
		return
	}
	step := map[redlock.MasterState]string{
		redlock.Member: "votes", redlock.CatchingUp: "has paused for the copy", redlock.Spare: "is a spare",
		redlock.Failing: fmt.Sprint("is failing: ", event.Err),
	}[event.State]
	p.states[key] = event.State
	if event.Group != "" {
		step = "in " + event.Group + " " + step
	}
	fmt.Fprintf(p.out, "%6.2fs  %s\n", event.Start.Sub(p.start).Seconds(), display.Message(event.Master+" "+step))
}
