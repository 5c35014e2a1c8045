package view

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

func TestANewMemberThatDoesNotKnowOfItsSeatIsCatchingUp(t *testing.T) {
	before := quorum.Roster{Group: "g", Epoch: 1, Seats: []quorum.Occupant{{Nonce: "a"}}}
	after := quorum.Roster{Group: "g", Epoch: 2, Seats: []quorum.Occupant{{Nonce: "a"}, {Nonce: "b"}}}
	newcomer := quorum.Presence{Standing: quorum.Spare, Nonce: "b", Seats: 1, Seating: quorum.Seating{Spare: true, Nonce: "b", Seat: quorum.NoSeat, Roster: before}}
	memory := quorum.NewMemory([]string{"a", "b"}, false)
	memory.Observe(1, newcomer)
	assert.ErrorIs(t, StandingError(memory.Membership, 1, newcomer), master.ErrSpare)

	memory.Observe(0, quorum.Presence{Standing: quorum.Member, Nonce: "a", Seats: 2, Seating: quorum.Seating{Nonce: "a", Roster: after}})
	assert.ErrorIs(t, StandingError(memory.Membership, 1, newcomer), master.ErrOutsider)
}

// member is the answer of the master whose stay is nonce, in a group of an epoch whose seats have the stays of nonces.
func member(t *testing.T, nonce string, epoch int64, nonces ...string) master.Answer {
	seating := quorum.Seating{Nonce: nonce, Seat: slices.Index(nonces, nonce), Roster: quorum.Roster{Group: "g", Epoch: epoch}}
	for _, n := range nonces {
		seating.Roster.Seats = append(seating.Roster.Seats, quorum.Occupant{Nonce: n})
	}
	text, err := json.Marshal(seating)
	require.NoError(t, err)
	return master.Answer{Reply: script.Reply{Presence: fmt.Sprintf("run-%s member %d 0 %s  0 %s ", nonce, len(nonces), nonce, text)}}
}

// viewOfThree has heard from the three members a, b and c.
func viewOfThree(t *testing.T) *View {
	v := New(Config{Membership: true, OnHealth: func(string, Health) {}, OnChange: func(Change) {}}, []string{"A", "B", "C"})
	for i, nonce := range []string{"a", "b", "c"} {
		_, _, barred := v.Observe(i, member(t, nonce, 1, "a", "b", "c"))
		require.NoError(t, barred)
	}
	return v
}

func TestAServerVotesOnceUnderTwoNames(t *testing.T) {
	v := viewOfThree(t)
	_, _, barred := v.Observe(0, member(t, "b", 1, "a", "b", "c"))
	require.NoError(t, barred)
	e := *v.electorate.Load()
	require.False(t, v.Stands(e, quorum.Only(0)|quorum.Only(1)), "B may have answered under its own name before")
	require.True(t, v.Stands(e, quorum.Only(0)|quorum.Only(2)))
	_, _, barred = v.Observe(1, member(t, "b", 1, "a", "b", "c"))
	require.ErrorContains(t, barred, "same server")
}

func TestOnlyTheStayThatGrantedALeaseConfirmsIt(t *testing.T) {
	v, now := viewOfThree(t), time.Now()
	e := *v.electorate.Load()
	v.Confirm(0, now.Add(time.Second))
	v.Confirm(1, now)
	require.Equal(t, now, v.Confirmed(e), "a majority has confirmed only the earlier time")
	for i, nonce := range []string{"d", "e", "f"} {
		_, _, _ = v.Observe(i, member(t, nonce, 2, "d", "e", "f"))
		v.Confirm(i, now.Add(time.Minute))
	}
	require.Zero(t, v.Confirmed(e), "a Recover has ended meanwhile")
	require.Equal(t, now.Add(time.Minute), v.Confirmed(*v.electorate.Load()))
}
