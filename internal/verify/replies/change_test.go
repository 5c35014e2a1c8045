package replies

import (
	"fmt"
	"slices"

	"github.com/redfence/redfence/internal/engine/quorum"
)

const maxServers = 6

// change is the steps of a repair or a resize, as docs/protocol.md gives them.
// They come in one order, and requests and replies fall anywhere between them.
type change struct {
	stages []stage // the first is the group before the change
}

// stage is one step, and what the servers show after it.
type stage struct {
	text             string
	shown            [maxServers]quorum.Presence
	emptied          quorum.Set
	sources, targets quorum.Set    // of a copy
	sourceConfig     quorum.Config // of the group that is copied from
}

func serverName(server int) string { return string(rune('A' + server)) }

func serverNames(servers quorum.Set) (names string) {
	for server := range servers.Each() {
		names += serverName(server)
	}
	return names
}

// serversNamed reads a set such as "ABD".
func serversNamed(names string) (servers quorum.Set) {
	for _, name := range names {
		servers |= quorum.Only(int(name - 'A'))
	}
	return servers
}

func rosterOf(epoch int64, members quorum.Set) quorum.Roster {
	roster := quorum.Roster{Group: "group", Epoch: epoch, Lineup: quorum.Lineup{Since: epoch}}
	for server := range members.Each() {
		roster.Seats = append(roster.Seats, quorum.Occupant{Nonce: serverName(server), Address: quorum.AddressHint(serverName(server))})
	}
	return roster
}

// placed is a server under roster: a member if that has its nonce, and otherwise a spare.
func placed(nonce string, roster quorum.Roster) quorum.Presence {
	seat := slices.IndexFunc(roster.Seats, func(o quorum.Occupant) bool { return o.Nonce == nonce })
	p := quorum.Presence{
		Standing: quorum.Member, Run: "run of " + nonce, Nonce: nonce, Seats: len(roster.Seats),
		Seating: quorum.Seating{Nonce: nonce, Seat: seat, Roster: roster},
	}
	if seat == quorum.NoSeat {
		p.Standing, p.Seating.Spare = quorum.Spare, true
	}
	return p
}

func newChange(roster quorum.Roster, text string) *change {
	first := stage{text: text}
	for server := range maxServers {
		first.shown[server] = placed(serverName(server), roster)
	}
	return &change{stages: []stage{first}}
}

// then adds a stage in which the servers show what they did before, for the caller to alter.
func (c *change) then(text string) *stage {
	c.stages = append(c.stages, stage{text: text, shown: c.stages[len(c.stages)-1].shown})
	return &c.stages[len(c.stages)-1]
}

func (c *change) copyLocks(sources, targets quorum.Set, seats int) {
	s := c.then(fmt.Sprintf("The locks are copied from %s to %s.", serverNames(sources), serverNames(targets)))
	s.sources, s.targets, s.sourceConfig = sources, targets, quorum.Of(seats)
}

// rejoin gives C's seat in ABC to successor, which is C itself after a restart,
// or another server while C goes on serving. It leaves out the wait of a
// rejoin, so that the rosters alone must keep two holders apart.
func rejoin(successor string) *change {
	const seat, nonce = 2, "successor"
	before, others, server := rosterOf(1, serversNamed("ABC")), serversNamed("AB"), serversNamed(successor).First()
	after := rosterOf(1, serversNamed("ABC"))
	after.Seats[seat].Generation, after.Seats[seat].Nonce = 1, nonce

	c := newChange(before, "The members are ABC.")
	marking := c.then(successor + " comes up empty, and is marked.")
	marking.emptied = quorum.Only(server)
	marking.shown[server] = quorum.Presence{Standing: quorum.Marked, Run: "run of " + nonce, Nonce: nonce, Seats: len(before.Seats)}
	for other := range others.Each() {
		c.then(serverName(other) + " is told that C's seat has a new occupant.").shown[other] = placed(serverName(other), after)
	}
	c.copyLocks(others, quorum.Only(server), len(before.Seats))
	c.then(successor + " is admitted.").shown[server] = placed(nonce, after)
	return c
}

// resize makes the members from into the members to. An old member that is not
// among the sealed hears nothing of it, and goes on granting.
func resize(from, sealed, to string) *change {
	before, after := rosterOf(1, serversNamed(from)), rosterOf(2, serversNamed(to))
	c := newChange(before, fmt.Sprintf("The members are %s, and are to become %s.", from, to))
	proposal := &quorum.Proposal{Ballot: 1, Roster: after}
	for server := range serversNamed(sealed).Each() {
		p := &c.then(serverName(server) + " is sealed.").shown[server]
		p.Standing, p.Seating.Promised, p.Seating.Next = quorum.Sealed, proposal.Ballot, proposal
	}
	c.copyLocks(serversNamed(sealed), serversNamed(to), len(before.Seats))
	for server := range serversNamed(to).Each() {
		c.then(serverName(server) + " is admitted to the new epoch.").shown[server] = placed(serverName(server), after)
	}
	if removed := serversNamed(sealed) &^ serversNamed(to); removed != 0 {
		s := c.then("The removed masters become spares: " + serverNames(removed) + ".")
		for server := range removed.Each() {
			s.shown[server] = placed(serverName(server), after)
		}
	}
	return c
}

// keySet is the clients whose key is on one server. Only a copy puts both there, which blocks the name.
type keySet uint8

func onlyKeyOf(client uint8) keySet { return 1 << client }

// apply does to the keys what the stage does. A copy stands for repair's copyLocks.
func (s *stage) apply(keys *[maxServers]keySet) {
	for server := range s.emptied.Each() {
		keys[server] = 0
	}
	if s.targets == 0 {
		return
	}
	holdings := make(quorum.Holdings, maxServers)
	for server := range (s.sources | s.targets).Each() {
		for client, name := range clientNames {
			if keys[server]&onlyKeyOf(uint8(client)) != 0 {
				holdings[server] = append(holdings[server], quorum.Holder{Value: name})
			}
		}
	}
	var kept keySet
	for _, candidate := range holdings.Candidates(s.sources, s.sources, s.sourceConfig) {
		kept |= onlyKeyOf(uint8(slices.Index(clientNames[:], candidate.Value)))
	}
	for server := range s.targets.Each() {
		keys[server] = kept
	}
}
