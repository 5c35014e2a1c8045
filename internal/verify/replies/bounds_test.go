package replies

import (
	"flag"
	"testing"
)

var deep = flag.Bool("deep", false, "search with larger bounds, for up to two minutes")

// racing says that the race detector is on.
var racing bool

// bounded picks the value that suits this run.
func bounded[T any](underRace, usual, whenDeep T) T {
	switch {
	case *deep:
		return whenDeep
	case racing, testing.Short():
		return underRace
	default:
		return usual
	}
}
