package upgrade

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/jobs/record"
)

func TestAHistoryKeepsItsLine(t *testing.T) {
	// full has the slots 100, 110 and so on, with suffix after the name of its last caller.
	full := func(suffix string) (text string) {
		for i := range record.Remembered {
			text += fmt.Sprintf(" %d=caller", 100+10*i)
		}
		return text + suffix
	}
	for name, c := range map[string]struct {
		history string
		line    *record.Time
		times   int
	}{
		"short":                       {"10=a 20=b", nil, 2},
		"forgotten":                   {"9=line 12=b", new(record.Time(10)), 1},
		"a run before the line":       {"3=a 9=line 12=b", new(record.Time(10)), 1},
		"full":                        {full(""), new(record.Time(100)), 64},
		"full, with its line":         {full("<91<100"), new(record.Time(91)), 64},
		"more has been dropped since": {full("<71<80"), new(record.Time(100)), 64},
	} {
		done, ok := readHistory(c.history)
		require.True(t, ok, name)
		require.Equal(t, c.line, done.Line, name)
		require.Len(t, done.Times, c.times, name)
	}
}

func TestADamagedHistoryStaysAndStopsItsJob(t *testing.T) {
	for _, text := range []string{"7", "7=", "=a", "1=a 2", "99999999999999999999=a"} {
		_, err := record.Parse(oldJob{history: text}.convert())
		require.ErrorContains(t, err, "damaged", text)
	}
}

func TestAJobKeepsItsScheduleAndItsRunsAndLosesItsSecrets(t *testing.T) {
	const run = `"due":"2026-01-02T00:00:00Z","start":"2026-01-02T00:00:01Z","holder":"H.1","tries":2`
	r, err := record.Parse(oldJob{
		started:   "8 {" + run + "}",
		failed:    "8 {" + run + `,"end":"2026-01-02T00:00:02Z","error":"Post https://hooks.example/SECRET"}`,
		schedules: "ae09 1000 9000 5000",
	}.convert())
	require.NoError(t, err)
	require.Equal(t, []record.Schedule{{ID: "ae09", Entered: 5e9, Awaited: 9e9}}, r.Schedules)
	require.Len(t, r.Runs, 1)
	require.Equal(t, record.Failed, r.Runs[0].Result)
	require.Equal(t, "Post https://hooks.example", r.Runs[0].Error)
	require.Empty(t, oldJob{}.convert(), "a hash with only a promise is no job")
}
