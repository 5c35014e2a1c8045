package step

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
)

func TestAPageIsBoundedInItemsAndInBytes(t *testing.T) {
	require.Len(t, keyPage(slices.Repeat([]string{"k"}, 3*PageSize)), PageSize)
	long := strings.Repeat("k", pageBytes/4)
	require.Len(t, keyPage(slices.Repeat([]string{long}, PageSize)), 4)
	require.Len(t, keyPage([]string{strings.Repeat(long, 8)}), 1, "an item that is larger than a page still goes")
}

func TestAStepGetsTimeForItsBytes(t *testing.T) {
	require.Equal(t, quorum.VoteLifetime, step{}.limit())
	require.Greater(t, step{args: []string{strings.Repeat("a", pageBytes)}}.limit(), quorum.VoteLifetime+time.Second)
	require.Greater(t, step{paged: true}.limit(), quorum.VoteLifetime+time.Second)
}

func TestAHolderThatWasReadTwiceKeepsItsLastTime(t *testing.T) {
	read := []quorum.Holder{{Value: "ann", Left: 1}, {Value: "bob", Left: 2}, {Value: "ann", Left: 9}}
	require.Equal(t, []quorum.Holder{{Value: "bob", Left: 2}, {Value: "ann", Left: 9}}, withoutRepeats(read))
}

func TestOnlyARepairUsesTheRepairsShareOfARoute(t *testing.T) {
	ctx := t.Context()
	require.Equal(t, master.ForStatus, step{name: "status"}.purpose(ctx))
	require.Equal(t, master.ForInspection, step{name: "entries"}.purpose(ctx))
	require.Equal(t, master.ForRepair, step{name: "status"}.purpose(ForRepair(ctx)))
	require.Equal(t, master.ForRepair, step{Ref: RefTo(0, quorum.Status{Presence: quorum.Presence{Standing: quorum.Member}}), name: "entries"}.purpose(ctx))
}
