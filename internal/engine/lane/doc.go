// Package lane decides when to send what to one master.
//
// Machine has all the decisions. It does no I/O, starts no goroutine and reads no
// clock: events and the time go in, and out come the next call to send, the
// operations to give up, and the time at which to wake it. Lane is the thin
// driver that runs it on a Transport.
//
// Operations that arrive together go out in one call, which is where the speed
// of a busy client comes from. A near master has one call in flight, and a
// distant one several. Each rule is explained at the code that keeps it:
//
//   - Two calls in flight never have the same claim, so a release cannot overtake its acquire (backlog.go).
//   - Renewals and releases go before new acquires, and an acquire that can no longer finish is not sent (backlog.go).
//   - A call that is slow is told apart from one that is dead (stall.go).
//   - Nothing is sent again without a pause that grows (failure.go).
//   - A refusal belongs to the request that caused it (failure.go).
//   - Nothing that it has learnt of a master is older than a few seconds (distance.go).
//   - A lane says when it is overloaded, so that new attempts are shed before any master gets them (pace.go).
//
// # The timing
//
// While a master is slow to run calls, fewer operations are kept in flight, so that the queue stands
// in the lane, where renewals go first. A master's distance is that of the last three seconds' fastest
// call. A busy lane makes an empty call each second to tell it from its own queue. After a failure
// it begins again with one connection.
//
//   - A slow call is not sent again. After half a second without an answer, the lane sends an empty
//     probe on a new connection. A paused master does not answer that either. Only if it does, and
//     the call has had the time that its bytes need at 32 KiB a second, is the call dead. It is
//     then sent again, and the master is told to refuse the first, which could otherwise arrive
//     after the release.
//   - Repeats wait longer each time. After a failure only probes are sent, after pauses that grow
//     to a second. A release that a master refuses is sent again after pauses that double to five
//     seconds.
//   - A refusal belongs to its request. A call that is refused as a whole, while a probe is not, is
//     sent again in halves until the request at fault is alone.
//   - A try does not overtake its own client's releases. An attempt that was cancelled or undecided
//     may have keys on a majority. A later call that will not wait goes behind its release, or it
//     could find a free lock held. The client remembers the last 64 such attempts on each name, and
//     does not wait for a release that a master has refused.
//   - Overload sheds attempts. When every answer for half a second has found an acquire that has
//     waited over 200 ms, at so many masters that no majority is left, new attempts go to no master
//     at all. A call that may wait tries again after a pause, and one that may not fails with
//     ErrNoQuorum. A waiter that has a place in line is never shed.
package lane
