// Package engine joins the parts that lock on a group of masters, and the groups of a client.
//
// # Goroutines
//
//   - A caller's goroutine makes attempts, waits for rounds and runs its own events.
//   - A lane's workers call a master and count its replies into rounds. Its timer
//     wakes its state machine, and waits for nothing. A step of a repair or an
//     inspection, and a subscription, each have a goroutine of their own.
//   - The watchdog of package lease sends renewals and ends leases. It waits for nothing but time.
//   - The repairer runs one pass of a repair at a time.
//   - Each observed election has a goroutine that asks for its leader. Each of its
//     observers keeps the time of the lease on its caller's goroutine.
//   - The bus of package event calls observers for all of these but the caller.
//
// # Mutexes
//
// They are taken in this order, and none is held while waiting for a master or calling users' code:
//
//	Client, Group → waiting.Queue, observe.Hub → a round → a lease → lease.Keeper, repair.Repairer, a lane, the view and the routes of package master → event.Bus
package engine
