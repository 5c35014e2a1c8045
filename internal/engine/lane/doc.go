// Package lane decides when to send what to one master.
//
// Machine has all the decisions. It does no I/O, starts no goroutine and reads no
// clock: events and the time go in, and out come the next call to send, the
// operations to give up, and the time at which to wake it. Lane is the thin
// driver that runs it on a Transport.
//
// Operations that arrive together go out in one call, which is where the speed
// of a busy client comes from. A near master has one call in flight, and a
// distant one several. Each rule stands once, at the code that keeps it:
//
//   - Two calls in flight never have the same claim, so a release cannot overtake its acquire (backlog.go).
//   - Renewals and releases go before new acquires, and an acquire that can no longer finish is not sent (backlog.go).
//   - A call that is slow is told apart from one that is dead (stall.go).
//   - Nothing is sent again without a pause that grows (failure.go).
//   - A refusal belongs to the request that caused it (failure.go).
//   - Nothing that it has learnt of a master is older than a few seconds (distance.go).
//   - A lane says when it is overloaded, so that new attempts are shed before any master gets them (pace.go).
package lane
