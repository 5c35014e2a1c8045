package round

import "time"

// The monotonic clock stands still while the machine is suspended, and the masters' clocks go on. The wall clock
// counts that time, but can be set back. So whatever P1 rests on is measured by both, and the one that has run further decides.

// Elapsed is the time from start to now.
func Elapsed(start, now time.Time) time.Duration { return max(now.Sub(start), now.Round(0).Sub(start)) }

// Left is the time from now to deadline.
func Left(deadline, now time.Time) time.Duration { return -Elapsed(deadline, now) }
