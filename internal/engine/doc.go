// Package engine joins the parts that lock on a group of masters, and the groups
// of a client. Begin reading here. docs/protocol.md has the words, and
// the rules as a whole. Comments name these promises, whose conditions are in docs/guarantees.md:
//
//   - P1: two holders of a name never have validity at the same time.
//   - P2: no two acquires of one name (and slot, with a limit) get the same token, and the later gets the higher.
//     A reader gets none, and Resume takes over a lock with the token that it has.
//   - P3: a guard refuses a token below one that it has seen.
//   - P4: a call takes as long as the fastest majority.
//   - P5: tokens go on rising after a majority has lost its data, if a clock is right.
//   - Jobs: a job does not run again for a due time that is recorded.
//   - G1: P1, P2 and Jobs still hold while a replaced master serves some client, and
//     while clients have different lists of masters.
//   - G2: only a resize changes which servers vote, and it loses no lock.
//   - G3: no client starts a second group beside one that it can know of.
//   - G4: a restart is noticed and repaired, and costs no live holder its lock.
//
// The decisions are in package quorum, which has no I/O and no clock. Package round
// asks the masters and feeds it their answers. Package lane decides when to send what
// to one master, package master sends it, and package script has the Lua that it runs. Package view keeps
// what the replies have shown. Package step makes the calls that go round the lanes, package listen has
// the subscriptions, and package link joins these parts. Package upgrade turns the format of earlier
// releases into the present one, and no other knows that format.
//
// This is the kernel, which offers acquire, extend, release, read and a register (register.go). Inspection, jobs and
// the like are recipes on those calls, and live outside it.
//
// # The ledger
//
// A lock's key has a TTL, so Redis may evict it. The truth about our own leases is therefore
// the ledger (ledger.lua), which has an entry for each, and which changes in the same script as the key.
// It is part of the state hash, so it cannot be evicted, flushed or moved without the master's
// standing, and a lone acquire reads both in one call. A server that may evict keys
// without a TTL does not vote, unless the client has WithoutMembership, which turns that check off too.
// Repairs and inspections find locks and jobs in the ledger.
//
// # One acquire
//
// redlock.Client.Acquire finds the name's Group, of which only a Cluster has several,
// and calls Group.Acquire (acquire.go). Unless the context carries the lock already,
// that calls waiting.Queue.Take, which makes attempts until one wins or it has to wait in line.
//
// An attempt (round.Attempt) has an id of its own, and is pushed to every master's lane.
// A lane packs it into one call with whatever else is waiting, and batch.lua runs that,
// or lone.lua if the call has nothing else. Before it grants, the script reads the master's
// state (state.lua). A master that has restarted or been promoted can tell so from the run id
// and the replication ids in INFO, and grants nothing. One that shows neither is refused. A member sets the key
// and its entry if the name is free, and increments the counter that the name hashes to, which other names share.
//
// Each reply also shows who the master is. The view takes that in
// first, and quorum.Assess says whether the master's vote counts. Then quorum.Attempt
// counts the reply. The highest counter among the first majority is the token, and a
// majority must endorse it: their counters reach or pass it under this attempt's id, in a second
// round if need be. If a counter is past it already, the attempt may have to choose a
// higher token and ask again. Two majorities share a master, whose counter reaches each number only once,
// so no token is given twice (P2). The validity is the lease less the time that
// the attempt took (P1). lease.Keeper.Begin then keeps the lock.
//
// # One hand-off
//
// A release wakes the first waiter through pub/sub, which then makes an attempt. On a name that has lately
// changed hands, the waiter parks that attempt beforehand (waiting/parking.go): it waits at each master behind a
// blocking pop, which the release ends. It goes round the lanes, on a few connections of its own
// (master/parking.go), and its replies pass the view like any other (link/parking.go). To the vote it is an
// attempt that was slow to arrive. script/parked.go says why it takes nothing once it is no longer wanted.
//
// # One renewal
//
// The keeper's watchdog has every lease in a heap. When a third of one has passed, or
// at once when a master has lost its data, it sends a round.Extension, which lanes send
// before all else. operations.extend in operations.lua lengthens the lease where the ledger
// still names this holder, which also sets an evicted key again. quorum.Extension counts the answers. If
// too many members lack the lease, the lock is lost and its context ends. Otherwise
// operations.restore puts it back where it is missing. The new deadline counts only if
// a majority had the lease before the old one, so the validity has no gap. A lease also ends when no
// majority has confirmed its stay for quorum.SilenceLimit, which the lanes' heartbeats do between renewals.
// Both times are measured by the monotonic and the wall clock (round/clock.go), so that a suspension counts.
//
// # One repair
//
// A lane asks its master how it stands at least once a second. When the view sees a
// master that may not vote, it wakes repair.Repairer. A pass of that surveys every
// master, and gives the survey to quorum.Choose, which returns one next step. Each kind
// of step that writes has a file, quorum/repair_*.go, that says why it is safe.
//
// A master's stay has a random name, its nonce. A loss of data ends the stay (state.lua
// says how that is noticed). A repair also ends that of a master which has lost its seat.
// Every member stores the roster, which gives the nonce of each master that votes.
//
// For one restarted master of three, the first step marks it: steps.mark in repair.lua
// stores a new nonce and the time. The master has forgotten its votes, and an attempt that
// counted one may still be open, so it is not admitted until quorum.VoteLifetime after the
// mark, by its own clock, when no such vote counts any more. Meanwhile it grants nothing, and only
// renews and restores the locks that there are. After the wait, the pass pins the master:
// it writes there which seat it is to have, so that rival repairs choose the same. It writes the new
// nonce into the roster on the other members, which revokes the old one's votes for every
// client that hears from them. It copies their ledgers, counters and job records
// (repair/copy.go and pages.lua), and admits the master. Every write but the mark of an unmarked
// master names the state that it expects, so any client may repair, and may die at any step.
//
// If a majority has lost its data, no copy can be complete. The wait is then the longest
// lease, up to a cap of a minute or WithRecoveryWait, but at least quorum.VoteLifetime.
// Live holders put their keys back meanwhile. Then whatever any master has is copied to the rest (quorum/repair_recover.go).
// The highest counters may be gone, so tokens go on from the repairing client's wall clock (P5).
//
// A master that has lost nothing since it was counted, or that a resize fills from sealed members,
// needs no wait. The founding of a group (quorum/repair_found.go) takes a majority of blank masters,
// and no trace of a group on any master that answers or in the client's memory. A new server and one
// that has lost everything look alike, so it waits quorum.FoundingWait, in which any client that remembers
// the group makes it a Recover. A list that shows two groups gets no repair and no lock (quorum/contenders.go).
//
// # An old primary
//
// Nobody revokes a master's votes if it is the only one, or if a majority fails over at once. While it lacks a
// replica (state.lua), its replies therefore count only on a connection that was dialled within
// quorum.ConnectionLifetime (link/transport.go), so that its address says who the primary is.
// The promoted replica's Recover waits quorum.OldPrimaryLifetime longer, for the last such reply.
//
// # Goroutines, and what each may wait for
//
//   - A caller's goroutine makes attempts and runs the observers of its own events.
//     It waits for rounds, for wake-ups and for a repair, and never inside go-redis,
//     where a context would not end the wait.
//   - A lane's workers each wait for one call to their master, and count its replies
//     into rounds. The lane's timer wakes its state machine, and waits for nothing.
//   - A step of a repair or an inspection, a subscription, and a parked acquire each wait for
//     their master on a goroutine of their own. One more waits for the wake-ups of a parked caller.
//   - The watchdog of package lease sends renewals and ends leases. It waits only for time.
//   - The repairer runs one pass at a time, and waits for its steps.
//   - The bus of package event has a goroutine that calls users' observers and loggers
//     for all of these but the caller. Nothing that keeps time waits for it.
//
// # Mutexes
//
// They are taken in this order, and none is held while waiting for a master or calling users' code:
//
//  1. Client and Group
//  2. waiting.Queue
//  3. a round
//  4. a lease
//  5. lease.Keeper, repair.Repairer, a lane, the view, the subscriptions, and the routes of package master
//  6. the outages of this package and of package waiting, and the leftovers of package round
//  7. event.Bus
package engine
