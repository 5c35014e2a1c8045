package replies

import (
	"fmt"
	"testing"

	"github.com/redfence/redfence/internal/engine/quorum"
)

const (
	sharedToken fault = "two winners share a token"
	fallenToken fault = "a later attempt gets no higher token"

	bothWin        situation = "both attempts win"
	winAfterReturn situation = "an attempt wins that began after the other returned"
	secondRound    situation = "a token takes a second round"
	thirdRound     situation = "a token takes a third round"
	passedEndorses situation = "a counter that is past the token endorses it"
	resentGrant    situation = "a grant comes from a request that runs twice"

	// A parked acquire waits on a connection of its own, so these two are common for it.
	overtakenAcquire situation = "an endorsement overtakes its own acquire"
	lateAcquire      situation = "an acquire takes the key after its attempt is over"
)

var threeMasters = quorum.Of(3)

func TestTokenChoice(t *testing.T) {
	t.Parallel()
	common := []situation{bothWin, winAfterReturn, secondRound, overtakenAcquire, lateAcquire}
	// The masters are alike, so one order of each pattern of counters is enough.
	oneBehind := [][3]uint8{{0, 1, 1}}
	patterns := [][3]uint8{{0, 0, 0}, {0, 0, 1}, {0, 1, 1}, {0, 1, 2}}

	t.Run("lost-keys", func(t *testing.T) {
		// Without a re-send or a refusal, no master can lose a key to any effect more than once.
		mishaps := tokenMishaps{lostKeys: bounded[uint8](2, 3, 3)}
		judge(t, tokenChoice{bounded(oneBehind, patterns, patterns), mishaps}, append(common, thirdRound)...)
	})
	t.Run("refusals", func(t *testing.T) {
		judge(t, tokenChoice{oneBehind, tokenMishaps{lostKeys: bounded[uint8](1, 1, 2), refusals: bounded[uint8](1, 2, 6)}}, common...)
	})
	t.Run("re-send", func(t *testing.T) {
		mishaps := tokenMishaps{lostKeys: bounded[uint8](1, 2, 2), resends: 1}
		judge(t, tokenChoice{bounded(oneBehind, oneBehind, patterns), mishaps}, append(common, resentGrant)...)
	})
	t.Run("repeated-endorsement", func(t *testing.T) {
		mishaps := tokenMishaps{lostKeys: bounded[uint8](1, 1, 2), repeatedEndorsements: 1}
		judge(t, tokenChoice{bounded(oneBehind, oneBehind, patterns), mishaps}, append(common, passedEndorses)...)
	})
	t.Run("neighbour", func(t *testing.T) {
		mishaps := tokenMishaps{lostKeys: bounded[uint8](1, 2, 2), neighbours: 1}
		judge(t, tokenChoice{bounded(oneBehind, oneBehind, patterns), mishaps}, append(common, passedEndorses)...)
	})
	if *deep {
		t.Run("re-send-and-neighbour", func(t *testing.T) {
			judge(t, tokenChoice{oneBehind, tokenMishaps{lostKeys: 1, resends: 1, neighbours: 1}}, append(common, resentGrant, passedEndorses)...)
		})
	}
}

// tokenChoice is two attempts on one name. A lost key stands for an early expiry
// and for a release alike, so both attempts may win, and P2 must hold all the same.
type tokenChoice struct {
	counters [][3]uint8 // that the masters may start with
	mishaps  tokenMishaps
}

// tokenMishaps is how often each thing may still go wrong.
type tokenMishaps struct {
	lostKeys, resends, repeatedEndorsements, neighbours uint8
	// refusals is how many replies may say that the key is not the client's.
	// Any further one is lost, which is the same as a request that never arrives.
	refusals uint8
}

type tokenState struct {
	attempts [2]quorum.Attempt
	network  network
	keys     [3]key
	counters [3]uint8
	left     tokenMishaps
	begun    [2]bool
	over     [2]bool
	follows  [2]bool  // the attempt began after the other had returned its token
	tokens   [2]uint8 // of the winners
}

func (v tokenChoice) starts() (all []move[tokenState]) {
	for _, counters := range v.counters {
		s := tokenState{counters: counters, left: v.mishaps}
		for client := range uint8(2) {
			s.attempts[client] = quorum.NewAttempt(threeMasters)
			for master := range uint8(3) {
				s.network.send(message{kind: acquire, client: client, master: master})
			}
		}
		all = append(all, move[tokenState]{to: s, step: step{text: fmt.Sprintf("The counters of A, B and C are %v.", counters)}})
	}
	return all
}

func (tokenChoice) moves(from tokenState, out *moves[tokenState]) {
	for at, m := range from.network.each() {
		s := from
		s.network.remove(at)
		if !m.isRequest() {
			s.receive(m, out)
			continue
		}
		// A master's key and counter are seen only by a request, so nothing is
		// missed if they are disturbed only just before one.
		s.disturbCounter(m, false, out)
		if s.left.lostKeys > 0 && s.keys[m.master] != free {
			s.left.lostKeys--
			s.keys[m.master] = free
			s.disturbCounter(m, true, out)
		}
	}
}

func (s tokenState) disturbCounter(m message, lostKey bool, out *moves[tokenState]) {
	alone, withNeighbour := "", "Another name moves {master}'s counter. "
	if lostKey {
		alone, withNeighbour = "{master} loses its key. ", "{master} loses its key, and another name moves its counter. "
	}
	s.runOnceOrTwice(m, alone, out)
	if s.left.neighbours > 0 {
		s.left.neighbours--
		s.counters[m.master]++
		s.runOnceOrTwice(m, withNeighbour, out)
	}
}

// runOnceOrTwice may leave a copy of the request in the network. The client is
// then told with both replies that it was sent again, as a lane tells it.
func (s tokenState) runOnceOrTwice(m message, preface string, out *moves[tokenState]) {
	s.run(m, preface, out)
	left := &s.left.resends
	if m.kind == endorse {
		left = &s.left.repeatedEndorsements
	}
	// The two attempts are alike, so it is enough that Alice's requests are repeated.
	if *left > 0 && m.client == alice {
		*left--
		m.resent = true
		s.network.send(m)
		s.run(m, preface, out)
	}
}

// run stands for acquire and endorse in operations.lua.
func (s tokenState) run(m message, preface string, out *moves[tokenState]) {
	if !s.begun[m.client] {
		// An attempt is taken to begin as late as it can, which asks the most of its token.
		s.begun[m.client], s.follows[m.client] = true, s.tokens[1-m.client] != 0
	}
	held, counter, own := &s.keys[m.master], &s.counters[m.master], keyOf(m.client)
	out.reach(overtakenAcquire, m.kind == endorse && s.network.has(message{kind: acquire, client: m.client, master: m.master}))
	out.reach(lateAcquire, m.kind == acquire && *held == free && s.over[m.client])
	var text string
	switch {
	case m.kind == acquire && *held != free && *held != own:
		m.kind, text = denied, "{master} denies {client} the key."
	case m.kind == acquire:
		*held = own
		*counter++
		m.kind, m.counter, text = granted, *counter, "{master} grants {client} the key, and counts to {counter}."
		if m.resent {
			text = "{master} grants {client} the key for a request that was sent twice, and counts to {counter}."
		}
	case *held != own:
		m.kind, text = notHeld, "{master} cannot endorse {client}'s token {token} without the key."
	case *counter >= m.token:
		m.kind, m.counter, text = passed, *counter, "{master} is asked to endorse {client}'s token {token}, and is at {counter} already."
	default:
		*counter = m.token
		m.kind, text = endorsed, "{master} moves its counter to {client}'s token {token}."
	}
	if m.kind == denied || m.kind == notHeld {
		if s.left.refusals == 0 || s.over[m.client] {
			return
		}
		s.left.refusals--
	}
	m.resent = m.resent && m.kind == granted // No other reply shows it.
	if !s.over[m.client] {
		s.network.send(m)
	}
	out.add(s, step{preface, text, m}, "")
}

// receive stands for round.Attempt. It takes the shortest stride, which leaves
// two attempts the most room to meet.
func (s tokenState) receive(m message, out *moves[tokenState]) {
	a, master, token := &s.attempts[m.client], int(m.master), int64(m.token)
	var ask quorum.Set
	var text string
	switch m.kind {
	case granted:
		ask, text = a.Granted(master, int64(m.counter), m.resent), "{client} hears of {master}'s grant at {counter}."
		out.reach(resentGrant, m.resent)
	case denied:
		a.Denied(master)
		text = "{client} hears of {master}'s denial."
	case endorsed:
		a.Endorsed(master, token)
		text = "{client} hears that {master} endorses {token}."
	case passed:
		before := a.Endorsers()
		ask, text = a.Passed(master, token, int64(m.counter), 1), "{client} hears that {master} is at {counter} already."
		out.reach(passedEndorses, a.Endorsers()&^before != 0)
	default:
		a.NotHeld(master, token)
		text = "{client} hears that {master} does not have the key."
	}
	for asked := range ask.Each() {
		s.network.send(message{kind: endorse, client: m.client, master: uint8(asked), token: uint8(a.Token())})
	}
	told, broken := step{text: text, about: m}, fault("")
	if a.Verdict() == quorum.Won {
		told.preface, told.text = text, " {client} wins with token {token}."
		told.about.token = uint8(a.Token())
		broken = s.win(m.client, out)
	}
	if a.Verdict().Final() {
		s.finish(m.client)
	}
	out.add(s, told, broken)
}

func (s *tokenState) win(client uint8, out *moves[tokenState]) fault {
	a, other := &s.attempts[client], s.tokens[1-client]
	s.tokens[client] = uint8(a.Token())
	out.reach(bothWin, other != 0)
	out.reach(winAfterReturn, s.follows[client])
	out.reach(secondRound, a.Rounds() == 2)
	out.reach(thirdRound, a.Rounds() == 3)
	switch {
	case s.tokens[client] == other:
		return sharedToken
	case s.follows[client] && s.tokens[client] < other:
		return fallenToken
	default:
		return ""
	}
}

// finish forgets what can no longer matter, so that more states are equal.
func (s *tokenState) finish(client uint8) {
	if s.tokens[client] == 0 || s.over[1-client] {
		*s = tokenState{} // Both checks need two winners.
		return
	}
	s.over[client], s.attempts[client] = true, quorum.Attempt{}
	s.network.drop(func(m message) bool { return m.client == client && !m.isRequest() })
}
