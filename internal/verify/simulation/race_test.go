//go:build race

package simulation

import "runtime"

func init() {
	// The race detector makes a schedule ten times as costly, and needs few to see each path.
	*schedules, *partitionSchedules = defaultSchedules/4, 1
	// Go 1.26 runs all timers of a synctest bubble in one context of the race detector, which
	// crashes now and then if two threads use it at once. It finds races on one thread too.
	runtime.GOMAXPROCS(1)
}
