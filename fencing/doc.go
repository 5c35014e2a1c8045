// Package fencing makes a resource refuse the late work of a former lock holder.
//
// A holder can be paused until its lease has run out, and then carry on as if
// it still had the lock. No lock can prevent that, but the resource can. Each
// grant of a lock comes with a [Token] that is higher than those before it, and
// a guard at the resource remembers the highest it has seen: the mark. A token
// equal to or above the mark passes and raises it. A lower one gets [ErrStale].
//
// Checking writes alone is not enough. If the new holder reads, the old one
// writes and the new one writes, both writes pass and the first is lost. So
// every guard here raises the mark before the read:
//
//   - [SQL.Do] runs a fenced transaction, also for GORM, sqlx and sqlc.
//     [SQL.Check], [SQL.CheckTx] and [CheckPgx] fence one that you must own.
//   - [Redis.Update] reads and writes a key; [Redis.Get] and [Redis.Set] are its halves.
//   - [Memory.Do] runs a function on something in this process.
//   - [Middleware] fences HTTP requests, which [Send] makes. The module
//     fencinggrpc does the same for gRPC.
//
// Choose the guard that keeps the mark where the data is, so that neither can
// outlive the other. Give each resource the tokens of one lock name only:
// tokens of different names are not in order.
package fencing
