// Command peers is the benchmark command with other libraries and servers
// among the contenders. It is a module of its own, so that programs that
// import redfence never see these dependencies.
package main

import (
	"os"

	"github.com/redfence/redfence/benchmarks/internal/command"
	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/benchmarks/peers/internal/rivals"
)

func main() { os.Exit(command.Main(append(contender.Builtin(), rivals.All()...))) }
