package waiting

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

func TestTheNextSlotIsOneThatAMajorityMayGrant(t *testing.T) {
	for _, c := range []struct {
		marks []string
		want  int
	}{
		{[]string{"1010", "1110", "1100"}, 3},
		{[]string{"1-0-", "1-1-", "110-"}, 3}, // offered to another, which is better than taken
		{[]string{"1101", "1111", "1111"}, noSlot},
		{[]string{"1000", "", ""}, noSlot}, // others are ahead on a majority
	} {
		refusal, w := &round.Refusal{Config: quorum.Of(3)}, &want{Options: lockopt.Options{Limit: 4}}
		for _, marks := range c.marks {
			refusal.Obstacles = append(refusal.Obstacles, script.AcquireReply{Slots: marks})
		}
		if !new(slotSearch).next(w, refusal) {
			w.slot = noSlot
		}
		assert.Equal(t, c.want, w.slot, c.marks)
	}
}

func TestAWaiterTriesTheSlotThatMostMastersOffered(t *testing.T) {
	var o offers
	o.add(quorum.Only(0), 5)
	o.add(quorum.Only(1), 5)
	o.add(quorum.Only(2), 7)
	assert.Equal(t, 5, o.best)
	assert.Equal(t, quorum.All(2), o.agreed(quorum.All(3)))
}

func TestTicketsFollowTheMastersClockAndOnlyRise(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock tickets
		clock.advance(1000)
		time.Sleep(time.Millisecond)
		clock.advance(5)
		assert.Equal(t, []int64{2000, 2001}, []int64{clock.issue(), clock.issue()})
	})
}
