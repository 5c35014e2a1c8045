package promise

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyACircumstanceThatWasTheCaseExcuses(t *testing.T) {
	_, excused := Circumstances{RecoveryForced: false}.Excuse(OneHolder)
	assert.False(t, excused)
	excuse, excused := Circumstances{RecoveryForced: false, PauseShortened: true}.Excuse(OneHolder)
	assert.True(t, excused)
	assert.Equal(t, PauseShortened, excuse)
}

func TestALostLeaseExcusesNoToken(t *testing.T) {
	lost := Circumstances{GroupUntraced: true, ForceUntraced: true, LeaseUntraced: true, PauseShortened: true, AttemptOutlived: true}
	for _, p := range []Promise{TokensRise, JobsRunOnce} {
		_, excused := lost.Excuse(p)
		assert.False(t, excused, p)
	}
}
