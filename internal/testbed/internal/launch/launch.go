// Package launch holds what the back ends share in starting a server.
package launch

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Args returns the default server arguments, overridden by extra.
func Args(port int, extra []string) []string {
	args := slices.Concat(
		[]string{"--port", "{port}", "--save", "", "--appendonly", "no", "--maxmemory-policy", "noeviction"},
		extra,
		// Ready reads the log, so these cannot be overridden.
		[]string{"--loglevel", "notice", "--logfile", "", "--daemonize", "no"},
	)
	for i, arg := range args {
		args[i] = strings.ReplaceAll(arg, "{port}", strconv.Itoa(port))
	}
	return args
}

// Ready tells from a server's log whether it has loaded its data and listens.
// Unlike a PING, this needs no password or certificate, and cannot be answered
// by some other server.
func Ready(log string) bool {
	log = strings.ToLower(log)
	return strings.Contains(log, "ready to accept connections") || strings.Contains(log, "sentinel id is")
}

// Failure is the error for a server that ended before it was ready.
func Failure(log string) error {
	const shown = 4
	// A rejected setting is echoed after ">>>", and may hold a password.
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(log), "\n"), func(line string) bool {
		return strings.Contains(line, ">>>")
	})
	return fmt.Errorf("testbed: the server ended at start: %s", strings.Join(lines[max(0, len(lines)-shown):], "; "))
}

// Poll calls done until it reports true or fails, or ctx ends.
func Poll(ctx context.Context, every time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("testbed: waiting for the server: %w", ctx.Err())
		case <-time.After(every):
		}
	}
}
