package bedtest

import (
	"flag"
	"runtime"
	"strconv"
)

// Overlap lets n parallel tests run at once, even on fewer cores. It is for the TestMain
// of a package whose tests mostly wait. The -parallel flag still overrides it.
func Overlap(n int) {
	if err := flag.Set("test.parallel", strconv.Itoa(max(n, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
}
