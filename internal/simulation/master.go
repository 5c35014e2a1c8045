package simulation

import (
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

// A name is an index. Two are enough to share a counter and to need two pages.
const maxNames = 2

// master models one Redis server that runs batch.lua.
type master struct {
	world *world
	index int
	rate  float64 // of its clock
	run   int     // the run_id
	upAt  time.Duration
	data
	snapshot data
}

// data is all that a master can lose.
type data struct {
	storedRun int
	admitted  bool
	past      bool
	nonce     string
	marked    time.Duration
	cohort    []string
	floor     int64
	maxTTL    time.Duration
	copier    int
	copying   time.Duration
	counters  [maxNames]int64
	keys      [maxNames]key
	records   [maxNames]quorum.Record
}

type key struct {
	holder  string
	expires time.Duration
}

type op string

const (
	opAcquire op = "acquire"
	opVote    op = "vote"
	opExtend  op = "extend"
	opRelease op = "release"
	opPromise op = "promise"
	opAccept  op = "accept"
)

type request struct {
	op       op
	name     int
	value    string // the holder, or a record's value
	previous string // the holder that an extension takes over from
	ttl      time.Duration
	token    int64
}

func (r request) String() string {
	return fmt.Sprintf("%s name=%d value=%q ttl=%v token=%d", r.op, r.name, r.value, r.ttl, r.token)
}

type reply struct {
	answer   quorum.Answer
	outsider bool
	number   int64
	text     string
}

func (r reply) String() string {
	answers := [...]string{quorum.Held: "yes", quorum.Regained: "regained", quorum.Missing: "no", quorum.Unknown: "unknown"}
	return fmt.Sprintf("%s outsider=%t number=%d text=%q", answers[r.answer], r.outsider, r.number, r.text)
}

// clock has the resolution of Redis's expiry.
func (m *master) clock() time.Duration {
	return scale(m.world.now, m.rate).Truncate(time.Millisecond)
}

func (m *master) member() bool { return m.storedRun == m.run && m.admitted }

func (m *master) lease(name int) (holder string, left time.Duration) {
	k := m.keys[name]
	if left = k.expires - m.clock(); k.holder == "" || left < 0 {
		return "", 0
	}
	return k.holder, left
}

func (m *master) set(name int, holder string, ttl time.Duration) {
	m.keys[name] = key{holder: holder, expires: m.clock() + ttl}
}

func (m *master) counter(name int) int64 { return max(m.counters[m.world.slot(name)], m.floor) }

func (m *master) count(name int, value int64) {
	m.counters[m.world.slot(name)] = value
	m.world.checker.counted(value)
}

func (m *master) apply(r request) reply {
	holder, left := m.lease(r.name)
	if r.op == opRelease && holder == r.value {
		m.keys[r.name] = key{}
	}
	if !m.member() {
		return reply{answer: quorum.Unknown, outsider: true}
	}
	switch r.op {
	case opAcquire:
		return m.acquire(r, holder)
	case opVote:
		return m.vote(r, holder)
	case opExtend:
		return m.extend(r, holder, left)
	case opRelease:
		m.count(r.name, max(m.counter(r.name), r.token))
		return reply{answer: quorum.Held}
	default:
		return m.register(r)
	}
}

func (m *master) acquire(r request, holder string) reply {
	if holder == "" {
		m.set(r.name, r.value, r.ttl)
	} else if holder != r.value {
		return reply{answer: quorum.Missing, text: holder}
	}
	m.maxTTL = max(m.maxTTL, r.ttl)
	m.count(r.name, m.counter(r.name)+1)
	m.world.afterGrant(m, r.name)
	return reply{answer: quorum.Held, number: m.counter(r.name)}
}

func (m *master) vote(r request, holder string) reply {
	switch {
	case holder != r.value:
		return reply{answer: quorum.Missing}
	case m.counter(r.name) < r.token:
		m.count(r.name, r.token)
	case m.world.flaw != VoteWithoutMoving:
		return reply{answer: quorum.Missing, number: m.counter(r.name)}
	}
	return reply{answer: quorum.Held}
}

func (m *master) extend(r request, holder string, left time.Duration) reply {
	switch holder {
	case "", r.value, r.previous:
	case quorum.Blocked:
		return reply{answer: quorum.Unknown}
	default:
		return reply{answer: quorum.Missing}
	}
	m.maxTTL = max(m.maxTTL, r.ttl)
	m.set(r.name, r.value, max(left, r.ttl))
	if holder == "" {
		return reply{answer: quorum.Regained}
	}
	return reply{answer: quorum.Held}
}

// register answers a promise or an accept.
func (m *master) register(r request) reply {
	record := &m.records[r.name]
	if r.token < record.Promised {
		return reply{answer: quorum.Missing}
	}
	record.Promised = r.token
	if r.op == opAccept {
		record.Ballot, record.Value = r.token, r.value
	}
	return reply{answer: quorum.Held, number: record.Ballot, text: record.Value}
}
