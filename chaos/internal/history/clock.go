package history

import "time"

// Clock tells the time of a run. It can be sent to another process on this machine.
type Clock struct{ Start time.Duration }

// NewClock returns a clock that starts now.
func NewClock() Clock { return Clock{Start: machineTime()} }

// Now is the time since the start.
func (c Clock) Now() time.Duration { return machineTime() - c.Start }
