package config

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	wholeDays = regexp.MustCompile(`^(\d{1,5})d$`)
	months    = regexp.MustCompile(`^\s*\d+M\s*$`)
)

// ParseDuration reads a time.Duration that is not negative, or whole days.
func ParseDuration(text string) (time.Duration, error) {
	if months.MatchString(text) {
		return 0, errors.New("write m for minutes; there is no unit for months")
	}
	text = strings.ToLower(strings.TrimSpace(text))
	if match := wholeDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1]) // five digits at most
		text = strconv.Itoa(24*days) + "h"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 {
		return 0, errors.New("expected a length of time with its unit, such as 500ms, 30s, 5m, 1h30m or 7d")
	}
	return value, nil
}
