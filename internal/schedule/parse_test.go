package schedule

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSpellingsOfOneScheduleAgree(t *testing.T) {
	from := at(t, "2026-01-01T00:00:00Z")
	for plain, spellings := range map[string][]string{
		"0 0 * * *": {
			" 0\t0  * * *\r\n", "@DAILY", "TZ=UTC\u00a0@midnight", "\ufeff00 00 * * *", `cron_tz="UTC" @daily`, "0 0 0 * * ?",
		},
		"0 0 * * 0":         {"0 0 * * 7", "0 0 * * 7-7", "0 0 * * Sunday", "0 0 0 ? * SUN", "@weekly"},
		"0 0 * * 0,5,6":     {"0 0 * * 5-7", "0 0 * * FRI-SUN", "0 0 * * 5-0"},
		"0 0 * * 0-6":       {"0 0 * * 1-7", "0 0 * * 0-7", "0 0 * * 7-6"},
		"0 0 * * 0,1,5":     {"0 0 * * fri-mon/2,1"},
		"0 0,2,22 * 1,12 *": {"0 22-3/2 * December-JAN *"},
		"0 0 * * 0L":        {"0 0 * * 7l", "0 0 0 ? * SUNL"},
		"0 0 * * 0#2":       {"0 0 * * 7#2", "0 0 0 ? * sun#2"},
		"0 * * * *":         {"*/90 * * * *", "*/9223372036854775807 * * * *"},
		"@every 36h":        {"@every 1d12h", "@EVERY 1D12H", "@every 129600000ms"},
		"@every 24h":        {"@every 1d", "CRON_TZ=Asia/Tokyo @every 1d"},
	} {
		want := parsed(t, plain)
		for _, text := range spellings {
			got := parsed(t, text)
			assert.Equal(t, want.ID(), got.ID(), text)
			assert.Equal(t, want.Recent(from, from.Add(year), 20), got.Recent(from, from.Add(year), 20), text)
		}
	}
}

func TestABadScheduleIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                         "empty",
		"CRON_TZ=UTC":              "empty",
		"CRON_TZ=UTC TZ=UTC":       "only one",
		"CRON_TZ=Mars/Base @daily": "time zone",
		"TZ=CST-8 @daily":          "time zone",
		"0 6 * *":                  "and has 4",
		"0 0 6 * * ? 2027":         "and has 7",
		"0 6 * * * root":           "the last is the day of the week",
		"0 12 * * ? *":             "leave out the year",
		"0, 30 * * * *":            "without spaces",
		"0 0 9 ? * 2-6":            "Quartz as 1",
		"0 0 9 ? * 6L":             "Quartz as 1",
		"0 0 9 ? * */2":            "Quartz as 1",
		"0 0 9 13 * FRI":           "both day fields",
		"60 * * * *":               `the minute "60": expected a number from 0 to 59`,
		"0 24 * * *":               "from 0 to 23",
		"0 0 0 * *":                "from 1 to 31",
		"0 0 * * 8":                "from 0 to 7, or a name such as MON",
		"0 0 * * -1L":              "from 0 to 7",
		"0 0 * * L":                "needs a day",
		"0 0 * * 1#6":              "from 1 to 5",
		"0 0 15W * *":              "W and L-n are not",
		"0 0 28-4/2 * *":           "months differ",
		"*/0 * * * *":              "above 0",
		", * * * *":                "only a comma",
		"0 9–17 * * *":             "typographic dash",
		"“0 9 * * *”":              "quotation mark",
		"0 9\u200b * * *":          "U+200B",
		"0 0 30 2 *":               "never due",
		"@every -1s":               "from a second",
		"@every 500ms":             "from a second",
		"@every 9999d":             "to nine years",
		"@every 1500ms":            "would be rounded",
		"@every 1M":                "minutes or months",
		"@every 5":                 "with its unit",
		"@every 1d5":               "with its unit",
		"@every":                   "with its unit",
		"@reboot":                  "the words are",
		strings.Repeat("1,", 600):  "the limit is",

		// This is the hour that daylight saving skips, in every year.
		"CRON_TZ=America/Chicago * 2 * 3 0#2": "never due",
	} {
		_, err := Parse(text, time.UTC)
		assert.ErrorContains(t, err, cause, text)
	}
}

func TestStringNamesTheZoneIfAnotherHostCanFindIt(t *testing.T) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	for _, c := range []struct {
		text  string
		local *time.Location
		want  string
	}{
		{" 0  6 * *\tMON ", tokyo, "CRON_TZ=Asia/Tokyo 0 6 * * MON"},
		{"TZ=Europe/Oslo @daily", tokyo, "CRON_TZ=Europe/Oslo @daily"},
		{"@every 1d", tokyo, "@every 1d"},
		{"@daily", time.FixedZone("/usr/share/zoneinfo/Asia/Tokyo", 9*3600), "CRON_TZ=Asia/Tokyo @daily"},
		{"@daily", time.FixedZone("Asia/Tokyo", 3600), "@daily"},
		{"@daily", time.FixedZone("", 0), "@daily"},
	} {
		s, err := Parse(c.text, c.local)
		require.NoError(t, err)
		assert.Equal(t, c.want, s.String())
	}
}
