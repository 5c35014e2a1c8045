package view

import (
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// Name is a master's address, without credentials.
func (v *View) Name(index int) string { return v.names[index] }

// Electorate is the group as it stands now.
func (v *View) Electorate() Electorate { return *v.electorate.Load() }

// Stands reports whether votes, cast since e, may be counted together. It keeps G1: a vote is
// revoked once any reply has shown that its master was replaced, or its epoch ended. Nor may two
// of them be of one server, as they can be in the round in which a name first leads to a neighbour.
func (v *View) Stands(e Electorate, votes quorum.Set) bool {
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

// Confirmed returns the latest time from which a majority has shown that it stands as it
// did at e, counted from the send of each call. It is zero if none has.
//
// It leaves out a master whose votes have been revoked since e. A Recover revokes
// those of a majority, so none can have ended without the caller's knowledge (P1).
func (v *View) Confirmed(e Electorate) time.Time {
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

// IsExposed reports whether master lacks a replica that may have taken its place.
func (v *View) IsExposed(index int) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.memory.Last[index].LacksReplica
}

// LastPresence is the text of the presence that master last showed, to its lane or to a step.
func (v *View) LastPresence(index int) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.texts[index]
}

// MayBeNew reports whether nothing has shown yet that the group has been founded.
func (v *View) MayBeNew() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.isNew()
}

// Paused reports whether a resize kept the group from renewing leases when it was last heard of.
func (v *View) Paused() bool { return v.paused.Load() }

// Cause is why a master did not vote when last heard of, or nil.
func (v *View) Cause(index int) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.told[index].Cause
}

// AllHeard is closed once every master has answered or failed.
func (v *View) AllHeard() <-chan struct{} { return v.allHeard }

// Twins is an error if two masters last answered as the same server.
func (v *View) Twins() error {
	if err := v.twins.Load(); err != nil {
		return *err
	}
	return nil
}

// Memory is what the client has seen of the group.
func (v *View) Memory() quorum.Memory {
	v.mu.Lock()
	memory := v.memory.Clone()
	v.mu.Unlock()
	memory.MaxTTL, memory.Peak = max(memory.MaxTTL, time.Duration(v.longestLease.Load())), v.highestToken.Load()
	return memory
}
