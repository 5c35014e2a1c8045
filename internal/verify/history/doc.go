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
// docs/simulation.md says how to run the search.
package history
