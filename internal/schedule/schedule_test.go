package schedule

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parsed(t *testing.T, text string) Schedule {
	t.Helper()
	s, err := Parse(text, time.UTC)
	require.NoError(t, err)
	return s
}

func at(t *testing.T, text string) time.Time {
	t.Helper()
	moment, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return moment
}

func TestDaylightSaving(t *testing.T) {
	for _, c := range []struct{ zone, fields, from, want string }{
		// A skipped time is due when the gap ends, and once, even if the end is due too.
		{"America/Chicago", "30 2 * * *", "2026-03-07T12:00:00Z", "08T03:00-05:00 09T02:30-05:00"},
		{"Europe/London", "15,45 1,2 * * *", "2026-03-28T12:00:00Z", "29T02:00+01:00 29T02:15+01:00 29T02:45+01:00 30T01:15+01:00"},
		{"Europe/Berlin", "0 2,3 * * *", "2026-03-28T12:00:00Z", "29T03:00+02:00 30T02:00+02:00"},
		{"America/Santiago", "@daily", "2026-09-05T12:00:00Z", "06T01:00-03:00 07T00:00-03:00"},
		{"Australia/Lord_Howe", "15 * * * *", "2026-10-03T15:00:00Z", "04T02:30+11:00 04T03:15+11:00"},
		{"Pacific/Apia", "0 12 * * *", "2011-12-29T23:00:00Z", "31T00:00+14:00 31T12:00+14:00"},
		// A time that comes twice is due once.
		{"America/Chicago", "30 1 * * *", "2026-10-31T12:00:00Z", "01T01:30-05:00 02T01:30-06:00"},
		{"America/Chicago", "30 1 * * *", "2026-11-01T07:10:00Z", "02T01:30-06:00"},
		{"Europe/Berlin", "0 */2 * * *", "2026-10-24T23:00:00Z", "25T02:00+02:00 25T04:00+01:00"},
		{"America/Havana", "@daily", "2026-10-31T12:00:00Z", "01T00:00-04:00 02T00:00-05:00"},
		{"Australia/Lord_Howe", "45 1 * * *", "2026-04-04T00:00:00Z", "05T01:45+11:00 06T01:45+10:30"},
		// Other times of those days are not disturbed.
		{"Europe/London", "0 */6 * * *", "2026-03-28T20:00:00Z", "29T00:00Z 29T06:00+01:00 29T12:00+01:00"},
		{"America/Chicago", "0 18 * * *", "2026-03-07T12:00:00Z", "07T18:00-06:00 08T18:00-05:00 09T18:00-05:00"},
		// A schedule for every hour keeps its pace.
		{"Europe/London", "30 * * * *", "2026-03-29T00:00:00Z", "29T00:30Z 29T02:30+01:00"},
		{"Europe/London", "30 * * * *", "2026-10-25T00:00:00Z", "25T01:30+01:00 25T01:30Z 25T02:30Z"},
		{"Europe/London", "0 12 * * *", "2040-12-30T13:00:00Z", "31T12:00Z 01T12:00Z"},
	} {
		s, due := parsed(t, "CRON_TZ="+c.zone+" "+c.fields), at(t, c.from)
		var got []string
		for range strings.Fields(c.want) {
			due = s.Next(due)
			got = append(got, due.Format("02T15:04Z07:00"))
			assert.Equal(t, due, s.Latest(due.Add(time.Minute)))
		}
		assert.Equal(t, c.want, strings.Join(got, " "), "%s in %s", c.fields, c.zone)
	}
}

func TestADailyJobRunsOnceOnEveryDateOfAYear(t *testing.T) {
	for _, zone := range []string{"Europe/London", "America/Chicago", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kolkata"} {
		for _, clock := range []string{"0 0", "30 1", "15 2", "0 3", "30 23"} {
			s, dates := parsed(t, "CRON_TZ="+zone+" "+clock+" * * *"), map[string]bool{}
			times := s.Recent(time.Time{}, at(t, "2027-01-01T00:00:00Z"), 365)
			for _, due := range times {
				dates[due.Format(time.DateOnly)] = true
			}
			assert.Len(t, dates, 365, "%s in %s", clock, zone)
			assert.InDelta(t, 364*day, times[364].Sub(times[0]), float64(time.Hour), "%s in %s", clock, zone)
		}
	}
}

func TestEveryCountsFromTheEpoch(t *testing.T) {
	s := parsed(t, "@every 7s")
	assert.Equal(t, int64(700), s.Next(time.Unix(699, 1)).Unix())
	assert.Equal(t, int64(707), s.Next(time.Unix(700, 0)).Unix())
	assert.Equal(t, []time.Time{time.Unix(707, 0), time.Unix(714, 0)}, s.Recent(time.Unix(700, 0), time.Unix(714, 0), 64))
}

func TestSpellingsOfOneScheduleShareAnID(t *testing.T) {
	daily := parsed(t, "@daily").ID()
	for _, same := range []string{"0 0 * * *", " 0\t0  * * *\r\n", "@DAILY", "TZ=UTC\u00a0@midnight"} {
		assert.Equal(t, daily, parsed(t, same).ID(), same)
	}
	for _, other := range []string{"0 1 * * *", "CRON_TZ=Europe/London @daily", "@every 24h"} {
		assert.NotEqual(t, daily, parsed(t, other).ID(), other)
	}
}

func TestABadScheduleIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                         "empty",
		"CRON_TZ=UTC":              "empty",
		"CRON_TZ=UTC TZ=UTC":       "only one",
		"CRON_TZ=Mars/Base @daily": "time zone",
		"0 0 * * * *":              "exactly 5 fields",
		"0 0 * * 7":                "(0 to 6)",
		"0 0 30 2 *":               "never due",
		"@every -1s":               "from a second",
		"@reboot":                  "unrecognized",
		strings.Repeat("1,", 600):  "the limit is",
	} {
		_, err := Parse(text, time.UTC)
		assert.ErrorContains(t, err, cause, text)
	}
}
