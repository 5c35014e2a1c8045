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
//
// # How a run is judged
//
// A run is recorded on one monotonic clock, and judged afterwards. Workers use only the public API,
// and write without asking whether they still hold the lock.
//
// The checker takes its excuses from internal/verify/promise. A history records faults, but not
// what each server knew, so only two apply. A clock that jumps forward excuses two holders, and a
// repeat by Ensure. A job's record counts as lost if a majority needed a repair at once, and one
// of them had lost writes. Nothing excuses a token out of order.
//
// A report keeps 30 s of each history, around the first violation. Its counts cover the whole run.
//
// # Faults
//
// Crashes and pauses are SIGKILL and SIGSTOP. Each worker reaches each server through its own
// proxy, which cuts, delays, silently drops or misdirects traffic. An eviction lowers maxmemory
// for a moment under volatile-ttl. Failovers promote real replicas, and libfaketime moves clocks.
//
// The report marks two imitations. In containers, without libfaketime, or with a server that
// crashes under it (Debian 13's Redis and Valkey), a clock jump moves the keys' expiries. In
// containers, a replica is filled by DUMP and RESTORE, so the defended run of old-primary
// closes the old connections there.
//
// # The soak
//
// Five processes of about 130 goroutines use every kind of lock, Once, Ensure and an election. A
// soak under 48 s has fewer goroutines, and so has one over six minutes, whose history must fit in
// memory.
//
// Five rounds in nine strike two masters, a link and a worker together. The others take out three
// masters, restart all five without waiting, split a failover, or resize with interruptions. A
// round ends when the group is whole and every busy name has been granted again. Finally the
// masters are struck under ten-minute leases, which exposes released locks that a repair brings
// back.
package chaos
