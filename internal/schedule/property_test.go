package schedule

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// drawnField is a field's text, with the values that it stands for.
type drawnField struct {
	text   string
	values map[int]bool
}

func (f drawnField) starred() bool { return f.text[0] == '*' }

// drawField makes a list of stars and ranges. Some have steps, and some wrap.
func drawField(random *rand.Rand, first, last int) drawnField {
	var items []string
	values, size := map[int]bool{}, last-first+1
	for range 1 + random.IntN(2) {
		item, start, length, step := "*", 0, size, 1
		if random.IntN(3) > 0 {
			start, length = random.IntN(size), 1+random.IntN(size)
			item = fmt.Sprintf("%d-%d", first+start, first+(start+length-1)%size)
		}
		if wrapsMonth := last == 31 && start+length > size; !wrapsMonth && random.IntN(2) == 0 {
			step += random.IntN(size / 2)
			item += "/" + strconv.Itoa(step)
		}
		for i := 0; i < length; i += step {
			values[first+(start+i)%size] = true
		}
		items = append(items, item)
	}
	return drawnField{strings.Join(items, ","), values}
}

// firings wakes every minute as a cron daemon does. A rhythm is matched against the wall clock as it stands. A time
// of day is matched against each reading that the wall clock has newly reached or jumped over.
func firings(minute, hour, date, weekday drawnField, from, to time.Time) (times []time.Time) {
	matches := func(wall time.Time) bool {
		byDate, byWeekday := date.values[wall.Day()], weekday.values[int(wall.Weekday())]
		onDay := byDate && byWeekday || (byDate || byWeekday) && !date.starred() && !weekday.starred()
		return onDay && hour.values[wall.Hour()] && minute.values[wall.Minute()]
	}
	reached := from.UTC().Add(offsetAt(from))
	for now := from.Add(time.Minute); !now.After(to); now = now.Add(time.Minute) {
		wall, fires := now.UTC().Add(offsetAt(now)), false
		for reached.Before(wall) {
			reached = reached.Add(time.Minute)
			fires = fires || matches(reached)
		}
		if minute.starred() || hour.starred() {
			fires = matches(wall)
		}
		if fires {
			times = append(times, now)
		}
	}
	return times
}

func TestRandomSchedulesAreDueWhenADaemonWouldFire(t *testing.T) {
	zones := []string{"Europe/Berlin", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Pacific/Chatham"}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		minute, hour := drawField(random, 0, 59), drawField(random, 0, 23)
		date, weekday := drawField(random, 1, 31), drawField(random, 0, 6)
		zone := zones[random.IntN(len(zones))]
		s := parsed(t, fmt.Sprintf("CRON_TZ=%s %s %s %s * %s", zone, minute.text, hour.text, date.text, weekday.text))
		about := fmt.Sprintf("seed %d: %v", seed, s)

		_, change := time.Date(2024, time.Month(1+random.IntN(48)), 1, 0, 0, 0, 0, s.zone).ZoneBounds()
		from, to := change.Add(-day), change.Add(day)
		want := firings(minute, hour, date, weekday, from, to)
		require.Equal(t, want, s.Recent(from, to, 2*24*60), about)
		count := 1 + random.IntN(8)
		require.Equal(t, want[max(0, len(want)-count):], s.Recent(from, to, count), about)
		for i := 1; i < len(want); i++ {
			between := want[i-1].Add(time.Duration(random.Int64N(int64(want[i].Sub(want[i-1])))))
			require.True(t, want[i].Equal(s.Next(between)), "%s after %v", about, between)
		}
		require.Equal(t, s.ID(), parsed(t, s.String()).ID(), about)
	}
}
