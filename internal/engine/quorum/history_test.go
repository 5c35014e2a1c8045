package quorum

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBook(t *testing.T) {
	for name, c := range map[string]struct {
		run   Run
		want  string
		owned bool
	}{
		"a later slot":      {Run{30, "c"}, "10=a 20=b 30=c", true},
		"a skipped slot":    {Run{15, "c"}, "10=a 15=c 20=b", true},
		"a slot before all": {Run{-5, "c"}, "-5=c 10=a 20=b", true},
		"another's slot":    {Run{20, "c"}, "10=a 20=b", false},
		"its own slot":      {Run{20, "b"}, "10=a 20=b", true},
	} {
		t.Run(name, func(t *testing.T) {
			history := append(make(History, 0, 8), Run{10, "a"}, Run{20, "b"})
			next, owned := history.Book(c.run)
			assert.Equal(t, c.want, next.String())
			assert.Equal(t, c.owned, owned)
			assert.Equal(t, "10=a 20=b", history.String(), "the receiver must not change")
		})
	}
}

func TestNoSlotGetsTwoOwnersThoughOldOnesAreForgotten(t *testing.T) {
	tooOld := 0
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		var history History
		taken := map[int64]bool{}
		for call := range int64(500) {
			run := Run{Slot: call/2 - random.Int64N(2*HistoryLength), Owner: strconv.FormatInt(call, 10)}
			later := 0
			for slot := range taken {
				if slot > run.Slot {
					later++
				}
			}
			next, owned := history.Book(run)
			require.Equal(t, !taken[run.Slot] && later < HistoryLength, owned, "seed %d, call %d", seed, call)
			require.LessOrEqual(t, len(next), HistoryLength)
			if owned {
				taken[run.Slot] = true
			} else if later >= HistoryLength {
				tooOld++
			}
			var err error
			history, err = ParseHistory(next.String())
			require.NoError(t, err)
			require.Equal(t, next, history)
		}
	}
	assert.Positive(t, tooOld)
}

func TestTheLineHoldsBehindARunThatAnEarlierReleasePutBeforeIt(t *testing.T) {
	history, err := ParseHistory("3=a 9=line 12=b")
	require.NoError(t, err)
	for slot, free := range map[int64]bool{2: false, 5: false, 9: false, 10: true, 12: false, 13: true} {
		_, owned := history.Book(Run{Slot: slot, Owner: "c"})
		require.Equal(t, free, owned, slot)
	}
}

func TestForgettingFreesNoSlotThatWasDropped(t *testing.T) {
	var history History
	for slot := range int64(HistoryLength + 2) {
		history, _ = history.Book(Run{Slot: 10 * slot, Owner: "a"})
	}
	free := func(h History, slot int64) bool {
		h, _ = h.Forget(500)
		_, owned := h.Book(Run{Slot: slot, Owner: "b"})
		return owned
	}
	require.False(t, free(history, 10))
	require.True(t, free(history, 11), "it never ran")
	byEarlierRelease := append(history[1:], Run{Slot: 1000, Owner: "c"})
	require.False(t, free(byEarlierRelease, 20))
}

func TestParseHistoryRefusesDamage(t *testing.T) {
	for _, text := range []string{"7", "7=", "=a", "x=a", "1=a 2", "99999999999999999999=a"} {
		_, err := ParseHistory(text)
		assert.ErrorContains(t, err, "damaged", text)
	}
	history, err := ParseHistory("")
	require.NoError(t, err)
	assert.Empty(t, history)
}

func TestLatest(t *testing.T) {
	old, fresh := Record{Ballot: 3, Value: "old"}, Record{Ballot: 8, Value: "fresh"}
	for name, c := range map[string]struct {
		records []Record
		want    Record
		chosen  bool
	}{
		"never written":           {[]Record{{}, {}, {}}, Record{}, true},
		"on a majority":           {[]Record{fresh, old, fresh, fresh}, fresh, true},
		"half-written":            {[]Record{fresh, {}, fresh}, fresh, false},
		"an older one outnumbers": {[]Record{old, old, old, fresh}, fresh, false},
		"all of too few masters":  {[]Record{fresh, fresh}, fresh, false},
	} {
		latest, chosen := Latest(c.records, Of(5))
		assert.Equal(t, c.want, latest, name)
		assert.Equal(t, c.chosen, chosen, name)
	}
}
