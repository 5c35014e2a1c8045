//go:build race

package replies

// The race detector makes a state ten times as costly, and a search has only one goroutine for it to watch.
func init() { racing = true }
