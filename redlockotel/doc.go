// Package redlockotel reports what a [redlock.Client] does to OpenTelemetry.
//
//	telemetry, err := redlockotel.Instrument()
//	...
//	client, err := redlock.Dial(ctx, masters, telemetry)
//
// # Metrics
//
//   - redlock.acquire.duration: the wait for a lock, by redlock.outcome.
//   - redlock.acquire.free.duration: those waits that won, and had no other holder in their way.
//   - redlock.hold.duration: from the grant to its release or loss, by redlock.outcome.
//   - redlock.renew.duration: a renewal or an Extend, by redlock.outcome.
//   - redlock.held: the locks that are held now.
//   - redlock.hold.oldest: how long the oldest of those has been held.
//   - redlock.waiters: the calls that wait now.
//   - redlock.losses: the locks that were lost, by redlock.reason.
//   - redlock.master.state: for each redlock.master, 1 in its redlock.state and 0 in the others.
//   - redlock.master.restarts_unseen: 1 for each redlock.master that cannot show that it has restarted,
//     which only a client with WithoutMembership uses.
//   - redlock.quorum.margin: voting masters beyond a majority of the seats; below 0 there are no locks.
//   - redlock.job.runs: for each redlock.job, its runs by redlock.outcome.
//   - redlock.job.last_success: when it last succeeded in this process.
//   - redlock.job.due: the earliest time that redlockcron.Run still owes it.
//   - redlock.work.parts: for each redlock.work, how many owners it needs: 1 for an election, and n for partitions.
//   - redlock.work.owned: how many of those parts this process runs the function for.
//
// Lock names are never attributes of a metric, so the number of series does not
// grow with them. The names of up to 500 jobs are, and those of as many
// elections and sets of partitions.
//
// # Spans
//
// The spans redlock.acquire, redlock.hold and, for a renewal that failed,
// redlock.renew are children of the span in the context given to the acquire.
// They carry the lock's name and token. Each is recorded when it ends, so the
// work under a lock is a sibling of its hold and not a child.
package redlockotel
