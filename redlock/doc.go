// Package redlock takes locks on a majority of independent Redis masters, and
// gives each holder a fencing token that only rises.
//
// Make one [Client] for the process with [Dial] or [New], and run work under a
// lock with [Client.Do]. The lease is renewed while the work runs, and the
// work's context ends if the lock is lost. [Client.Acquire] and
// [Client.TryAcquire] return a [Lock] to release yourself, and [Client.Once]
// and [Client.Ensure] run a scheduled job on one instance of many. [Shared]
// makes a read lock, and [WithLimit] a semaphore.
//
// No lock can stop a holder that was paused from carrying on after its lease.
// Where that would do harm, pass the token to the resource and check it there
// with a guard from package fencing.
//
// # Names
//
// A name is up to 1 KiB of any bytes. It must not be empty or contain
// "__redfence__". A name costs no storage once it is released, unless it was
// given to Once or Ensure, whose record stays.
//
// # Errors
//
// Test errors with errors.Is. [ErrHeld] means that someone else has the lock,
// [ErrNoQuorum] that too few masters answered, and [ErrLost] that a lock was
// not held to the end. A wait that is cut short matches the context's error as
// well as the reason that it was waiting.
//
// # Masters
//
// Every client must list the same masters, of Redis 6.0 or later. A volatile
// eviction policy costs no lock, and a master that has an allkeys policy or denies
// INFO is refused. The first lock on new masters takes about three seconds.
// A master that loses its data does not vote until a client has copied the
// others' locks and counters to it, which needs no settings and takes a little
// over three seconds. [Client.Resize] changes the set of masters under load.
//
// Without [WithLogger], the package logs to slog.Default only what makes it unsafe
// or useless, and pauses in its grants. go-redis writes its failed dials to
// standard error. Its logging.Disable stops that for the process.
package redlock
