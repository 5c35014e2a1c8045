//go:build race

package redlock_test

// Under the race detector the tests that make traffic need several times the CPU.
// Too many at once stall the process for longer than a round may take.
func init() { parallelTests = 5 }
