package repair

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
)

func marked(plan quorum.Plan) Progress {
	status := quorum.Status{Presence: quorum.Presence{Standing: quorum.Marked, Seats: 1}}
	return Progress{Survey: quorum.NewSurvey([]quorum.Status{status}, quorum.NewMemory([]string{"a"}, false)), Plan: plan}
}

func TestEveryStopNamesTheCommandThatEndsIt(t *testing.T) {
	for stop := range quorum.OtherLayout {
		err := Explain(marked(quorum.Plan{Case: quorum.Stuck, Stop: stop}), 0, 0)
		require.ErrorIs(t, err, master.ErrOutsider)
		require.ErrorContains(t, err, "`redfence ", "stop %d", stop)
	}
}

func TestAWaitIsRoundedUpAndSaysWhatFollowsIt(t *testing.T) {
	require.ErrorContains(t, Explain(marked(quorum.Plan{Case: quorum.Recover}), 0, 26901*time.Millisecond), "grants resume in 27s")
	require.ErrorContains(t, Explain(marked(quorum.Plan{Case: quorum.Rejoin}), 0, time.Millisecond), "votes again in 100ms")
}

func TestClientsReserveMastersInOneOrderWhateverTheirLists(t *testing.T) {
	with := func(nonces ...string) (survey quorum.Survey) {
		for _, nonce := range nonces {
			survey.Statuses = append(survey.Statuses, quorum.Status{Presence: quorum.Presence{Nonce: nonce}})
		}
		return survey
	}
	plan := quorum.Plan{Targets: quorum.All(3)}
	require.Equal(t, []int{0, 1, 2}, reserved(plan, with("a", "b", "c")))
	require.Equal(t, []int{2, 0, 1}, reserved(plan, with("b", "c", "a")))
}
