// Package view is what a client has seen of its masters: who each is, whose votes
// count, and since when. It does no I/O, and package quorum has its rules.
package view

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// StandingNames are the standings as a master stores them.
var StandingNames = [...]string{
	quorum.Unmarked: "unmarked", quorum.Marked: "marked", quorum.Member: "member", quorum.Sealed: "sealed", quorum.Spare: "spare",
}

// Health is how a master stood when last heard of.
type Health struct {
	Cause error // why it does not vote; nil if it does
	Blind bool  // it cannot show that it has restarted
	Seats int   // of the group
	New   bool  // nothing shows that the group has been used
}

// Change is how the group stands after news of a master.
type Change struct {
	// Grants says that a majority votes, and Group is then the id of their group.
	Grants bool
	Group  string
	// Restarted says that the news is of a member that has restarted, failed over or been flushed.
	Restarted bool
}

// Electorate is the group as a round finds it when it begins.
type Electorate struct {
	quorum.Config
	serial uint64
}

// Config describes a group. The callbacks must not block.
type Config struct {
	Membership bool
	Existing   bool // the group is never new
	NewServers bool // it is known to be new, if its masters are blank
	// RecoveryWait, unless it is 0, replaces quorum.DefaultRecoveryWait.
	RecoveryWait time.Duration
	// Shown has the masters' names for people, where those differ from the names that master.NameAll gave.
	Shown []string
	// OnHealth is told of a master's first health, and when it starts to vote, catch up or fail.
	OnHealth func(master string, health Health)
	// OnChange is told whenever a master's answer or failure differs from its last.
	OnChange func(Change)
}

// View is what the client has seen of its masters. This file takes in their answers, and reading.go has the questions.
type View struct {
	config Config
	names  []string

	electorate                 atomic.Pointer[Electorate]
	paused                     atomic.Bool
	twins                      atomic.Pointer[error]
	longestLease, highestToken atomic.Int64
	// anyRepeats is like twins, but also counts masters that have failed since they answered.
	anyRepeats atomic.Bool
	allHeard   chan struct{} // closed once every master has answered or failed

	mu          sync.Mutex
	memory      quorum.Memory
	texts       []string    // of each master's last presence
	revokedAt   []uint64    // the serial from which a master's earlier votes are revoked
	confirmedAt []time.Time // when the last call was sent that it answered as a voter
	failures    []error     // of its last call
	told        []Health
	seen        quorum.Set
}

// New takes the names that master.NameAll gave.
func New(config Config, names []string) *View {
	n := len(names)
	// A name that only tells a master's place in the list says nothing of the server.
	addresses := slices.Clone(names)
	for i := range addresses {
		if names[i] == master.PlaceName(i) {
			addresses[i] = ""
		}
	}
	if config.Shown != nil {
		names = config.Shown
	}
	v := &View{
		config: config, names: names, allHeard: make(chan struct{}), memory: quorum.NewMemory(addresses, config.Existing),
		texts: make([]string, n), revokedAt: make([]uint64, n), confirmedAt: make([]time.Time, n),
		failures: make([]error, n), told: make([]Health, n),
	}
	v.memory.Names = names
	if config.NewServers {
		v.memory.FoundingWait = 0
	}
	v.memory.RecoveryWait = cmp.Or(config.RecoveryWait, v.memory.RecoveryWait)
	v.electorate.Store(&Electorate{Config: quorum.Of(n)})
	return v
}

// ParseStatus reads the first item of a script's reply.
func (v *View) ParseStatus(text string) (s quorum.Status) {
	p := script.ParsePresence(text)
	if !v.config.Membership {
		return quorum.Status{Presence: quorum.Presence{Standing: quorum.Member, Run: p.Run, Seats: len(v.names)}}
	}
	return StatusOf(p)
}

// StatusOf is what a presence says. It leaves out a seating or a telling that is damaged.
func StatusOf(p script.Presence) (s quorum.Status) {
	s.Run, s.Nonce, s.Stored, s.StoredTold = p.Run, p.Nonce, p.Seating, p.Told
	s.Standing = max(quorum.Unmarked, quorum.Standing(max(0, slices.Index(StandingNames[:], p.Standing))))
	s.Seats, s.MaxTTL, s.LacksReplica = min(p.Seats, quorum.MaxMasters), p.MaxTTL, p.LacksReplica
	s.Lead = p.Lead
	if json.Unmarshal([]byte(s.Stored), &s.Seating) != nil || !fits(s.Seating.Roster, s.Seating.Next) {
		s.Seating = quorum.Seating{}
	}
	if json.Unmarshal([]byte(s.StoredTold), &s.Told) != nil || !fits(s.Told.Roster, s.Told.Next) || (s.Told.Chosen && s.Told.Next == nil) {
		s.Told = quorum.Telling{}
	}
	return s
}

// fits reports whether stored rosters have a size that a group can have.
func fits(roster quorum.Roster, next *quorum.Proposal) bool {
	return len(roster.Seats) >= 1 && len(roster.Seats) <= quorum.MaxMasters && (next == nil || fits(next.Roster, nil))
}

// Observe takes in an answer before any of its results is counted. It returns
// whether the master is a caretaker, whether it may need a repair, and why it may not vote.
func (v *View) Observe(index int, a master.Answer) (caretaker, damaged bool, barred error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	changed := a.Refused != nil || v.failures[index] != nil
	v.failures[index] = a.Refused
	before := v.memory.Last[index]
	if a.Presence != v.texts[index] || v.memory.Outdated.Has(index) {
		v.texts[index], changed = a.Presence, true
		revoked := v.memory.Observe(index, v.ParseStatus(a.Presence).Presence)
		v.paused.Store(v.memory.Membership.Paused())
		if old := v.electorate.Load(); revoked != 0 || old.Config != v.memory.Membership.Config {
			for i := range revoked.Each() {
				v.revokedAt[i] = old.serial + 1
			}
			v.electorate.Store(&Electorate{Config: v.memory.Membership.Config, serial: old.serial + 1})
		}
	}
	if changed {
		v.update(index, before.Standing == quorum.Member && before.Nonce != v.memory.Last[index].Nonce)
	}
	damaged = v.twins.Load() != nil || (v.config.Membership && v.needsRepair(index))
	if twins := v.twins.Load(); twins != nil && v.twinBefore(index) >= 0 {
		// The server votes under the first of its names, in every kind of round (P1).
		return false, damaged, *twins
	}
	return v.memory.Membership.Caretakers.Has(index), damaged, v.standing(index)
}

// Confirm says that a master has answered, as a voter, a call that was sent at this time.
func (v *View) Confirm(index int, sent time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if sent.After(v.confirmedAt[index]) {
		v.confirmedAt[index] = sent
	}
}

// needsRepair reports whether a survey might find something to do about master.
func (v *View) needsRepair(index int) bool {
	m := &v.memory.Membership
	if v.memory.Last[index].Standing == quorum.Spare {
		return m.Voters.Len() < m.Config.Seats
	}
	return !m.Voters.Has(index)
}

// Failed takes in why a master cannot be used.
func (v *View) Failed(index int, cause error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.failures[index] = cause
	v.update(index, false)
}

func (v *View) standing(index int) error {
	return StandingError(v.memory.Membership, index, v.memory.Last[index])
}

// StandingError is why a master that has answered may not vote, or nil.
func StandingError(m quorum.Membership, index int, p quorum.Presence) error {
	switch {
	case m.Outgrown:
		return master.SizeError(m.Config.Seats)
	case m.Voters.Has(index):
		return nil
	case m.Strangers.Has(index) && !m.Tied:
		return master.ErrStranger
	case p.Standing == quorum.Spare && !m.Named().Has(index):
		return master.ErrSpare
	default:
		return master.ErrOutsider
	}
}

// update follows news of master, which may also change how the others stand. The caller holds mu.
func (v *View) update(index int, restarted bool) {
	v.findTwins()
	first := !v.seen.Has(index)
	v.seen |= quorum.Only(index)
	for i := range v.seen.Each() {
		before := v.told[i]
		now := Health{Cause: v.failures[i], Blind: before.Blind}
		if now.Cause == nil {
			now = Health{Cause: v.standing(i), Blind: v.memory.Last[i].Run == ""}
		}
		now.Seats, now.New = v.memory.Membership.Config.Seats, v.isNew()
		v.told[i] = now
		if (first && i == index) || now.Blind != before.Blind || now.Seats != before.Seats || kindOf(now.Cause) != kindOf(before.Cause) {
			v.config.OnHealth(v.names[i], now)
		}
	}
	m := &v.memory.Membership
	voting := m.Voters & quorum.Where(v.told, func(h Health) bool { return h.Cause == nil })
	v.config.OnChange(Change{Grants: m.Config.IsMajority(voting), Group: m.Roster.Group, Restarted: restarted})
	if first && v.seen == quorum.All(len(v.names)) {
		close(v.allHeard)
	}
}

// isNew reports whether the group is yet to be founded, or is being founded now.
func (v *View) isNew() bool {
	m := &v.memory
	// The client knows the group's size from the first admission on, while the other founders are still marked.
	founding := quorum.Where(m.Last, func(p quorum.Presence) bool { return p.Standing == quorum.Marked && p.Seats == 0 })
	return !m.Existing && (m.Seats == 0 || founding != 0)
}

// kindOf tells voting, catching up, being a spare and failing apart.
func kindOf(cause error) int {
	return slices.IndexFunc([]error{nil, master.ErrOutsider, master.ErrSpare}, func(kind error) bool { return errors.Is(cause, kind) })
}

// twinBefore returns an earlier master in the list that is the same server as master, or -1.
// It leaves out those that have failed, whose addresses may lead elsewhere by now.
func (v *View) twinBefore(index int) int {
	for i, other := range v.memory.Last[:index] {
		if v.memory.Last[index].SameServer(other) && v.failures[index] == nil && v.failures[i] == nil {
			return i
		}
	}
	return -1
}

func (v *View) findTwins() {
	repeats := quorum.Repeats(v.memory.Last)
	v.anyRepeats.Store(repeats != 0)
	for i := range repeats.Each() {
		if first := v.twinBefore(i); first >= 0 {
			v.twins.Store(new(fmt.Errorf("masters %s and %s are the same server: list each index once", v.names[first], v.names[i])))
			return
		}
	}
	v.twins.Store(nil)
}

// Remember makes a lease and its token part of the client's memory.
func (v *View) Remember(ttl time.Duration, token int64) {
	// The masters keep it in whole milliseconds, and must be able to know as much as the client.
	raise(&v.longestLease, int64((ttl + time.Millisecond - 1).Truncate(time.Millisecond)))
	raise(&v.highestToken, token)
}

func raise(number *atomic.Int64, to int64) {
	for old := number.Load(); old < to && !number.CompareAndSwap(old, to); {
		old = number.Load()
	}
}
