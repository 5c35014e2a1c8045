// Command benchmarks compares redfence with the plain lock on one Redis node.
//
//	go -C benchmarks run .           # tables, JSON and charts; see --help
//	go -C benchmarks test -bench .   # for benchstat
//
// The module in peers runs the same command with other libraries and servers too.
package main

import (
	"os"

	"github.com/redfence/redfence/benchmarks/internal/command"
	"github.com/redfence/redfence/benchmarks/internal/contender"
)

func main() { os.Exit(command.Main(contender.Builtin())) }
