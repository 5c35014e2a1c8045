package master

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

var standingNames = [...]string{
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

// view is what the client has seen of its masters.
type view struct {
	config *Config
	names  []string

	electorate atomic.Pointer[Electorate]
	paused     atomic.Bool
	twins      atomic.Pointer[error]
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

func newView(config *Config, names []string) *view {
	n := len(names)
	// A name that only tells a master's place in the list says nothing of the server.
	addresses := slices.Clone(names)
	for i := range addresses {
		if names[i] == placeName(i) {
			addresses[i] = ""
		}
	}
	if config.Shown != nil {
		names = config.Shown
	}
	v := &view{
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

// parseStatus reads the first item of a script's reply.
func (v *view) parseStatus(text string) (s quorum.Status) {
	p := script.ParsePresence(text)
	if !v.config.Membership {
		return quorum.Status{Presence: quorum.Presence{Standing: quorum.Member, Run: p.Run, Seats: len(v.names)}}
	}
	return StatusOf(p)
}

// StatusOf is what a presence says. It leaves out a seating or a telling that is damaged.
func StatusOf(p script.Presence) (s quorum.Status) {
	s.Run, s.Nonce, s.Stored, s.StoredTold = p.Run, p.Nonce, p.Seating, p.Told
	s.Standing = max(quorum.Unmarked, quorum.Standing(max(0, slices.Index(standingNames[:], p.Standing))))
	s.Seats, s.MaxTTL, s.LacksReplica = min(p.Seats, quorum.MaxMasters), p.MaxTTL, p.LacksReplica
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

// observe takes in an answer before any of its results is counted. It returns
// whether the master is a caretaker, whether it may need a repair, and why it may not vote.
func (v *view) observe(master int, a answer) (caretaker, damaged bool, barred error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	changed := a.refusal != nil || v.failures[master] != nil
	v.failures[master] = a.refusal
	before := v.memory.Last[master]
	if a.Presence != v.texts[master] || v.memory.Outdated.Has(master) {
		v.texts[master], changed = a.Presence, true
		revoked := v.memory.Observe(master, v.parseStatus(a.Presence).Presence)
		v.paused.Store(v.memory.Membership.Paused())
		if old := v.electorate.Load(); revoked != 0 || old.Config != v.memory.Membership.Config {
			for i := range revoked.Each() {
				v.revokedAt[i] = old.serial + 1
			}
			v.electorate.Store(&Electorate{Config: v.memory.Membership.Config, serial: old.serial + 1})
		}
	}
	if changed {
		v.update(master, before.Standing == quorum.Member && before.Nonce != v.memory.Last[master].Nonce)
	}
	damaged = v.twins.Load() != nil || (v.config.Membership && v.needsRepair(master))
	if twins := v.twins.Load(); twins != nil && v.twinBefore(master) >= 0 {
		// The server votes under the first of its names, in every kind of round (P1).
		return false, damaged, *twins
	}
	return v.memory.Membership.Caretakers.Has(master), damaged, v.standing(master)
}

// isExposed reports whether master lacks a replica that may have taken its place.
func (v *view) isExposed(master int) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.memory.Last[master].LacksReplica
}

func (v *view) confirm(master int, sent time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if sent.After(v.confirmedAt[master]) {
		v.confirmedAt[master] = sent
	}
}

// confirmed leaves out a master whose votes have been revoked since e. A Recover revokes
// those of a majority, so none can have ended without the caller's knowledge (P1).
func (v *view) confirmed(e Electorate) time.Time {
	v.mu.Lock()
	defer v.mu.Unlock()
	var times []time.Time
	for i := range v.memory.Membership.Voters.Each() {
		if v.revokedAt[i] <= e.serial {
			times = append(times, v.confirmedAt[i])
		}
	}
	if v.electorate.Load().Config != e.Config || len(times) < e.Majority() || v.anyRepeats.Load() {
		return time.Time{}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[len(times)-e.Majority()]
}

// lastPresence is the text of the presence that master last showed, to its lane or to a step.
func (v *view) lastPresence(master int) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.texts[master]
}

// needsRepair reports whether a survey might find something to do about master.
func (v *view) needsRepair(master int) bool {
	m := &v.memory.Membership
	if v.memory.Last[master].Standing == quorum.Spare {
		return m.Voters.Len() < m.Config.Seats
	}
	return !m.Voters.Has(master)
}

func (v *view) failed(master int, cause error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.failures[master] = Explain(cause)
	v.update(master, false)
}

func (v *view) standing(master int) error {
	return StandingError(v.memory.Membership, master, v.memory.Last[master])
}

// StandingError is why a master that has answered may not vote, or nil.
func StandingError(m quorum.Membership, master int, p quorum.Presence) error {
	switch {
	case m.Outgrown:
		return sizeError(strconv.Itoa(m.Config.Seats))
	case m.Voters.Has(master):
		return nil
	case m.Strangers.Has(master) && !m.Tied:
		return ErrStranger
	case p.Standing == quorum.Spare && !m.Named().Has(master):
		return ErrSpare
	default:
		return ErrOutsider
	}
}

// update follows news of master, which may also change how the others stand. The caller holds mu.
func (v *view) update(master int, restarted bool) {
	v.findTwins()
	first := !v.seen.Has(master)
	v.seen |= quorum.Only(master)
	for i := range v.seen.Each() {
		before := v.told[i]
		now := Health{Cause: v.failures[i], Blind: before.Blind}
		if now.Cause == nil {
			now = Health{Cause: v.standing(i), Blind: v.memory.Last[i].Run == ""}
		}
		now.Seats, now.New = v.memory.Membership.Config.Seats, v.isNew()
		v.told[i] = now
		if (first && i == master) || now.Blind != before.Blind || now.Seats != before.Seats || kindOf(now.Cause) != kindOf(before.Cause) {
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
func (v *view) isNew() bool {
	m := &v.memory
	// The client knows the group's size from the first admission on, while the other founders are still marked.
	founding := quorum.Where(m.Last, func(p quorum.Presence) bool { return p.Standing == quorum.Marked && p.Seats == 0 })
	return !m.Existing && (m.Seats == 0 || founding != 0)
}

// kindOf tells voting, catching up, being a spare and failing apart.
func kindOf(cause error) int {
	return slices.IndexFunc([]error{nil, ErrOutsider, ErrSpare}, func(kind error) bool { return errors.Is(cause, kind) })
}

// twinBefore returns an earlier master in the list that is the same server as master, or -1.
// It leaves out those that have failed, whose addresses may lead elsewhere by now.
func (v *view) twinBefore(master int) int {
	for i, other := range v.memory.Last[:master] {
		if v.memory.Last[master].SameServer(other) && v.failures[master] == nil && v.failures[i] == nil {
			return i
		}
	}
	return -1
}

func (v *view) findTwins() {
	repeats := quorum.Repeats(v.memory.Last)
	v.anyRepeats.Store(repeats != 0)
	for i := range repeats.Each() {
		if first := v.twinBefore(i); first >= 0 {
			v.twins.Store(new(fmt.Errorf("masters %s and %s are the same server: list each master once", v.names[first], v.names[i])))
			return
		}
	}
	v.twins.Store(nil)
}

// stands reports whether votes, cast since e, may be counted together. It keeps G1: a vote is
// revoked once any reply has shown that its master was replaced, or its epoch ended. Nor may two
// of them be of one server, as they can be in the round in which a name first leads to a neighbour.
func (v *view) stands(e Electorate, votes quorum.Set) bool {
	now := v.electorate.Load()
	if now.serial == e.serial && !v.anyRepeats.Load() {
		return true
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	var voters []quorum.Presence
	for i := range votes.Each() {
		voters = append(voters, v.memory.Last[i])
	}
	revoked := quorum.Where(v.revokedAt, func(serial uint64) bool { return serial > e.serial })
	return now.Config == e.Config && votes&revoked == 0 && quorum.Repeats(voters) == 0
}
