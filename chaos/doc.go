// Package chaos breaks a real Redlock deployment on purpose, and judges what happened.
//
// A [Scenario] is a script of faults. [Run] plays it twice, each time on five
// new Redis masters with workers that are OS processes. The control run lacks
// one defence and must show the harm, which proves that the script bites and
// that the checker sees it. The defended run must show none. [Scenarios] and
// [Soak] are the ones that come with redfence.
//
// # Your own scenario
//
// A script gets a [Stage], and moves its workers and masters one step at a time.
// Each step returns once it has taken effect, so a script needs no sleeps, and
// it needs no assertions either: every lease, token, read and write is recorded
// and judged afterwards. A run also fails if it had no fault, a fault that met
// no traffic, or no update.
//
// # Workers
//
// A worker is the running program, started again with REDFENCE_CHAOS_WORKER in
// its environment. This package takes such a process over while it is being
// initialized, so main and TestMain never run in it. The init functions of
// other packages may, and must not write to standard output.
package chaos
