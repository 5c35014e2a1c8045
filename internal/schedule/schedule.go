// Package schedule says when a cron schedule is due. Five fields mean what they mean to Debian's cron, daylight
// saving included, and @every counts from the Unix epoch, so that all instances agree. It reads no clock.
//
// It has a parser of its own. robfig/cron lacks Sunday as 7, L, # and ranges that wrap. Its fork netresearch/go-cron
// refuses steps such as */60, which cron takes. Neither keeps whether a field starts with *, on which cron's rules
// for days and for daylight saving rest. gdgvda/cron hides the values of its fields, from which ID is made.
package schedule

import (
	"fmt"
	"hash/fnv"
	"time"
)

const (
	day  = 24 * time.Hour
	year = 366 * day
	// longestGap is more than lies between two times of any schedule that is ever due. The rarest is 29 February
	// on one day of the week, which takes 40 years to come again across the year 2100.
	longestGap = 41 * year
	// furthestBack ends a search of the past before its length, which doubles, overflows a time.Duration.
	furthestBack = 144 * year
)

// Schedule is a series of due times.
type Schedule struct {
	// text is the schedule as it was typed, without its zone and with single spaces.
	text string
	// every is the period of an @every, in whole seconds. Such a schedule has neither fields nor a zone.
	every time.Duration
	// calendar is matched against the zone's wall clock.
	calendar calendar
	zone     *time.Location
	zoneName string
}

// String is the schedule as it was typed, after its zone's name if that is known, so that any host reads it alike.
func (s Schedule) String() string {
	if s.zoneName == "" {
		return s.text
	}
	return "CRON_TZ=" + s.zoneName + " " + s.text
}

// ID is the same for two spellings of one schedule.
//
// Jobs' records on Redis hold it, so it must never change for a schedule that a release has accepted. For that
// reason it cannot tell */2 from 1-31/2, although the two combine differently with a day of the week.
func (s Schedule) ID() string {
	id, c := fnv.New64a(), s.calendar
	fmt.Fprint(id, s.every, c.minutes, c.hours, c.days, c.months, c.weekdays)
	if s.zone != nil {
		// The local zone may have no name, so a zone is known by its offsets.
		for _, offset := range seasonalOffsets(s.zone) {
			fmt.Fprint(id, " ", offset)
		}
		if c.seconds != only(0) || c.lastDay || c.lastWeekdays != 0 || c.nthWeekdays != [5]set{} {
			fmt.Fprint(id, " ", c.seconds&^wildcard, c.lastDay, c.lastWeekdays, c.nthWeekdays)
		}
	}
	return fmt.Sprintf("%016x", id.Sum64())
}

// Next is the first due time after t, or zero if there is none.
//
// A time of day that daylight saving skips is due when the gap ends, and one that comes twice is due the first
// time. A schedule whose minute or hour starts with * names no time of day. It is due whenever the wall clock
// matches, so never in a gap and in both passes of a repeated hour.
func (s Schedule) Next(t time.Time) time.Time {
	if period := int64(s.every / time.Second); period > 0 {
		sinceDue := (t.Unix()%period + period) % period // The first remainder is negative before 1970.
		return time.Unix(t.Unix()-sinceDue+period, 0)
	}
	timeOfDay, limit := !s.calendar.keepsPace, t.Add(longestGap)
	// Each turn looks at one stretch in which the zone's offset stays the same.
	for inside := t.In(s.zone); inside.Before(limit); {
		offset := offsetAt(inside)
		start, end := inside.ZoneBounds()
		if !end.IsZero() && !end.After(inside) {
			end = inside.Add(day) // ZoneBounds leaves out the last day of a leap year beyond its table.
		}
		repeated := offsetAt(start.Add(-1)) - offset
		if timeOfDay && !start.IsZero() && t.Before(start.Add(repeated)) {
			t = start.Add(repeated - 1)
		}
		wall := s.calendar.next(t.UTC().Add(offset))
		if wall.IsZero() {
			return wall
		}
		due := wall.Add(-offset).In(s.zone)
		if end.IsZero() || due.Before(end) {
			return due
		}
		if gap := offsetAt(end) - offset; timeOfDay && due.Before(end.Add(gap)) {
			return end
		}
		t, inside = end.Add(-1), end
	}
	return time.Time{}
}

// Recent returns the last count due times that are after from and not after to, oldest first.
func (s Schedule) Recent(from, to time.Time, count int) []time.Time {
	// A schedule can only be walked forwards, so the walk begins further back until it finds enough. It may then
	// meet millions, as in every second of January. It gives such a walk up, and halves the distance.
	var tooNear, tooFar time.Duration
	for back := time.Second; ; {
		start, whole := to.Add(-back), back >= to.Sub(from) || back > furthestBack
		if whole && start.Before(from) {
			start = from
		}
		var times []time.Time
		tooMany := false
		for due := s.Next(start); !due.IsZero() && !due.After(to) && !tooMany; due = s.Next(due) {
			times = append(times, due)
			tooMany = len(times)/4 > count
		}
		switch {
		case tooMany:
			tooFar = back
		case whole || len(times) >= count:
			return times[max(0, len(times)-count):]
		default:
			tooNear = back
		}
		if tooFar == 0 {
			back *= 2
		} else {
			back = tooNear + (tooFar-tooNear)/2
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
