package redlockcron

import (
	"fmt"
	"time"

	cron "github.com/redfence/redfence/internal/schedule"
)

// Next is the schedule's first due time after the given moment. It reads the schedule as [Run] does and needs no
// Redis, so it can check a schedule in a test or when a program starts.
//
// The zone is this machine's unless the schedule names one. The zone of after plays no part.
func Next(schedule string, after time.Time) (time.Time, error) {
	timetable, err := cron.Parse(schedule, time.Local)
	if err != nil {
		return time.Time{}, fmt.Errorf("redlockcron: %w", err)
	}
	due := timetable.Next(after)
	if due.IsZero() {
		return due, fmt.Errorf("redlockcron: the schedule %q is never due after %s", schedule, after.Format(time.RFC3339))
	}
	return due, nil
}
