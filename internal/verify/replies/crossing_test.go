package replies

import (
	"fmt"
	"math"
	"testing"

	"github.com/redfence/redfence/internal/engine/quorum"
)

const (
	mixedEpochs fault = "a win counts votes that were cast in different epochs"

	winBefore    situation = "an attempt wins before the change"
	winAfter     situation = "an attempt wins after the change"
	delayedGrant situation = "a grant arrives after a step of the change that came later than it"
	revokedWin   situation = "an attempt has a majority, and its votes do not stand"
)

// recall is how much a client has heard from its masters when its attempt begins.
type recall string

const (
	fullMemory    recall = "full-memory"    // every master, before the change
	partialMemory recall = "partial-memory" // every master but one, before the change
	noMemory      recall = "no-memory"
)

func TestCrossing(t *testing.T) {
	t.Parallel()
	// A short list has few enough states for Bob's requests to be spread over the change too.
	short := crossingBounds{delays: bounded[uint8](1, 3, 3), slowBob: *deep}
	medium := crossingBounds{delays: bounded[uint8](1, 2, 4)}
	long := crossingBounds{delays: bounded[uint8](1, 1, 2)}
	for _, c := range []struct {
		name   string
		change *change
		lists  [2]string
		bounds crossingBounds
	}{
		{"restart", rejoin("C"), [2]string{"ABC", "ABC"}, short},
		{"failover", rejoin("D"), [2]string{"ABC", "ABD"}, short},
		{"grow-from-one", resize("A", "A", "ABC"), [2]string{"ABC", "ABC"}, short},
		{"shrink", resize("ABC", "ABC", "A"), [2]string{"ABC", "ABC"}, short},
		{"replace", resize("ABC", "ABC", "ABD"), [2]string{"ABCD", "ABCD"}, medium},
		{"replace-unsealed", resize("ABC", "AB", "ABD"), [2]string{"ABCD", "ABCD"}, medium},
		{"grow", resize("ABC", "ABC", "ABCDE"), [2]string{"ABCDE", "ABCDE"}, long},
		{"move", resize("ABC", "ABC", "DEF"), [2]string{"ABCDEF", "ABCDEF"}, crossingBounds{delays: 1}},
		{"move-old-list", resize("ABC", "ABC", "DEF"), [2]string{"ABC", "DEF"}, short},
	} {
		for _, r := range []recall{fullMemory, partialMemory, noMemory} {
			longest := bounded(4, 6, 6) // of the lists that are played
			if r == partialMemory {
				longest = bounded(4, 5, 6) // It has a start for each master in the list.
			}
			if len(c.lists[alice]) > longest {
				continue
			}
			t.Run(c.name+"/"+string(r), func(t *testing.T) {
				situations := []situation{winBefore, winAfter, delayedGrant}
				// With only the old masters in her list, Alice counts none once she knows of the move.
				if serversNamed(c.lists[alice])&serversNamed(c.lists[bob]) != 0 {
					situations = append(situations, revokedWin)
				}
				judge(t, newCrossing(c.change, c.lists, r, c.bounds), situations...)
			})
		}
	}
}

type crossingBounds struct {
	delays  uint8 // how many of Alice's replies may be held up at one time
	slowBob bool  // other things may happen between Bob's requests
}

// crossing is two attempts on one name while the group changes. No key expires
// and no winner releases, so at most one may win. The counters are equal, since
// TestTokenChoice has the others.
//
// Alice begins before the change, and her replies may be held up across it. Bob
// begins at any time, either with no memory or having just heard from all his
// masters, and gets each reply at once or never. Each request runs at most once.
type crossing struct {
	change *change
	lists  [2][]uint8 // the server at each place in a client's list
	recall recall     // Alice's
	crossingBounds
	views *views

	bobsStarts [][]move[contender]                     // for each stage
	quickWins  map[crossingState][]move[crossingState] // by a state that has only the stage and the keys
}

type crossingState struct {
	clients [2]contender
	keys    [maxServers]keySet
	stage   uint8
}

// contender is one client's attempt. Its arrays go by the place in its list.
type contender struct {
	attempt    quorum.Attempt
	view       viewID
	asked      uint8 // the set of masters that have run the request
	heldUp     [maxServers]crossingReply
	epochs     [maxServers]uint8 // in which each grant that it has counted was cast
	begun, won bool
}

// crossingReply is an answer, with the stage whose presence it shows.
type crossingReply struct {
	kind  kind
	stage uint8
}

func newCrossing(c *change, lists [2]string, r recall, bounds crossingBounds) crossing {
	x := crossing{change: c, recall: r, crossingBounds: bounds, views: newViews(), quickWins: map[crossingState][]move[crossingState]{}}
	for client, list := range lists {
		for server := range serversNamed(list).Each() {
			x.lists[client] = append(x.lists[client], uint8(server))
		}
	}
	for stage := range uint8(len(c.stages)) {
		start := func(heard quorum.Set, text string) move[contender] {
			text = fmt.Sprintf("Bob lists %s, has heard from %s, and begins.", lists[bob], text)
			return move[contender]{to: x.begin(bob, heard, stage), step: step{text: text}}
		}
		x.bobsStarts = append(x.bobsStarts, []move[contender]{start(quorum.All(len(lists[bob])), "all"), start(0, "none")})
	}
	return x
}

// begin starts the attempt of a client that has heard from some of its masters at a stage.
func (x crossing) begin(client uint8, heard quorum.Set, stage uint8) contender {
	var addresses []string
	for _, server := range x.lists[client] {
		addresses = append(addresses, serverName(int(server)))
	}
	id := x.views.number(newView(addresses))
	for master := range heard.Each() {
		id = x.views.after(observation{id, uint8(master), x.lists[client][master], stage}, x.change)
	}
	v := x.views.all[id].begin()
	return contender{attempt: quorum.NewAttempt(v.began), view: x.views.number(v), begun: true}
}

func (x crossing) starts() (all []move[crossingState]) {
	start := func(heard quorum.Set, text string) {
		s := crossingState{clients: [2]contender{alice: x.begin(alice, heard, 0)}}
		text = fmt.Sprintf("%s Alice lists %s, has heard from %s, and begins.", x.change.stages[0].text, x.listed(alice), text)
		all = append(all, move[crossingState]{to: s, step: step{text: text}})
	}
	everyone := quorum.All(len(x.lists[alice]))
	switch x.recall {
	case fullMemory:
		start(everyone, "all")
	case partialMemory:
		for master, server := range x.lists[alice] {
			start(everyone&^quorum.Only(master), "all but "+serverName(int(server)))
		}
	case noMemory:
		start(0, "none")
	}
	return all
}

func (x crossing) listed(client uint8) (names string) {
	for _, server := range x.lists[client] {
		names += serverName(int(server))
	}
	return names
}

func (x crossing) moves(from crossingState, out *moves[crossingState]) {
	if from.clients[alice].won && from.clients[bob].won {
		return
	}
	if next := from.stage + 1; int(next) < len(x.change.stages) {
		s := from
		s.stage = next
		x.change.stages[next].apply(&s.keys)
		out.add(s, step{text: x.change.stages[next].text}, "")
	}
	switch {
	case from.clients[bob].begun:
		x.exchange(from, bob, out)
	case x.slowBob:
		x.beginBob(from, out)
	default:
		x.winQuickly(from, out)
	}
	x.exchange(from, alice, out)
}

func (x crossing) beginBob(s crossingState, out *moves[crossingState]) {
	for _, start := range x.bobsStarts[s.stage] {
		s.clients[bob] = start.to
		out.add(s, start.step, "")
	}
}

// exchange has one of a client's requests run, or one of its replies arrive.
func (x crossing) exchange(from crossingState, client uint8, out *moves[crossingState]) {
	c := &from.clients[client]
	for master := range uint8(len(x.lists[client])) {
		switch reply := c.heldUp[master]; {
		case reply.kind != noMessage:
			s := from
			s.clients[client].heldUp[master] = crossingReply{}
			x.receive(s, client, master, reply, "{master}'s reply reaches {client}.", out)
		case c.asked&(1<<master) == 0:
			x.run(from, client, master, out)
		}
	}
}

// winQuickly makes one move of each way in which Bob can win while nothing else happens.
func (x crossing) winQuickly(s crossingState, out *moves[crossingState]) {
	alone := crossingState{stage: s.stage, keys: s.keys}
	wins, known := x.quickWins[alone]
	if !known {
		wins = x.findQuickWins(alone, out.reached)
		x.quickWins[alone] = wins
	}
	var broken fault
	if s.clients[alice].won {
		broken = twoHolders
	}
	for _, win := range wins {
		s.keys, s.clients[bob] = win.to.keys, contender{asked: math.MaxUint8, begun: true, won: true}
		out.add(s, win.step, broken)
	}
}

func (x crossing) findQuickWins(alone crossingState, reached map[situation]bool) (wins []move[crossingState]) {
	// The moves are a queue too: each adds those that can follow it.
	out, seen := moves[crossingState]{reached: reached}, map[crossingState]bool{}
	x.beginBob(alone, &out)
	for i := 0; i < len(out.all); i++ {
		s := out.all[i].to
		if seen[s] {
			continue
		}
		seen[s] = true
		if !s.clients[bob].won {
			x.exchange(s, bob, &out)
			continue
		}
		held := quorum.Where(s.keys[:], func(keys keySet) bool { return keys == onlyKeyOf(bob) })
		wins = append(wins, move[crossingState]{to: s, step: step{text: "Bob is granted the key by " + serverNames(held) + ", and wins."}})
	}
	return wins
}

// run stands for an acquire in batch.lua. A request that is lost is one that never runs.
func (x crossing) run(s crossingState, client, master uint8, out *moves[crossingState]) {
	c, server := &s.clients[client], x.lists[client][master]
	c.asked |= 1 << master
	reply, text := crossingReply{denied, s.stage}, "{master} does not grant {client} the key."
	if x.change.stages[s.stage].shown[server].Standing == quorum.Member && s.keys[server]&^onlyKeyOf(client) == 0 {
		s.keys[server] = onlyKeyOf(client)
		reply.kind, text = granted, "{master} grants {client} the key."
	}
	about := message{client: client, master: server}
	if c.won {
		if reply.kind == granted {
			out.add(s, step{text: text, about: about}, "")
		}
		return
	}
	x.receive(s, client, master, reply, text, out)
	if client == alice && c.heldUpCount() < x.delays {
		c.heldUp[master] = reply
		out.add(s, step{text, " The reply is held up.", about}, "")
	}
}

func (c *contender) heldUpCount() (count uint8) {
	for _, reply := range c.heldUp {
		if reply.kind != noMessage {
			count++
		}
	}
	return count
}

// receive stands for round.Attempt: the reply is observed, then counted, and a win is checked.
func (x crossing) receive(s crossingState, client, master uint8, reply crossingReply, text string, out *moves[crossingState]) {
	c, server := &s.clients[client], x.lists[client][master]
	c.view = x.views.after(observation{c.view, master, server, reply.stage}, x.change)
	v := &x.views.all[c.view]
	switch {
	case !v.mayVote(int(master)):
		c.attempt.Failed(int(master))
	case reply.kind == granted:
		c.attempt.Granted(int(master), 1, false)
		c.epochs[master] = uint8(x.change.stages[reply.stage].shown[server].Seating.Roster.Epoch)
	default:
		c.attempt.Denied(int(master))
	}
	out.reach(delayedGrant, reply.kind == granted && reply.stage < s.stage)
	told := step{preface: text, about: message{client: client, master: server}}
	switch verdict := c.attempt.Verdict(); {
	case !verdict.Final():
		out.add(s, told, "")
	case verdict != quorum.Won || !v.stands(c.attempt.Endorsers()):
		// With one attempt out there cannot be two holders, so the trace ends here.
		out.reach(revokedWin, verdict == quorum.Won)
	default:
		told.text = " {client} wins."
		out.reach(winBefore, s.stage == 0)
		out.reach(winAfter, int(s.stage) == len(x.change.stages)-1)
		mixed := c.mixesEpochs()
		*c = contender{asked: c.asked, begun: true, won: true}
		if mixed {
			out.add(s, told, mixedEpochs)
		}
		if s.clients[1-client].won {
			out.add(s, told, twoHolders)
		}
		out.add(s, told, "")
	}
}

func (c *contender) mixesEpochs() bool {
	votes := c.attempt.Endorsers()
	for master := range votes.Each() {
		if c.epochs[master] != c.epochs[votes.First()] {
			return true
		}
	}
	return false
}
