package launch

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFailureLeavesOutTheRejectedSetting(t *testing.T) {
	for version, log := range map[string]string{
		"Redis 7": ">>> 'requirepas hunter2'\nBad directive",
		"Redis 8": "7:M 10:51:52.804 # >>> 'requirepas hunter2'\n7:M 10:51:52.804 # Bad directive",
	} {
		assert.ErrorContains(t, Failure(log), "Bad directive", version)
		assert.NotContains(t, Failure(log).Error(), "hunter2", version)
	}
}
