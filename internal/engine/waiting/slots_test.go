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
		free [][]int
		want int
	}{
		{[][]int{{1, 3}, {3}, {2, 3}}, 3},
		{[][]int{{2}, nil, nil}, noSlot}, // it is taken on a majority, or others are ahead there
		{[][]int{{1}, {2}, {3}}, noSlot},
	} {
		w := &want{Options: lockopt.Options{Limit: 4}}
		if !new(slotSearch).next(w, refusalNaming(c.free...)) {
			w.slot = noSlot
		}
		assert.Equal(t, c.want, w.slot, c.free)
	}
}

// refusalNaming is a refusal by three masters, each of which names some slots as free.
func refusalNaming(free ...[]int) *round.Refusal {
	refusal := &round.Refusal{Config: quorum.Of(3)}
	for _, slots := range free {
		refusal.Obstacles = append(refusal.Obstacles, script.AcquireReply{Free: slots})
	}
	return refusal
}

func TestASearchPrefersTheSlotThatStaysFree(t *testing.T) {
	for range 20 { // a tie is broken at random
		search, w := new(slotSearch), &want{Options: lockopt.Options{Limit: 8}}
		assert.True(t, search.next(w, refusalNaming([]int{1, 5}, []int{1, 5})))
		w.slot = 1
		assert.True(t, search.next(w, refusalNaming([]int{2, 5, 7}, []int{2, 5, 7})))
		assert.Equal(t, 5, w.slot)
	}
}

func TestAWaiterTriesTheSlotThatMostMastersNamed(t *testing.T) {
	slot, masters := namedSlots{5: quorum.All(2), 7: quorum.Only(2)}.best()
	assert.Equal(t, 5, slot)
	assert.Equal(t, quorum.All(2), masters)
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
