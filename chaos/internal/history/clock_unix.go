//go:build unix

package history

import (
	"time"

	"golang.org/x/sys/unix"
)

// machineTime reads the monotonic clock itself, since package time hides its
// value and so cannot compare it between processes.
func machineTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}
