package round

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redfence/redfence/internal/testbed"
)

func TestTimeCountsASuspensionAndNoStepBack(t *testing.T) {
	start := time.Now()
	woken := testbed.WithWallClockMoved(start.Add(time.Second), time.Hour)
	assert.Equal(t, time.Second, woken.Sub(start), "the monotonic clock has stood still")
	assert.Equal(t, time.Hour+time.Second, Elapsed(start, woken))
	assert.Equal(t, -time.Hour, Left(start.Add(time.Second), woken))
	assert.Equal(t, time.Second, Elapsed(start, testbed.WithWallClockMoved(start.Add(time.Second), -time.Hour)))
}
