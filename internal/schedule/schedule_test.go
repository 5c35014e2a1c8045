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
		{"Australia/Lord_Howe", "15 2 * * *", "2026-10-03T15:00:00Z", "04T02:30+11:00 05T02:15+11:00"},
		{"Pacific/Apia", "0 12 * * *", "2011-12-29T23:00:00Z", "31T00:00+14:00 31T12:00+14:00"},
		// A time that comes twice is due once.
		{"America/Chicago", "30 1 * * *", "2026-10-31T12:00:00Z", "01T01:30-05:00 02T01:30-06:00"},
		{"America/Chicago", "30 1 * * *", "2026-11-01T07:10:00Z", "02T01:30-06:00"},
		{"Europe/Berlin", "0 0-23 * * *", "2026-10-24T23:00:00Z", "25T02:00+02:00 25T03:00+01:00"},
		{"America/Havana", "@daily", "2026-10-31T12:00:00Z", "01T00:00-04:00 02T00:00-05:00"},
		{"Australia/Lord_Howe", "45 1 * * *", "2026-04-04T00:00:00Z", "05T01:45+11:00 06T01:45+10:30"},
		// Other times of those days are not disturbed.
		{"Europe/London", "0 */6 * * *", "2026-03-28T20:00:00Z", "29T00:00Z 29T06:00+01:00 29T12:00+01:00"},
		{"America/Chicago", "0 18 * * *", "2026-03-07T12:00:00Z", "07T18:00-06:00 08T18:00-05:00 09T18:00-05:00"},
		// A schedule whose minute or hour starts with * follows the wall clock.
		{"Europe/Berlin", "0 */2 * * *", "2026-10-24T23:00:00Z", "25T02:00+02:00 25T02:00+01:00 25T04:00+01:00"},
		{"Europe/Berlin", "0 */2 * * *", "2026-03-28T22:00:00Z", "29T00:00+01:00 29T04:00+02:00"},
		{"Europe/Berlin", "*/30 2 * * *", "2026-03-28T12:00:00Z", "30T02:00+02:00"},
		{"Europe/Berlin", "0 0 0/1 * * ?", "2026-10-24T23:00:00Z", "25T02:00+02:00 25T02:00+01:00"},
		{"Australia/Lord_Howe", "15 * * * *", "2026-10-03T15:00:00Z", "04T03:15+11:00"},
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
	assert.Equal(t, int64(0), s.Next(time.Unix(-3, 0)).Unix())
	assert.Equal(t, int64(707), s.Next(time.Unix(700, 0)).Unix())
	assert.Equal(t, []time.Time{time.Unix(707, 0), time.Unix(714, 0)}, s.Recent(time.Unix(700, 0), time.Unix(714, 0), 64))
}

func TestDays(t *testing.T) {
	for text, want := range map[string]string{
		"0 0 L * *":       "2028-01-31 2028-02-29 2028-03-31 2028-04-30",
		"0 0 15,L 2 *":    "2028-02-15 2028-02-29 2029-02-15 2029-02-28",
		"0 0 * * 2L":      "2028-01-25 2028-02-29 2028-03-28",
		"0 0 * * 3#1,3#3": "2028-01-05 2028-01-19 2028-02-02",
		"0 0 * * 1#5":     "2028-01-31 2028-05-29",
		"0 0 30-2 * *":    "2028-01-02 2028-01-30 2028-01-31 2028-02-01 2028-02-02 2028-03-01",
		// Either day field is enough, unless one starts with a star.
		"0 0 5 * mon":      "2028-01-03 2028-01-05 2028-01-10",
		"0 0 1-31/2 * mon": "2028-01-03 2028-01-05 2028-01-07",
		"0 0 */2 * mon":    "2028-01-03 2028-01-17 2028-01-31 2028-02-07",
		"0 0 1,* * mon":    "2028-01-02 2028-01-03",
		// The year 2100 has no leap day.
		"0 0 29 2 */7": "2032-02-29 2060-02-29 2088-02-29 2128-02-29",
	} {
		s, due := parsed(t, text), at(t, "2028-01-01T00:00:00Z")
		for _, date := range strings.Fields(want) {
			due = s.Next(due)
			assert.Equal(t, date, due.Format(time.DateOnly), text)
		}
		assert.Equal(t, due, s.Latest(s.Next(due).Add(-1)), text)
	}
}

func TestRecentFindsTheEndOfALongBurst(t *testing.T) {
	got := parsed(t, "* * * * JAN ?").Recent(time.Time{}, at(t, "2026-11-01T00:00:00Z"), 2)
	assert.Equal(t, []time.Time{at(t, "2026-01-31T23:59:58Z"), at(t, "2026-01-31T23:59:59Z")}, got)
}

// These are on Redis, in the records that earlier releases wrote.
func TestIDsAreThoseOfEarlierReleases(t *testing.T) {
	for text, id := range map[string]string{
		"@daily":                              "ae0950286e38e8fc",
		"@hourly":                             "09f1bb929d955836",
		"@weekly":                             "f37b984ab8570881",
		"@yearly":                             "87a3b68cbd789628",
		"@every 90s":                          "75bf65c842dacce1",
		"*/15 9-17 * * mon-fri":               "7add1ce4d64c219f",
		"0 0 */2 * 1":                         "56b6d173f1082578",
		"0 0 1,* * 1":                         "8fb6aa2a9a27c68c",
		"*/1 0-23 ? jan-jun 1/2":              "2f028c26cc606a8f",
		"*/60 */24 * * *":                     "ae0950286e38e8fc",
		"5,35, 4 1 * *":                       "30e6153874b9b9a1",
		"CRON_TZ=Europe/London 0 */3 * * *":   "ee0150c03a994fd7",
		"CRON_TZ=Australia/Sydney 30 2 * * 0": "3fe45c66485ef99d",
	} {
		assert.Equal(t, id, parsed(t, text).ID(), text)
	}
}

func TestDifferentSchedulesHaveDifferentIDs(t *testing.T) {
	seen := map[string]string{}
	for _, text := range []string{
		"@daily", "0 1 * * *", "CRON_TZ=Europe/London @daily", "@every 24h", "30 0 0 * * ?", "0 0 1 * *", "0 0 1,L * *",
		"0 0 L * *", "0 0 * * 5", "0 0 * * 5L", "0 0 * * 4L", "0 0 * * 5#1", "0 0 * * 5#2",
	} {
		id := parsed(t, text).ID()
		assert.Empty(t, seen[id], text)
		seen[id] = text
	}
}
