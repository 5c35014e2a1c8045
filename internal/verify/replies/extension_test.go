package replies

import (
	"testing"

	"github.com/redfence/redfence/internal/engine/quorum"
)

const (
	twoHolders        fault = "two clients hold the name"
	twoHoldersMarked  fault = "a rival wins beside a lease that marked masters extended"
	extendedOverRival fault = "an extension wins that began after a rival had won"
	lossHidden        fault = "an extension wins that began after every master had lost the key"

	extended         situation = "an extension wins"
	wonByRestore     situation = "an extension wins with a restored key"
	wonByMarked      situation = "an extension wins on marked masters"
	markedAnswers    situation = "a marked master answers an extension"
	restoreRefused   situation = "a rival is in the way of a restore"
	rivalGivesWay    situation = "a restore replaces a rival's entry that has a lower number"
	rivalEndorsed    situation = "an endorsement raises the number of the rival's entry"
	leaseLost        situation = "the holder learns that its lease is lost"
	rivalWins        situation = "the rival wins"
	begunAfterRival  situation = "an extension begins after the rival has won"
	begunAfterLoss   situation = "an extension begins after every master has lost the key"
	outlivesDeadline situation = "an extended lease outlives its old deadline"
)

func TestExtension(t *testing.T) {
	t.Parallel()
	common := []situation{extended, wonByRestore, restoreRefused, rivalWins, outlivesDeadline}
	repeats, extensions := bounded[uint8](0, 1, 1), bounded[uint8](1, 1, 2)

	t.Run("lost-keys", func(t *testing.T) {
		// The lease's own count is left out here, so that it cannot cover for the decider.
		r := renewal{left: renewalEvents{extensions: 1, lostKeys: bounded[uint8](2, 3, 4), repeats: repeats}}
		judge(t, r, append(common, leaseLost, begunAfterRival, begunAfterLoss)...)
	})
	t.Run("two-extensions", func(t *testing.T) {
		r := renewal{countsLacking: true, left: renewalEvents{extensions: 2, lostKeys: bounded[uint8](0, 2, 3)}}
		judge(t, r, common...)
	})
	t.Run("stand-in", func(t *testing.T) {
		r := renewal{countsLacking: true, standIn: true, left: renewalEvents{extensions: extensions, lostKeys: 1, repeats: repeats}}
		judge(t, r, extended, markedAnswers, rivalWins, begunAfterRival)
	})
	t.Run("one-restart", func(t *testing.T) {
		r := renewal{countsLacking: true, left: renewalEvents{extensions: extensions, restarts: 1, repeats: repeats}}
		judge(t, r, append(common, markedAnswers)...)
	})
	t.Run("majority-restarts", func(t *testing.T) {
		r := renewal{countsLacking: true, left: renewalEvents{extensions: 1, restarts: bounded[uint8](2, 2, 3), repeats: repeats}}
		judge(t, r, append(common, wonByMarked)...)
	})
	t.Run("numbers", func(t *testing.T) {
		// Bob needs one of Alice's keys to go, and only marked masters compare numbers.
		r := renewal{numbers: true, left: renewalEvents{extensions: 1, lostKeys: 1, restarts: 2}}
		judge(t, r, wonByMarked, restoreRefused, rivalGivesWay, rivalEndorsed, begunAfterRival)
	})
}

// renewal is Alice extending her lease while Bob tries for the name. It checks three promises.
//
//   - Unless a member loses a key early, Bob does not win while Alice is valid (P1).
//   - An extension that begins after Bob has won does not win, as long as Bob
//     keeps his keys. Once one of them is gone, a restore may take its place.
//   - Members do not extend a lease that all of them had lost before the
//     extension began, so a forced release is noticed.
//
// Time is one event, the old deadline. After it no extension counts, and the
// keys that none has lengthened are gone.
type renewal struct {
	left          renewalEvents
	countsLacking bool // as lease.Lacking does, across the extensions before one deadline
	standIn       bool // Alice's address for C leads to a marked master, while C still serves Bob
	// numbers has masters restart with their entries, and grant Bob a count below Alice's token if they
	// missed her attempt. A restore then meets entries of a later holder that look like an earlier one's.
	numbers bool
}

// renewalEvents is how often each thing may still happen.
type renewalEvents struct{ extensions, lostKeys, restarts, repeats uint8 }

// standInServer is the index of the server that stands in for C.
const standInServer = 3

// aliceToken is above the count that a master which lags gives Bob, and below that of any other.
const aliceToken = 2

type renewalServer struct {
	lags       bool  // its counter is far below Alice's token
	number     uint8 // of Bob's entry, if the model has numbers
	key        key
	lengthened bool // Alice's key outlasts her old deadline
	marked     bool
}

type renewalState struct {
	extension quorum.Extension
	rival     quorum.Attempt
	lacking   quorum.Set
	network   network
	servers   [4]renewalServer
	left      renewalEvents

	round               uint8 // of the latest extension
	won, lost           bool  // the latest extension is won; the lease is lost
	byMembers, byMarked bool  // who has extended the lease
	pastDeadline        bool
	rivalHolds          bool

	lostEarly, rivalLostKey bool // what excuses a broken promise
	afterRival, afterLoss   bool // how things stood when the latest extension began
}

func (r renewal) starts() []move[renewalState] {
	start := func(text string, holders ...int) move[renewalState] {
		s := renewalState{rival: quorum.NewAttempt(threeMasters), left: r.left}
		s.servers[standInServer].marked = true
		for _, master := range holders {
			s.servers[master].key = keyOf(alice)
		}
		for master := range uint8(3) {
			s.servers[master].lags = r.numbers && s.servers[master].key == free
			s.network.send(message{kind: acquire, client: bob, master: master})
		}
		return move[renewalState]{to: s, step: step{text: text}}
	}
	all := []move[renewalState]{start("Alice holds the name on A, B and C.", 0, 1, 2), start("Alice holds the name on A and C.", 0, 2)}
	if r.standIn {
		// Only here does C differ from the others.
		all = append(all, start("Alice holds the name on A and B.", 0, 1))
	}
	return all
}

func (r renewal) moves(from renewalState, out *moves[renewalState]) {
	for at, m := range from.network.each() {
		s := from
		s.network.remove(at)
		switch {
		case m.isRequest():
			r.run(s, m, "", out)
			if s.left.repeats > 0 {
				s.left.repeats--
				s.network.send(m)
				r.run(s, m, "A request is sent twice. ", out)
			}
		case m.client == alice:
			r.receive(s, m, out)
		default:
			s.rivalReceives(m, out)
		}
	}
	for master := range uint8(3) {
		from.loseKey(master, out)
		from.restart(master, r.numbers, out)
	}
	from.beginExtension(out)
	from.passDeadline(out)
}

func (s renewalState) loseKey(master uint8, out *moves[renewalState]) {
	server := &s.servers[master]
	if s.left.lostKeys == 0 || server.key == free {
		return
	}
	s.left.lostKeys--
	s.lostEarly, s.rivalLostKey = true, s.rivalLostKey || server.key == keyOf(bob)
	*server = renewalServer{marked: server.marked, lags: server.lags}
	out.add(s, step{text: "{master} loses its key, or is forced to release it.", about: message{master: master}}, "")
}

func (s renewalState) restart(master uint8, withData bool, out *moves[renewalState]) {
	server := &s.servers[master]
	if s.left.restarts == 0 || server.marked {
		return
	}
	s.left.restarts--
	if withData {
		server.marked = true
		out.add(s, step{text: "{master} restarts with its data, and is marked.", about: message{master: master}}, "")
		return
	}
	s.rivalLostKey = s.rivalLostKey || server.key == keyOf(bob)
	*server = renewalServer{marked: true}
	out.add(s, step{text: "{master} restarts empty, and is marked.", about: message{master: master}}, "")
}

// beginExtension gives up on the extension before it, whose requests may still run.
func (s renewalState) beginExtension(out *moves[renewalState]) {
	if s.left.extensions == 0 || s.lost || s.pastDeadline {
		return
	}
	s.left.extensions--
	s.round++
	s.extension, s.won = quorum.NewExtension(threeMasters), false
	s.afterRival, s.afterLoss = s.rivalHolds, true
	for master := range uint8(3) {
		s.afterLoss = s.afterLoss && s.servers[master].key != keyOf(alice)
		s.network.send(message{kind: extend, master: master, round: s.round})
	}
	s.dropUnheeded()
	out.reach(begunAfterRival, s.afterRival)
	out.reach(begunAfterLoss, s.afterLoss)
	out.add(s, step{text: "Alice begins an extension."}, "")
}

func (s renewalState) passDeadline(out *moves[renewalState]) {
	if s.pastDeadline {
		return
	}
	s.pastDeadline = true
	for i, server := range s.servers {
		if server.key == keyOf(alice) && !server.lengthened {
			s.servers[i].key = free
		}
	}
	out.reach(outlivesDeadline, s.aliceHolds())
	s.endExtensions()
	out.add(s, step{text: "Alice's old deadline passes, and her keys that were not lengthened expire."}, "")
}

func (s *renewalState) aliceHolds() bool {
	return !s.lost && (!s.pastDeadline || s.byMembers || s.byMarked)
}

// endExtensions forgets what can no longer matter, so that more states are equal.
func (s *renewalState) endExtensions() {
	s.extension, s.lacking, s.left.extensions = quorum.Extension{}, 0, 0
	s.won, s.afterRival, s.afterLoss = false, false, false
	s.dropUnheeded()
	if s.lost || s.lostEarly {
		*s = renewalState{pastDeadline: true} // No promise is left to break.
	}
}

// dropUnheeded removes the replies that Alice would do nothing about. A lease
// is told of a missing key even by an extension that is over.
func (s *renewalState) dropUnheeded() {
	s.network.drop(func(m message) bool {
		stale := m.round != s.round && (m.kind != lacks || m.marked)
		return m.client == alice && !m.isRequest() && (stale || s.pastDeadline)
	})
}

// run stands for acquire, endorse, extend and restore in operations.lua.
func (r renewal) run(s renewalState, m message, preface string, out *moves[renewalState]) {
	server, own := &s.servers[m.master], keyOf(m.client)
	if r.standIn && m.client == alice && m.master == 2 {
		server, preface = &s.servers[standInServer], preface+"A marked master answers Alice in C's place. "
	}
	inTheWay := server.key != free && server.key != own
	var text string
	switch {
	case m.kind == acquire && (inTheWay || server.marked):
		return // A denial can only make Bob give up, so a request that never arrives stands for it.
	case m.kind == acquire:
		server.key = own
		m, text = m.answer(granted), "{master} grants Bob the key."
		m.counter = aliceToken + 1
		if server.lags {
			m.counter, text = aliceToken-1, "{master} grants Bob the key, with a count below Alice's token."
		}
		if r.numbers {
			server.number = m.counter
		}
	case m.kind == endorse && (server.key != own || server.marked):
		return // This too can only make Bob give up.
	case m.kind == endorse:
		server.number = max(server.number, m.token)
		m, text = m.answer(endorsed), "{master} endorses Bob's token."
		out.reach(rivalEndorsed, true)
	case m.kind == extend && server.key != own:
		m, text = m.answer(lacks), "{master} has no key of Alice's to lengthen."
	case m.kind == extend:
		server.lengthened = true
		m, text = m.answer(holds), "{master} lengthens Alice's key."
	case inTheWay && r.numbers && server.marked && server.number < aliceToken:
		server.key, server.lengthened, server.number = own, true, 0
		m, text = m.answer(holds), "{master} takes Bob's entry for an earlier one, and restores Alice's key over it."
		out.reach(rivalGivesWay, true)
	case inTheWay:
		m, text = m.answer(occupied), "{master} cannot restore Alice's key over Bob's."
	default:
		server.key, server.lengthened = own, true
		m, text = m.answer(holds), "{master} restores Alice's key."
	}
	m.marked = server.marked
	if m.client == alice || !s.rivalHolds {
		s.network.send(m)
		s.dropUnheeded()
	}
	out.add(s, step{preface, text, m}, "")
}

// receive stands for round.Extension.
func (r renewal) receive(s renewalState, m message, out *moves[renewalState]) {
	master, told := int(m.master), step{about: m}
	out.reach(markedAnswers, m.marked)
	out.reach(restoreRefused, m.kind == occupied)
	told.preface = "Alice hears that {master} does not have her key."
	if m.kind == holds {
		told.preface = "Alice hears that {master} has her key."
	}
	if m.kind == lacks && !m.marked {
		s.lacking |= quorum.Only(master)
		s.lost = r.countsLacking && threeMasters.Blocks(s.lacking)
	}
	switch {
	case s.lost || m.round != s.round:
	case m.kind == occupied:
		s.extension.Failed(master)
	default:
		for asked := range s.extension.Answered(master, m.marked, m.kind == holds).Each() {
			s.network.send(message{kind: restore, master: uint8(asked), round: s.round})
		}
	}
	var broken fault
	switch verdict := s.extension.Verdict(); {
	case s.lost || verdict == quorum.Refused:
		s.lost, told.text = true, " Her lease is lost."
		out.reach(leaseLost, true)
		s.endExtensions()
	case verdict == quorum.Won && !s.won:
		told.text, broken = " Her extension wins.", s.winExtension(m.marked, out)
	}
	out.add(s, told, broken)
}

func (s *renewalState) winExtension(marked bool, out *moves[renewalState]) fault {
	s.won, s.byMembers, s.byMarked = true, s.byMembers || !marked, s.byMarked || marked
	out.reach(extended, true)
	out.reach(wonByMarked, marked)
	out.reach(wonByRestore, s.extension.Holders()&s.lacking != 0)
	switch {
	case s.afterRival && !s.rivalLostKey:
		return extendedOverRival
	case s.afterLoss && !marked:
		return lossHidden
	default:
		return ""
	}
}

// rivalReceives stands for round.Attempt, with at most one counter that lags: TestTokenChoice has the others.
func (s renewalState) rivalReceives(m message, out *moves[renewalState]) {
	heard := "Bob hears of {master}'s grant"
	if m.kind == endorsed {
		heard = "Bob hears of {master}'s endorsement"
		s.rival.Endorsed(int(m.master), int64(m.token))
	} else {
		for asked := range s.rival.Granted(int(m.master), int64(m.counter), false).Each() {
			s.network.send(message{kind: endorse, client: bob, master: uint8(asked), token: uint8(s.rival.Token())})
		}
	}
	if s.rival.Verdict() != quorum.Won {
		out.add(s, step{text: heard + ".", about: m}, "")
		return
	}
	s.rival, s.rivalHolds = quorum.Attempt{}, true
	s.network.drop(func(m message) bool { return m.kind == granted || m.kind == endorsed })
	out.reach(rivalWins, true)
	out.add(s, step{text: heard + ", and wins.", about: m}, s.overlap())
}

// overlap judges a win of Bob's.
func (s *renewalState) overlap() fault {
	var marked quorum.Set
	for master := range 3 {
		if s.servers[master].marked {
			marked |= quorum.Only(master)
		}
	}
	switch {
	case !s.aliceHolds() || s.lostEarly:
		return ""
	case s.pastDeadline && !s.byMembers && threeMasters.IsMajority(marked):
		return twoHoldersMarked
	default:
		return twoHolders
	}
}
