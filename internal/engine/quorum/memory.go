package quorum

import (
	"slices"
	"time"
)

// Memory is what a client has seen of its group. It outlasts the masters' data.
type Memory struct {
	Membership Membership
	// Established is the id of the last group of which a majority was seen voting.
	Established string
	// Seats is the size of the group, or 0 if no master has ever shown a past.
	Seats int
	// MaxTTL is the longest lease, and Peak the highest token.
	MaxTTL time.Duration
	Peak   int64
	// Existing says that the user knows that the group is not new.
	Existing bool
	// RecoveryWait caps the wait of a Recover that this client finishes.
	RecoveryWait time.Duration

	// The rest has one item for each listed master.

	// Last is its latest reply, and LastSeating the latest that had a seating.
	Last        []Presence
	LastSeating []Seating
	// Runs is its run when it last voted, or else when it first answered.
	Runs      []string
	Addresses []uint32
}

// NewMemory is the memory of a client that has heard nothing. A master whose address is not known has the empty one.
func NewMemory(addresses []string, existing bool) Memory {
	n := len(addresses)
	m := Memory{
		Membership: Membership{Config: Of(n)}, Existing: existing, RecoveryWait: DefaultRecoveryWait,
		Last: make([]Presence, n), LastSeating: make([]Seating, n), Runs: make([]string, n),
	}
	for _, address := range addresses {
		m.Addresses = append(m.Addresses, AddressHint(address))
	}
	return m
}

// Clone returns a copy that later observations do not change.
func (m *Memory) Clone() Memory {
	clone := *m
	clone.Last, clone.LastSeating, clone.Runs = slices.Clone(m.Last), slices.Clone(m.LastSeating), slices.Clone(m.Runs)
	return clone
}

// Observe takes in a reply. It returns the masters whose earlier votes must no
// longer be counted together with later ones.
func (m *Memory) Observe(master int, p Presence) (revoked Set) {
	before, previous := m.Membership, m.Last[master]
	m.Last[master] = p
	m.Membership = Assess(m.Last, m)
	now := &m.Membership
	if now.Voters.Len() == now.Config.Seats {
		// Whoever accepted a resize has rejoined since, so it can no longer be chosen.
		now.Next = nil
	}
	if now.Config.IsMajority(now.Voters) {
		m.Established = now.Roster.Group
	}
	if p.Seats > 0 && !now.Strangers.Has(master) {
		m.Seats, m.MaxTTL = now.Config.Seats, max(m.MaxTTL, p.MaxTTL)
	}
	if p.Seating.Roster.exists() && p.Seating.Roster.Epoch >= m.LastSeating[master].Roster.Epoch {
		m.LastSeating[master] = p.Seating
	}
	if now.Voters.Has(master) || previous.Standing == Unheard {
		m.Runs[master] = p.Run
	}
	// The master that has answered may be a voter both before and now, but in
	// another stay or epoch. Any other that an epoch leaves behind is no voter now.
	revoked = before.Voters &^ now.Voters
	if previous.Nonce != p.Nonce || !previous.Seating.Roster.sameEpoch(p.Seating.Roster) {
		revoked |= before.Voters & Only(master)
	}
	return revoked
}

// flushed reports whether a master was emptied without a restart, as tests do between cases.
func (m *Memory) flushed(master int, s Status) bool {
	return !m.Existing && s.Outsider() && s.Seats == 0 && m.Runs[master] != "" && m.Runs[master] == s.Run
}
