package main

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJobNextShowsDueTimesWithoutMasters(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `^DAY +DUE +UTC\n(Sun +\S+T18:00:00\+09:00 +\S+T09:00:00Z\n){5}$`,
		on(t).ok("job", "next", "CRON_TZ=Asia/Tokyo 0 18 * * 7"))

	times := decode[[]time.Time](on(t), 0, "job", "next", "@every 1d", "--count", "2", "--json")
	require.Len(t, times, 2)
	assert.Equal(t, 24*time.Hour, times[1].Sub(times[0]))
}

func TestJobNextNamesMistakes(t *testing.T) {
	t.Parallel()
	for message, args := range map[string][]string{
		"one schedule in quotes": {"job", "next", "0", "6", "*", "*", "*"},
		"from 1 to 1000":         {"job", "next", "@daily", "--count", "1001"},
		"never due":              {"job", "next", "0 0 31 4 *"},
		`unknown command "nxet"`: {"job", "nxet"},
	} {
		assert.Contains(t, on(t).fails(exitUsage, args...), message)
	}
}

func TestJobNextRefusesATZThatGoWouldReadAsUTC(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Go does not read TZ on Windows")
	}
	t.Parallel()
	for _, tz := range []string{"CST-8", "CET-1CEST,M3.5.0,M10.5.0/3", "GMT0BST", "Europe/Berlim"} {
		c := on(t).with("CRON_TZ=", "TZ="+tz)
		assert.Contains(t, c.fails(exitUsage, "job", "next", "@daily"), "the variable TZ")
		c.ok("job", "next", "CRON_TZ=UTC @daily")
		c.ok("job", "next", "@every 1h")
	}
	for _, tz := range []string{"", "UTC", "UTC0", ":Asia/Tokyo"} {
		on(t).with("CRON_TZ=", "TZ="+tz).ok("job", "next", "@daily")
	}
}
