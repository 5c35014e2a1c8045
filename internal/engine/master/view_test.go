package master

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/redfence/redfence/internal/engine/quorum"
)

func TestANewMemberThatDoesNotKnowOfItsSeatIsCatchingUp(t *testing.T) {
	before := quorum.Roster{Group: "g", Epoch: 1, Seats: []quorum.Occupant{{Nonce: "a"}}}
	after := quorum.Roster{Group: "g", Epoch: 2, Seats: []quorum.Occupant{{Nonce: "a"}, {Nonce: "b"}}}
	newcomer := quorum.Presence{Standing: quorum.Spare, Nonce: "b", Seats: 1, Seating: quorum.Seating{Spare: true, Nonce: "b", Seat: quorum.NoSeat, Roster: before}}
	memory := quorum.NewMemory([]string{"a", "b"}, false)
	memory.Observe(1, newcomer)
	assert.ErrorIs(t, StandingError(memory.Membership, 1, newcomer), ErrSpare)

	memory.Observe(0, quorum.Presence{Standing: quorum.Member, Nonce: "a", Seats: 2, Seating: quorum.Seating{Nonce: "a", Roster: after}})
	assert.ErrorIs(t, StandingError(memory.Membership, 1, newcomer), ErrOutsider)
}
