package redlockcron_test

import (
	"testing"
	"time"
	_ "time/tzdata" // for machines with no zone files

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlockcron"
)

func zone(t *testing.T, name string) *time.Location {
	location, err := time.LoadLocation(name)
	require.NoError(t, err)
	return location
}

func instant(t *testing.T, text string) time.Time {
	parsed, err := time.Parse(time.RFC3339Nano, text)
	require.NoError(t, err)
	return parsed
}

func TestSlot(t *testing.T) {
	hourly, newYork := redlockcron.Every(time.Hour), redlockcron.Daily(zone(t, "America/New_York"))
	santiago := redlockcron.Daily(zone(t, "America/Santiago")) // changes its clocks at midnight
	for name, c := range map[string]struct {
		period      redlockcron.Period
		fired, slot string
	}{
		"on time":                     {hourly, "2026-06-01T12:00:00Z", "2026-06-01T12:00:00Z"},
		"a little early":              {hourly, "2026-06-01T11:59:56Z", "2026-06-01T12:00:00Z"},
		"very late":                   {hourly, "2026-06-01T12:59:54Z", "2026-06-01T12:00:00Z"},
		"late in a short period":      {redlockcron.Every(time.Second), "2026-06-01T12:00:00.85Z", "2026-06-01T12:00:00Z"},
		"hourly, first 01:00":         {hourly, "2026-11-01T01:00:00-04:00", "2026-11-01T05:00:00Z"},
		"hourly, second 01:00":        {hourly, "2026-11-01T01:00:00-05:00", "2026-11-01T06:00:00Z"},
		"daily, first 01:30":          {newYork, "2026-11-01T01:30:00-04:00", "2026-11-01T00:00:00Z"},
		"daily, second 01:30":         {newYork, "2026-11-01T01:30:00-05:00", "2026-11-01T00:00:00Z"},
		"daily on a machine in UTC":   {newYork, "2026-06-02T03:00:00Z", "2026-06-01T00:00:00Z"},
		"daily, just before midnight": {newYork, "2026-05-31T23:59:59.9-04:00", "2026-06-01T00:00:00Z"},
		"a midnight that is missing":  {santiago, "2026-09-06T01:00:00-03:00", "2026-09-06T00:00:00Z"},
		"first 23:59:59":              {santiago, "2026-04-04T23:59:59-03:00", "2026-04-05T00:00:00Z"},
		"second 23:59:59":             {santiago, "2026-04-04T23:59:59-04:00", "2026-04-05T00:00:00Z"},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, instant(t, c.slot), c.period.Slot(instant(t, c.fired)).UTC())
		})
	}
}
