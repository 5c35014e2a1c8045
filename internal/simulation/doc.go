// Package simulation runs the decisions of package quorum over in-memory
// masters, on a virtual clock, and checks the promises of docs/guarantees.md.
//
// A seed fixes a whole schedule: the number of masters and clients, every
// delay, pause and duplicate, and every loss of data. The masters are a model
// of the Lua in internal/master, and the clients a model of the glue in package
// redlock, so a change to either needs the same change here.
//
//	go test ./internal/simulation                                  # the quick set
//	go test ./internal/simulation -run Promises -schedules 100000 -v
//	go test ./internal/simulation -run Replay -seed 42 -v          # with a trace
//	go test ./internal/simulation -run Replay -seed 236 -flaw no-wait -v
package simulation
