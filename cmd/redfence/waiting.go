package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/redlock"
)

const (
	lookPause = time.Second
	// outageLimit ends a wait with no limit of its own, so that a wrong password
	// does not pile up cron jobs for ever.
	outageLimit = 5 * time.Second
)

// watchWait tells a person who a long wait is for, and with giveUp it ends the
// returned context in an outage. It watches until stop, which leaves that context alive.
func watchWait(parent context.Context, g doctor.Target, names []string, giveUp bool, stderr io.Writer) (ctx context.Context, stop func()) {
	ctx, abort := context.WithCancelCause(parent)
	watching, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		told, lastHope := false, time.Now()
		for i := 0; ; i++ {
			select {
			case <-watching.Done():
				return
			case <-time.After(lookPause):
			}
			if giveUp {
				switch outage := outageOf(watching, g, names); {
				case watching.Err() != nil:
				case outage == nil:
					lastHope = time.Now()
				case time.Since(lastHope) >= outageLimit:
					abort(outage)
				}
			}
			if told || !display.IsTerminal(stderr) {
				continue
			}
			holders, _ := g.Locks.Holders(watching, names[i%len(names)]) // the wait has its own errors
			told = len(holders) > 0
			if len(holders) == 1 {
				notify(stderr, "waiting for %q, held by %s", holders[0].Name, describeHolder(holders[0]))
			} else if told {
				notify(stderr, "waiting for %q, which has %d holders; `redfence inspect` shows them", holders[0].Name, len(holders))
			}
		}
	})
	return ctx, func() {
		cancel()
		watcher.Wait()
	}
}

// outageOf looks only at the groups that have names.
func outageOf(ctx context.Context, g doctor.Target, names []string) error {
	facts, err := doctor.Look(ctx, g)
	if err != nil {
		return err
	}
	outages := map[string]error{}
	for _, group := range facts.Groups() {
		outages[group.Prefix()] = group.Outage()
	}
	for _, name := range names {
		if group, err := (*engine.Client)(g.Locks).Group(name); err == nil && outages[group.Prefix()] != nil {
			return outages[group.Prefix()]
		}
	}
	return nil
}

// waitError puts the reason for a wait that ended in a person's words.
func waitError(ctx context.Context, err error) error {
	if outage := context.Cause(ctx); errors.Is(outage, redlock.ErrNoQuorum) {
		return outage
	}
	if reason, timedOut := strings.CutPrefix(err.Error(), context.DeadlineExceeded.Error()+": "); timedOut {
		return exitError{status: classify(ctx, err).status, cause: errors.New("gave up waiting: " + reason)}
	}
	return err
}

// notify speaks only on a terminal, since cron mails whatever a job prints.
func notify(stderr io.Writer, format string, args ...any) {
	if display.IsTerminal(stderr) {
		fmt.Fprintln(stderr, "redfence:", display.Message(fmt.Sprintf(format, args...)))
	}
}
