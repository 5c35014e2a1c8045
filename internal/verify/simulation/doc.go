// Package simulation plays seeded schedules of work and faults on the real
// client, go-redis and Lua, with embedded masters and the virtual clock of
// testing/synctest, and checks the promises of docs/guarantees.md.
//
// It knows only the public API and the stored format, so it outlasts changes to
// the engine. docs/simulation.md says how to run and extend it.
//
// One mutex, world.mu, guards the masters, the network and the judge. It is
// never held across a call of the client or a sleep. Methods that need it held
// end in Locked.
package simulation
