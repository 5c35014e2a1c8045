// Package history plays every short history of an operator's events, such as
// "shrink the group, then reboot the spares", on the real client and the real
// Lua, and judges the state that each one leaves.
//
// The search goes by length. It applies every event (events.go) to every state
// that the shorter histories reached, and keeps a history only if it ends in a
// state that is new (fingerprint.go). Each new state is judged on copies of the
// servers (judge.go), against what is really true of the group (truth.go).
//
// Everything runs on the virtual clock of testing/synctest. An event is atomic,
// so a reply that is delayed across one is left to package replies.
// docs/testing.md says how to run the search.
//
// # Themes
//
// All events of a history share a theme. Restarts, a minority that stops, and a short-lived process
// with any list ever used belong to every theme. A restart is of one voter, a majority, all voters,
// the spares or everything, and comes with the data, empty, or from an early snapshot.
//
//   - Resizing: Spares are added. A resize grows, shrinks, replaces one or most, or moves; it
//     finishes, is cut after the first seal, a majority of seals, all seals or the first admission,
//     or its new masters die. A server denies a command that a copy needs. Clients know the servers
//     by other names, or take plain servers for Clusters or the reverse.
//   - Hosting: A flush. Eviction of the keys with a TTL, of the state, or of all else. A server
//     denies INFO, or shows a replication id of zeros. A replica attaches, dies or is promoted,
//     up to date or behind, with the old primary gone or keeping its connections. A rollback that
//     Redis has forgotten. The holder is cut off across a restart. A forced release misses a
//     master.
//   - Doubting: Some clients list another server in a voter's place. A server is replaced under its
//     address, and still serves some clients. A partition splits the holder from its rivals across
//     a restart. One of the holder's names comes to lead to another voter. A resize names servers
//     that have a group of their own.
//   - Upgrading: All that is stored is put in format 1, and a process upgrades it, or is cut off
//     after any number of its writes. Eviction of the keys with a TTL. One resize, with each way of
//     cutting it short.
//
// starts.go says which themes are played from which start, and to what length. With few cuts, a
// resize is cut only after the first seal or after all seals, and never as the third event. The
// other mishaps are combined with two more events only from the first start. No wrong list meets an
// eviction, and only a lone plain master has replicas.
//
// # How it judges
//
// Without a holder, each process that gets a lock is cut off while it holds it, and leaves a
// sleeping client that remembers that moment. With one, each event is played twice. In one copy, a
// new process with each list asks for the holder's own lock, at once and after each wait of a
// repair. In the other the holder is left alone, and must keep its lock if it reached a majority
// throughout.
//
// Each new state is judged on copies of the servers:
//
//   - While the last process's lease runs, no client may get its lock, its job's due time or a
//     token that is not above its own.
//   - If a majority has lost nothing, a client takes a lock there, and rivals that reach only the
//     other servers try for it before anything is repaired.
//   - A new client with a current list must get a lock if a majority of the voters works. It may
//     need ForceRecover only if some server does not work.
//   - That client takes a lock, a due time and a token. Every list ever used then tries for them,
//     as a new client and as each sleeper, reaching all of its servers, only those that do not
//     vote, and only a majority.
//   - The group must still have its id, and the voters that the last resize gave it. A resize that
//     says it was refused must have changed nothing.
//
// The search excuses only what internal/verify/promise lists, and only the one outcome. If a
// client that could not know better starts a second group, the history goes on with both groups in
// it.
//
// # Why it has a network of its own
//
// The history search runs a command as it is written, so that nothing is in flight at a checkpoint.
// The simulation keeps requests in flight, and delays them by its seed. The reply search has no
// connections, only messages that are part of its state. The first two share the server and the
// parser of requests.
package history
