// Package simulation plays seeded schedules of work and faults on the real
// client, go-redis and Lua, with embedded masters and the virtual clock of
// testing/synctest, and checks the promises of docs/guarantees.md.
//
// It knows only the public API and the stored format, so it outlasts changes to
// the engine. docs/testing.md says how to run it.
//
// One mutex, world.mu, guards the masters, the network and the judge. It is
// never held across a call of the client or a sleep. Methods that need it held
// end in Locked.
//
// # Extending it
//
// A new use of the API is a row of actions in workload.go, and a new fault a row in faults.go.
// Seven scenarios mix those at random, on 1 to 5 masters. The other scenarios each aim at one rule,
// such as a repair that stalls or two Once calls that both hold the lock. They stop a request by
// its effect, which they find by trying it on a copy of the master. A scenario fails if none of its
// schedules brings about what it is for.
//
// The virtual clock stands still while a goroutine waits for a mutex, so the client must hold none
// across a call to a master. Nor may it keep timers or channels in a package-level pool.
//
// # How it judges
//
// judge.go names the checks. P1 to P5, G1 to G4, once, ensure and terms are the promises. The
// other general ones fail when this happens:
//
//   - lock-kept: a renewed lock is lost, though a majority were members, within reach, at full
//     speed and taking writes all along.
//   - heals, names-free: after the faults the group does not become whole, or a name stays
//     blocked beyond its lease.
//   - overload-keeps-locks, overload-goodput, overload-named: at twice the load that fits, a
//     held lock is lost, successes fall below half of what fits, or a call that may not wait fails
//     without ErrNoQuorum and the word "overloaded".
//   - narrow-keeps-locks: a lock is lost on a link that can just carry the renewals.
//   - sent-once: a request is sent again while it is on such a link, or because a master pauses
//     for up to 2 s.
//   - pauses-grow: a release that a master refuses is not sent again, or too often, or after
//     pauses that do not grow.
//
// A group that could be recovered only by counting a master whose seat went to a server at another
// address must stop. In that one case heals stops the unlisted servers and forces a recovery, as
// an operator would, and then expects a whole group.
//
// Package promise decides what excuses a breach, and the judge goes on after one that is excused.
// Nothing excuses a token out of order here, because all clients have the right time. A server
// counts as in reach if no fault has touched it or the link to it for 6 s, so on a noisy network
// the judge excuses more than it must. A holder that was forced out may use up its lease, and is
// looked at again when that is over.
//
// # What it leaves out
//
// A seed fixes the random choices of the scenario, of each caller and of each link. It does not fix
// the masters' nonces, the client's own random pauses and strides, or the order of goroutines that
// wake at one instant, and later choices depend on those. The test Replay measures how often a seed
// repeats its trace: -run Replay -replays 6 -cpu 1 -v.
//
// The scenario stalled-founder and the tests of jobs' schedules go beyond the public API, to skip
// the wait of their first founding.
//
// A pause stops a client's callers and traffic, but not its timers. Connecting takes no time, even
// on a narrow link or to a slow master, and only requests are narrowed, not replies.
package simulation
