// Command benchmarks compares redfence with the plain lock on one Redis node.
//
//	go run ./benchmarks              # tables, JSON and charts; see --help
//	go test -bench . ./benchmarks    # for benchstat
//
// The module in peers runs the same command with other libraries and servers too.
package main

import (
	"os"

	"github.com/redfence/redfence/benchmarks/internal/command"
	"github.com/redfence/redfence/benchmarks/internal/contender"
)

func main() { os.Exit(command.Main(contender.Builtin())) }
