package round

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

func outageOf(errs ...error) Outage {
	o := Outage{Needed: 2, Total: 3}
	for _, err := range errs {
		o.Failures = append(o.Failures, Failure{Master: "m", Err: err})
	}
	return o
}

func TestAWaitGoesOnUnlessTooManyMastersAreUnusableForGood(t *testing.T) {
	assert.True(t, MayPass(outageOf(master.ErrSilent, master.ErrSilent)))
	assert.True(t, MayPass(outageOf(master.ErrFormat, master.ErrSilent)))
	assert.False(t, MayPass(outageOf(master.ErrFormat, master.ErrSize)))
	assert.False(t, MayPass(outageOf(master.ErrLayout, master.ErrSilent)))
}

func TestAMastersTimeoutIsNotTheCallers(t *testing.T) {
	assert.NotErrorIs(t, outageOf(fmt.Errorf("dial: %w", context.DeadlineExceeded)), context.DeadlineExceeded)
}

func TestEveryCauseOfALossIsALossInItsOwnWords(t *testing.T) {
	texts := map[string]bool{}
	for cause := range script.Forced + 1 {
		assert.ErrorIs(t, Gone(cause), ErrLost)
		assert.ErrorIs(t, Gone(cause), ErrGone)
		texts[Gone(cause).Error()] = true
	}
	assert.Len(t, texts, 4)
	assert.NotErrorIs(t, Gone(script.Taken), Gone(script.Forced))
}

func TestARefusalIsCertainOnlyIfAMajorityNamesOneHolder(t *testing.T) {
	split := &Refusal{Config: quorum.Of(3), Obstacles: []script.AcquireReply{{Holder: "a", Left: -1}, {Holder: "b", Left: 40 * time.Millisecond}, {}}}
	assert.False(t, split.Certain())
	split.Obstacles[2] = script.AcquireReply{Holder: "a", Left: -1}
	assert.True(t, split.Certain())
	assert.Equal(t, 41*time.Millisecond, split.Soonest(time.Second))
}
