// Package waiting gets a lock out of attempts: it repeats them while rivals
// split the vote, picks the slot of a limited lock, and waits in line.
//
// # Readers and outages
//
// A client's waiting readers of one name share a place, under the ticket of the first. Each
// reader that enters calls up to 16 more, and each of those asks under its own ticket, so none
// passes a writer that came before it.
//
// While the client knows that no majority votes, its waiters take turns: one of them asks every
// 500 ms, whatever their names. All go on as soon as a majority votes again. One that gives up
// meanwhile reports what the latest attempt found.
//
// # Slots
//
// Each of a client's first k waiters has its own place in the line, and the rest wait in memory.
// If n slots are free on a master, its first n waiters may each take one. A release that makes n
// slots free wakes the n-th waiter and names the released slot, so masters that see the same
// releases agree, and none stores what it has said. A waiter tries the slot that most masters
// named. One that a master has granted keeps its place there, in case the others refuse, and no
// longer counts among the n. If the first waiter of another limit came earlier, the slots below
// that limit are left to it.
//
// A slot is free if it has neither a key nor an entry, and no holder waits to restore it. A master
// finds the free ones by reading the keys, 30 to a command, and reads each at most once in a call
// unless the call changes them. A refusal of a caller whose turn it is names up to 16, and the
// caller tries the one that its refusals have named most often. A lease that runs out wakes nobody,
// so its slot may stand idle until a waiter's next try, within a second.
//
// # Parking
//
// A waiter parks its attempt only if all of these hold:
//
//   - It wants an exclusive lock that its client has won by waiting within the last 10 s. Idle
//     standbys need no connection.
//   - Its lease is 2 s or longer, and the lease in its way has more than a second left. Short pops
//     would be polling, and Redis times them coarsely.
//   - Every master that votes has one of its 4 parking connections free. They are the client's own,
//     beside the pool and without its hooks. They stay open until Close.
//   - No such master is a Cluster, is reached by a detour, lacks a replica, or shows INFO only
//     outside scripts. Their calls need more than a plain connection.
//   - No parked call has failed there, or been refused its pop, within 30 s. An ACL or a proxy may
//     forbid blocking.
//   - Pub/sub works, and no release has failed to wake a parked attempt within 10 s. A waiter that
//     hears of a release gives up an attempt that stays parked, and asks as usual.
package waiting
