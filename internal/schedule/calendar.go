package schedule

import "time"

// set holds the values of one field, with bit n for the value n.
type set uint64

// wildcard marks a set that was written with a plain *. No due time depends on it, but the stored ID does.
const wildcard set = 1 << 63

func only(value int) set { return 1 << value }

func (s set) has(value int) bool { return s&only(value) != 0 }

// calendar says which readings of a wall clock match a schedule's fields. It knows nothing of zones.
type calendar struct {
	seconds, minutes, hours, days, months, weekdays set

	lastDay      bool   // L
	lastWeekdays set    // 5L
	nthWeekdays  [5]set // 1#2, for each week of the month

	// eitherDay is true if a date needs to match only one of the two day fields.
	eitherDay bool
	// keepsPace is true if the fields name a rhythm, such as every hour, and not a time of day.
	keepsPace bool
}

// next is the first matching reading after wall, or zero if there is none. Both are written as times in UTC.
func (c calendar) next(wall time.Time) time.Time {
	limit := wall.Add(longestGap)
	for t := wall.Truncate(time.Second).Add(time.Second); t.Before(limit); {
		switch {
		case !c.months.has(int(t.Month())):
			t = time.Date(t.Year(), t.Month()+1, 1, 0, 0, 0, 0, time.UTC)
		case !c.hasDate(t):
			t = t.Truncate(day).Add(day)
		case !c.hours.has(t.Hour()):
			t = t.Truncate(time.Hour).Add(time.Hour)
		case !c.minutes.has(t.Minute()):
			t = t.Truncate(time.Minute).Add(time.Minute)
		case !c.seconds.has(t.Second()):
			t = t.Add(time.Second)
		default:
			return t
		}
	}
	return time.Time{}
}

func (c calendar) hasDate(t time.Time) bool {
	date, weekday := t.Day(), int(t.Weekday())
	byDate := c.days.has(date) || c.lastDay && t.Add(day).Month() != t.Month()
	byWeekday := c.weekdays.has(weekday) || c.nthWeekdays[(date-1)/7].has(weekday) ||
		c.lastWeekdays.has(weekday) && t.Add(7*day).Month() != t.Month()
	if c.eitherDay {
		return byDate || byWeekday
	}
	return byDate && byWeekday
}
