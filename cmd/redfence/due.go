package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/schedule"
)

// maxLead is how early a start may be and still count for the coming slot.
const maxLead = 15 * time.Second

// slotOf returns the start of the slot that a run begun at now belongs to.
// Slots are counted from the Unix epoch, so no time zone moves them. Schedulers
// fire on whole minutes, right at a slot's edge, where a clock a moment behind
// would pick the slot before. The lead puts the real edge where none fires.
func slotOf(now time.Time, period time.Duration) time.Time {
	nanos := now.Add(min(period/4, maxLead)).UnixNano()
	return time.Unix(0, nanos-nanos%int64(period)).UTC()
}

// dueOf returns the due time that a run begun at now belongs to: the latest, or with the same lead the coming one.
func dueOf(now time.Time, s schedule.Schedule) time.Time {
	latest, next := s.Latest(now), s.Next(now)
	if next.Sub(now) <= min(next.Sub(latest)/4, maxLead) {
		return next.UTC()
	}
	return latest.UTC()
}

// readSchedule takes the zone from the text, from a crontab's CRON_TZ, or from the host.
func readSchedule(text string) (schedule.Schedule, error) {
	zone, err := time.LoadLocation(cmp.Or(strings.TrimSpace(os.Getenv("CRON_TZ")), "Local"))
	if err != nil {
		return schedule.Schedule{}, fmt.Errorf("the variable CRON_TZ: %w", err)
	}
	s, err := schedule.Parse(text, zone)
	if err != nil && len(strings.Fields(text)) == 1 && !strings.HasPrefix(text, "@") {
		err = fmt.Errorf("%w; and put the whole schedule in quotes", err)
	}
	return s, err
}

// jobName is what a job's slots are recorded under. Two jobs that share only
// some of their names must not take each other's slots.
func jobName(names []string) string {
	return strings.Join(distinct(names), "+")
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
