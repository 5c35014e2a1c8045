//go:build race

package history

// The race detector makes a history ten times as costly, and sees each path in the shortest ones.
func init() { *startPattern = "with [A-C]+ (as a Cluster|and a holder)$" }
