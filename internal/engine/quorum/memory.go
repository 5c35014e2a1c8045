package quorum

import (
	"slices"
	"time"
)

// Memory is what a client has seen of its group. It outlasts the masters' data.
type Memory struct {
	Membership  Membership
	Established bool          // a majority has been seen voting
	Seats       int           // 0 if no master has ever shown a group
	MaxTTL      time.Duration // the longest lease
	Peak        int64         // the highest token
	Existing    bool          // the user says that the group is not new

	Last      []Presence // of each master
	AsMember  []Presence // of each master when it last voted, or else when it first answered
	Addresses []uint32
}

// NewMemory is the memory of a client that has heard nothing.
func NewMemory(addresses []string, existing bool) Memory {
	n := len(addresses)
	m := Memory{Membership: Membership{Config: Of(n)}, Existing: existing, Last: make([]Presence, n), AsMember: make([]Presence, n)}
	for _, address := range addresses {
		m.Addresses = append(m.Addresses, AddressHint(address))
	}
	return m
}

// Clone returns a copy that later observations do not change.
func (m *Memory) Clone() Memory {
	clone := *m
	clone.Last, clone.AsMember = slices.Clone(m.Last), slices.Clone(m.AsMember)
	return clone
}

// Observe takes in a reply. It returns the masters whose earlier votes must no
// longer be counted together with later ones.
func (m *Memory) Observe(master int, p Presence) (void Set) {
	before, previous := m.Membership, m.Last[master]
	m.Last[master] = p
	m.Membership = Assess(m.Last, before.Roster, m.Established)
	now := m.Membership
	m.Established = m.Established || len(now.Roster.Seats) > 0 && now.Config.IsMajority(now.Voters&^now.Unseated)
	if now.Voters.Has(master) {
		m.Seats, m.MaxTTL = now.Config.Seats, max(m.MaxTTL, p.MaxTTL)
	}
	if now.Voters.Has(master) || m.AsMember[master].Standing == Unheard {
		m.AsMember[master] = p
	}
	void = before.Voters &^ now.Voters
	if previous.Nonce != p.Nonce {
		void |= before.Voters & Only(master)
	}
	if len(before.Roster.Seats) > 0 && !before.Roster.sameEpoch(now.Roster) {
		void |= before.Voters
	}
	return void
}

// flushed reports whether a master was emptied without a restart, as tests do between cases.
func (m *Memory) flushed(master int, s Status) bool {
	known := m.AsMember[master]
	return !m.Existing && s.Outsider() && s.Seats == 0 && known.Run != "" && known.Run == s.Run
}
