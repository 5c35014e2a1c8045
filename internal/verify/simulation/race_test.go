//go:build race

package simulation

// The race detector makes a schedule ten times as costly, and needs few to see each path.
func init() { *schedules = defaultSchedules / 4 }
