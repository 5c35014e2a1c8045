package quorum

import (
	"slices"
	"time"
)

// Memory is what a client has seen of its group. It outlasts the masters' data.
type Memory struct {
	Membership Membership
	// Seats is the size of the group, or 0 if no master has ever shown a past.
	Seats int
	// MaxTTL is the longest lease, and Peak the highest token.
	MaxTTL time.Duration
	Peak   int64
	// Lead is the longest that any master has shown.
	Lead int64
	// Existing says that the user knows that the group is not new.
	Existing bool
	// FoundingWait is how long blank masters wait for a holder to show that they are not new.
	FoundingWait time.Duration
	// RecoveryWait caps the wait of a Recover that this client finishes.
	RecoveryWait time.Duration

	// Outdated are the masters that have not answered since another went over to a different group. They may have too.
	Outdated Set

	// The rest has one item for each listed master.

	// Last is its latest reply, and LastSeating the latest that had a seating.
	Last        []Presence
	LastSeating []Seating
	Addresses   []uint32
	// Names is what people call it.
	Names []string
}

// NewMemory is the memory of a client that has heard nothing. A master whose address is not known has the empty one.
func NewMemory(addresses []string, existing bool) Memory {
	n := len(addresses)
	m := Memory{
		Membership: Membership{Config: Of(n)}, Existing: existing, FoundingWait: FoundingWait, RecoveryWait: DefaultRecoveryWait,
		Last: make([]Presence, n), LastSeating: make([]Seating, n), Names: addresses,
	}
	for _, address := range addresses {
		m.Addresses = append(m.Addresses, AddressHint(address))
	}
	return m
}

// Clone returns a copy that later observations do not change.
func (m *Memory) Clone() Memory {
	clone := *m
	clone.Last, clone.LastSeating = slices.Clone(m.Last), slices.Clone(m.LastSeating)
	return clone
}

// Observe takes in a reply. It returns the masters whose earlier votes must no
// longer be counted together with later ones.
func (m *Memory) Observe(master int, p Presence) (revoked Set) {
	before, previous := m.Membership, m.Last[master]
	m.Last[master], m.Outdated = p, m.Outdated&^Only(master)
	if shown := p.evidence(); previous.Standing != Unheard && shown.Roster.exists() && !previous.shows(shown) {
		m.Outdated = All(len(m.Last)) &^ Only(master)
	}
	m.Membership = Assess(m.Last, m)
	now := &m.Membership
	if now.Voters.Len() == now.Config.Seats {
		// Whoever accepted a resize has rejoined since, so it can no longer be chosen.
		now.Next = nil
	}
	if len(now.Contenders) == 1 {
		now.Contenders[0] = now.Past
	}
	if p.Seats > 0 && !now.Strangers.Has(master) {
		m.Seats, m.MaxTTL, m.Lead = now.Config.Seats, max(m.MaxTTL, p.MaxTTL), max(m.Lead, p.Lead)
	}
	if shown, last := p.Seating.Roster, m.LastSeating[master].Roster; shown.exists() && (shown.Epoch >= last.Epoch || !shown.sameGroup(last)) {
		m.LastSeating[master] = p.Seating
	}
	// The master that has answered may be a voter both before and now, but in
	// another stay or epoch. Any other that an epoch leaves behind is no voter now.
	revoked = before.Voters &^ now.Voters
	if previous.Nonce != p.Nonce || !previous.Seating.Roster.sameEpoch(p.Seating.Roster) {
		revoked |= before.Voters & Only(master)
	}
	return revoked
}
