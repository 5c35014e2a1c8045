// Package schedule says when a cron schedule is due. robfig/cron parses it and
// matches its fields. This package adds daylight saving, and counts @every from the
// Unix epoch, so that all instances agree. It reads no clock.
package schedule

import (
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	maxLength = 1024
	allHours  = 1<<24 - 1
	day       = 24 * time.Hour
	// longestGap is more than lies between two times of any schedule that is ever due.
	longestGap = 9 * 366 * day
)

// Schedule is a series of due times.
type Schedule struct {
	// text is the schedule as it was typed, without its zone and with single spaces.
	text string
	// every is the period of an @every, which has neither fields nor a zone.
	every time.Duration
	// fields are matched against the zone's wall clock, read as if it were UTC.
	fields cron.SpecSchedule
	zone   *time.Location
}

// Parse reads five fields or a word such as @daily, with or without CRON_TZ= before them. The zone is local by default.
func Parse(text string, local *time.Location) (Schedule, error) {
	if len(text) > maxLength {
		return Schedule{}, fmt.Errorf("the schedule has %d bytes, and the limit is %d", len(text), maxLength)
	}
	s, err := parse(strings.Fields(text), local)
	if err != nil {
		return s, fmt.Errorf("the schedule %q cannot be used: %w", text, err)
	}
	return s, nil
}

func parse(words []string, zone *time.Location) (s Schedule, err error) {
	if len(words) > 0 && (strings.HasPrefix(words[0], "CRON_TZ=") || strings.HasPrefix(words[0], "TZ=")) {
		_, name, _ := strings.Cut(words[0], "=")
		if zone, err = time.LoadLocation(name); err != nil || name == "" {
			return s, fmt.Errorf("the time zone %q is not known here; write one such as Europe/London", name)
		}
		words = words[1:]
	}
	text := strings.Join(words, " ")
	s.text = text
	if strings.Contains(text, "=") {
		return s, errors.New("only one CRON_TZ= may come before its fields")
	}
	parsed, err := cron.ParseStandard(strings.ToLower(text))
	if err != nil {
		return s, fmt.Errorf("%w; write minute, hour, day of the month, month and day of the week (0 to 6), or a word such as @daily or @every 20s", err)
	}
	switch parsed := parsed.(type) {
	case cron.ConstantDelaySchedule:
		if asked, _ := time.ParseDuration(words[1]); asked <= 0 || asked > longestGap {
			return s, errors.New("@every needs a length of time from a second to nine years")
		}
		s.every = parsed.Delay
	case *cron.SpecSchedule:
		s.fields, s.zone = *parsed, zone
		s.fields.Location = time.UTC
	}
	if s.Next(time.Unix(0, 0)).IsZero() {
		return s, errors.New("it is never due")
	}
	return s, nil
}

// String is the schedule as it was typed, after the name of its zone if that is known. Parse reads it alike on any host.
func (s Schedule) String() string {
	if s.zone != nil {
		if name := nameOf(s.zone); name != "" {
			return "CRON_TZ=" + name + " " + s.text
		}
	}
	return s.text
}

// ID is the same for two spellings of one schedule.
func (s Schedule) ID() string {
	id := fnv.New64a()
	fmt.Fprint(id, s.every, s.fields.Minute, s.fields.Hour, s.fields.Dom, s.fields.Month, s.fields.Dow)
	if s.zone != nil {
		// The local zone has no name, so a zone is known by its offsets in a winter and a summer.
		for _, month := range []time.Month{time.January, time.July} {
			fmt.Fprint(id, " ", offsetAt(time.Date(2025, month, 15, 0, 0, 0, 0, s.zone)))
		}
	}
	return fmt.Sprintf("%016x", id.Sum64())
}

// Next is the first due time after t, or zero if there is none.
//
// A time of day that daylight saving skips is due when the gap ends, and one that
// comes twice is due the first time. A schedule for every hour names no time of
// day, and keeps its pace through both.
func (s Schedule) Next(t time.Time) time.Time {
	if s.every > 0 {
		nanos := t.UnixNano()
		return time.Unix(0, nanos-nanos%int64(s.every)).Add(s.every)
	}
	hourly := s.fields.Hour&allHours == allHours
	// Each turn looks at one stretch in which the zone's offset stays the same.
	for inside := t.In(s.zone); ; {
		offset := offsetAt(inside)
		start, end := inside.ZoneBounds()
		if !end.IsZero() && !end.After(inside) {
			end = inside.Add(day) // ZoneBounds leaves out the last day of a leap year beyond its table
		}
		if repeated := offsetAt(start.Add(-1)) - offset; !start.IsZero() && !hourly && t.Before(start.Add(repeated)) {
			t = start.Add(repeated - 1)
		}
		wall := s.fields.Next(t.UTC().Add(offset))
		if wall.IsZero() {
			return wall
		}
		due := wall.Add(-offset).In(s.zone)
		if end.IsZero() || due.Before(end) {
			return due
		}
		if gap := offsetAt(end) - offset; due.Before(end.Add(gap)) && (!hourly || gap%time.Hour != 0) {
			return end
		}
		t, inside = end.Add(-1), end
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// Recent returns the last count due times that are after from and not after to, oldest first.
func (s Schedule) Recent(from, to time.Time, count int) []time.Time {
	// A schedule can only be walked forwards, so the walk begins further back until it finds enough.
	for back := time.Second; ; back *= 2 {
		start, whole := to.Add(-back), back >= to.Sub(from) || back > 16*longestGap
		if whole && start.Before(from) {
			start = from
		}
		var times []time.Time
		for due := s.Next(start); !due.IsZero() && !due.After(to); due = s.Next(due) {
			times = append(times, due)
		}
		if whole || len(times) >= count {
			return times[max(0, len(times)-count):]
		}
	}
}

// Latest is the last due time that is not after t, or zero if there has been none.
func (s Schedule) Latest(t time.Time) time.Time {
	if times := s.Recent(t.Add(-longestGap), t, 1); len(times) > 0 {
		return times[0]
	}
	return time.Time{}
}
