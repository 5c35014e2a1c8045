// Package replies plays every order, loss and repeat of requests and replies
// against the deciders of package quorum, for two clients and a few masters.
//
// The deciders are the ones that ship. The masters, the network and the code
// that hands a reply to a decider are small models, each of which names the
// code that it stands for. There are three searches: the choice of a token, an
// extension beside a rival, and a vote that crosses a change of seat or of
// epoch. A failure prints the shortest trace that leads to it.
//
// The network keeps no order between requests, so the choice of a token also covers
// a parked acquire. It fails unless it has seen one that its own endorsement overtakes,
// and one that takes the key after its attempt is over.
//
// The package has only tests. The flag -deep gives them larger bounds:
//
//	go test ./internal/verify/replies -v -deep
package replies
