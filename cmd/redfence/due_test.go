package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/schedule"
)

func TestAStartThatIsOnTimeOnlyInCronsZoneFails(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	six := time.Date(2026, time.July, 1, 6, 0, 0, 0, berlin)
	for _, c := range []struct {
		name, fields string
		afterSix     time.Duration
		fails        bool
	}{
		{"cron fires by the host's zone", "0 6 * * *", time.Second, true},
		{"it is early", "0 6 * * *", -10 * time.Second, true},
		{"it is late", "0 6 * * *", 59 * time.Second, true},
		{"cron fires by the schedule's zone", "0 6 * * *", 17 * time.Hour, false},
		{"a start by hand", "0 6 * * *", time.Minute, false},
		{"both zones are due", "0 * * * *", 0, false},
		{"a period has no zone", "@every 7h", 0, false},
	} {
		s, err := schedule.Parse("CRON_TZ=Asia/Tokyo "+c.fields, time.UTC)
		require.NoError(t, err)
		err = checkCronZone(s, six.Add(c.afterSix), []*time.Location{time.UTC, berlin})
		if c.fails {
			assert.ErrorContains(t, err, "Asia/Tokyo (UTC+09:00)", c.name)
			assert.ErrorContains(t, err, "Europe/Berlin (UTC+02:00)", c.name)
		} else {
			assert.NoError(t, err, c.name)
		}
	}
}

func TestTheCrontabsZoneCountsUnlessTheScheduleNamesAnother(t *testing.T) {
	t.Setenv("CRON_TZ", "Asia/Kathmandu")
	sixInKathmandu := time.Date(2026, time.July, 1, 0, 15, 0, 0, time.UTC)
	s, due, err := scheduledDue("0 6 * * *", sixInKathmandu.Add(7*time.Minute))
	require.NoError(t, err)
	assert.Equal(t, "CRON_TZ=Asia/Kathmandu 0 6 * * *", s.String())
	assert.Equal(t, sixInKathmandu, due)

	_, _, err = scheduledDue("CRON_TZ=Asia/Tokyo 0 6 * * *", sixInKathmandu)
	assert.ErrorContains(t, err, "started it by Asia/Kathmandu")
}
