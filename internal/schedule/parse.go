package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	maxLength = 1024
	maxEvery  = 9 * year
	forms     = "write minute, hour, day of the month, month and day of the week, or a word such as @daily or @every 20s"
)

var (
	shorthands = map[string]string{
		"@hourly":   "0 * * * *",
		"@daily":    "0 0 * * *",
		"@midnight": "0 0 * * *",
		"@weekly":   "0 0 * * 0",
		"@monthly":  "0 0 1 * *",
		"@yearly":   "0 0 1 1 *",
		"@annually": "0 0 1 1 *",
	}
	leadingDays = regexp.MustCompile(`^(\d{1,4})d(\d.*)?$`)
	monthsUnit  = regexp.MustCompile(`^\d+M$`)
)

// Parse reads five fields, six with the seconds first, or a word such as @daily, with or without CRON_TZ= before
// them. The zone is local by default.
func Parse(text string, local *time.Location) (Schedule, error) {
	if len(text) > maxLength {
		return Schedule{}, fmt.Errorf("the schedule has %d bytes, and the limit is %d", len(text), maxLength)
	}
	s, err := parse(strings.Fields(strings.TrimPrefix(text, "\ufeff")), local)
	if err != nil {
		return Schedule{}, fmt.Errorf("the schedule %q cannot be used: %w", text, err)
	}
	return s, nil
}

func parse(words []string, local *time.Location) (s Schedule, err error) {
	zone, words, err := cutZone(words, local)
	if err != nil {
		return s, err
	}
	s.text = strings.Join(words, " ")
	if err := checkCharacters(s.text); err != nil {
		return s, err
	}
	lower := strings.ToLower(s.text)
	switch {
	case len(words) == 0:
		err = errors.New("it is empty; " + forms)
	case strings.EqualFold(words[0], "@every"):
		s.every, err = parseEvery(strings.Join(words[1:], " "))
	case shorthands[lower] != "":
		s.calendar, err = parseFields(strings.Fields(shorthands[lower]))
	case strings.HasPrefix(lower, "@"):
		err = errors.New("the words are @hourly, @daily, @weekly, @monthly, @yearly, and @every with a length of time")
	default:
		s.calendar, err = parseFields(strings.Fields(lower))
	}
	if err != nil {
		return s, err
	}
	if s, err = s.In(zone); err != nil {
		return s, err
	}
	if s.Next(time.Date(referenceYear, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return s, errors.New("it is never due")
	}
	return s, nil
}

// cutZone takes a leading CRON_TZ= or TZ= off the words. Without one, the zone is local.
func cutZone(words []string, local *time.Location) (zone *time.Location, rest []string, err error) {
	if len(words) == 0 {
		return local, nil, nil
	}
	variable, name, assigned := strings.Cut(words[0], "=")
	if variable = strings.ToUpper(variable); !assigned || variable != "CRON_TZ" && variable != "TZ" {
		return local, words, nil
	}
	name = strings.Trim(name, `"'`) // A crontab allows quotes around a variable's value.
	if zone, err = time.LoadLocation(name); err != nil || name == "" {
		return nil, nil, fmt.Errorf("the time zone %q is not known here; write one such as Europe/London", name)
	}
	return zone, words[1:], nil
}

// checkCharacters names what comes along when a schedule is pasted, and is hard to see in a message about a field.
func checkCharacters(text string) error {
	for _, r := range text {
		switch {
		case r == '=':
			return errors.New("only one CRON_TZ= may come before its fields, with no space around the =")
		case unicode.Is(unicode.Quotation_Mark, r):
			return errors.New("it has a quotation mark in it")
		case r != '-' && unicode.Is(unicode.Dash, r):
			return errors.New("it has a typographic dash; write a range with a plain hyphen")
		case r > unicode.MaxASCII:
			return fmt.Errorf("it has the character %#U, which is not ASCII", r)
		}
	}
	return nil
}

// parseEvery reads what follows @every: a time.Duration, which may start with whole days.
func parseEvery(text string) (time.Duration, error) {
	if monthsUnit.MatchString(text) {
		return 0, fmt.Errorf("%s could be minutes or months; write m for minutes, or use @monthly", text)
	}
	days, rest := 0, strings.ToLower(text)
	if match := leadingDays.FindStringSubmatch(rest); match != nil {
		days, _ = strconv.Atoi(match[1]) // It has four digits at most.
		rest = "0s" + match[2]
	}
	period, err := time.ParseDuration(rest)
	if err != nil {
		return 0, errors.New("@every needs a length of time with its unit, such as 20s, 5m, 1h30m or 7d")
	}
	// A sum that overflows is negative, and so is refused too.
	switch period += time.Duration(days) * day; {
	case period < time.Second || period > maxEvery:
		return 0, errors.New("@every needs a length of time from a second to nine years")
	case period%time.Second != 0:
		return 0, fmt.Errorf("@every counts whole seconds, and %v would be rounded", period)
	default:
		return period, nil
	}
}
