package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// field is one place of a schedule, with the values that it can take.
type field struct {
	title       string
	first, last int
	// names stand for the values from first on, in full or by their first three letters.
	names []string
}

var (
	secondField  = &field{title: "second", last: 59}
	minuteField  = &field{title: "minute", last: 59}
	hourField    = &field{title: "hour", last: 23}
	dayField     = &field{title: "day of the month", first: 1, last: 31}
	monthField   = &field{title: "month", first: 1, last: 12, names: strings.Fields(monthNames)}
	weekdayField = &field{title: "day of the week", last: 6, names: strings.Fields(weekdayNames)}
)

const (
	monthNames   = "january february march april may june july august september october november december"
	weekdayNames = "sunday monday tuesday wednesday thursday friday saturday"
	// lateSunday is Sunday's second number, which lets a range such as 5-7 end with it.
	lateSunday = 7
)

// parseFields reads five fields, or six with the seconds first. They are in lower case.
func parseFields(words []string) (c calendar, err error) {
	switch len(words) {
	case 5:
		words = append([]string{"0"}, words...)
	case 6:
		if err := checkSixFields(words); err != nil {
			return c, err
		}
	default:
		return c, fmt.Errorf("it needs five fields, or six with the seconds first, and has %d; %s", len(words), forms)
	}
	sets := []*set{&c.seconds, &c.minutes, &c.hours, &c.days, &c.months, &c.weekdays}
	for i, f := range []*field{secondField, minuteField, hourField, dayField, monthField, weekdayField} {
		for item := range strings.FieldsFuncSeq(words[i], func(r rune) bool { return r == ',' }) {
			values, err := c.readItem(f, item)
			if err != nil {
				return c, fmt.Errorf("the %s %q: %w", f.title, item, err)
			}
			*sets[i] |= values
		}
		if strings.Trim(words[i], ",") == "" {
			return c, fmt.Errorf("the %s has only a comma", f.title)
		}
	}
	// Debian's cron decides both of these by a field's first character, and not by its values. It has no 0/1,
	// which is how Quartz writes every hour.
	minute, hour, date, weekday := words[1], words[2], words[3], words[5]
	c.eitherDay = !startsWithStar(date) && !startsWithStar(weekday)
	c.keepsPace = startsWithStar(minute) || startsWithStar(hour) || hour == "0/1"
	return c, nil
}

func isStar(text string) bool { return text == "*" || text == "?" }

func startsWithStar(word string) bool { return isStar(word[:1]) }

// checkSixFields refuses what the schedulers that have six fields read in different ways.
func checkSixFields(words []string) error {
	date, weekday := words[3], words[5]
	switch {
	case slices.ContainsFunc(words, func(word string) bool { return strings.Trim(word, ",") != word }):
		return errors.New("a field starts or ends with a comma; write a list without spaces")
	case words[2] == "?" || words[4] == "?":
		return errors.New("six fields start with the seconds, and this looks like five and a year; leave out the year")
	}
	for item := range strings.SplitSeq(weekday, ",") {
		days, _, _ := strings.Cut(item, "#")
		days, _, stepped := strings.Cut(days, "/")
		if strings.ContainsAny(days, "0123456789") || stepped && !strings.Contains(days, "-") {
			return fmt.Errorf("with six fields the last is the day of the week, and %q is ambiguous, "+
				"since Spring counts Sunday as 0 and Quartz as 1; write names such as MON-FRI", item)
		}
	}
	if _, err := parseFields([]string{"*", "*", "*", "*", weekday}); err != nil {
		return fmt.Errorf("six fields are read with the seconds first, so the last is %w", err)
	}
	if !isStar(date) && !isStar(weekday) {
		return errors.New("with six fields, schedulers disagree on whether both day fields must match; write ? for one")
	}
	return nil
}

// readItem returns the values of one item of a list. An item whose day depends on the month is noted in c instead.
func (c *calendar) readItem(f *field, item string) (set, error) {
	switch {
	case f == dayField && item == "l":
		c.lastDay = true
		return 0, nil
	case f == dayField && (strings.HasPrefix(item, "l-") || strings.HasSuffix(item, "w")):
		return 0, errors.New("the last day can be written as L, but W and L-n are not supported")
	case f == weekdayField && item == "l":
		return 0, errors.New("an L needs a day before it, as in FRIL for the last Friday of the month")
	case f == weekdayField && strings.HasSuffix(item, "l"):
		weekday, err := f.value(strings.TrimSuffix(item, "l"))
		c.lastWeekdays |= only(weekday % lateSunday)
		return 0, err
	case f == weekdayField && strings.Contains(item, "#"):
		name, number, _ := strings.Cut(item, "#")
		week, err := strconv.Atoi(number)
		if err != nil || week < 1 || week > len(c.nthWeekdays) {
			return 0, errors.New("the number after # must be from 1 to 5")
		}
		weekday, err := f.value(name)
		c.nthWeekdays[week-1] |= only(weekday % lateSunday)
		return 0, err
	default:
		return f.values(item)
	}
}

// values reads a *, a value or a range, each with or without a step.
func (f *field) values(item string) (values set, err error) {
	span, stepText, stepped := strings.Cut(item, "/")
	step := 1
	if stepped {
		if step, err = strconv.Atoi(stepText); err != nil || step < 1 {
			return 0, errors.New("the step after / must be a whole number above 0")
		}
	}
	low, high, err := f.bounds(span, stepped)
	if err != nil {
		return 0, err
	}
	size := f.last - f.first + 1
	if high < low {
		if f == dayField && step > 1 {
			return 0, errors.New("a step across the end of a month is ambiguous, since months differ; list the days")
		}
		high += size
	}
	for value := low; value <= high; value++ {
		if (value-low)%step == 0 {
			values |= only(f.first + (value-f.first)%size)
		}
	}
	if isStar(span) && step == 1 {
		values |= wildcard
	}
	return values, nil
}

// bounds reads the ends of a range. A single value with a step, as in 5/15, runs to the end of the field.
func (f *field) bounds(span string, stepped bool) (low, high int, err error) {
	if isStar(span) {
		return f.first, f.last, nil
	}
	lowText, highText, isRange := strings.Cut(span, "-")
	if low, err = f.value(lowText); err != nil {
		return 0, 0, err
	}
	switch {
	case isRange:
		high, err = f.value(highText)
		return low, high, err
	case stepped:
		return low, f.last, nil
	default:
		return low, low, nil
	}
}

func (f *field) value(text string) (int, error) {
	if i := slices.IndexFunc(f.names, func(name string) bool { return text == name || text == name[:3] }); i >= 0 {
		return f.first + i, nil
	}
	highest := f.last
	if f == weekdayField {
		highest = lateSunday
	}
	if number, err := strconv.Atoi(text); err == nil && f.first <= number && number <= highest {
		return number, nil
	}
	if f.names != nil {
		example := strings.ToUpper(f.names[1][:3])
		return 0, fmt.Errorf("expected a number from %d to %d, or a name such as %s", f.first, highest, example)
	}
	return 0, fmt.Errorf("expected a number from %d to %d", f.first, highest)
}
