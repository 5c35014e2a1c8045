//go:build race

package history

import "runtime"

func init() {
	// The race detector makes a history ten times as costly, and sees each path in the shortest ones.
	*startPattern = "with [A-C]+ (as a Cluster|and a holder)$"
	// Go 1.26 runs all timers of a synctest bubble in one context of the race detector, which
	// crashes now and then if two threads use it at once. It finds races on one thread too.
	runtime.GOMAXPROCS(1)
}
