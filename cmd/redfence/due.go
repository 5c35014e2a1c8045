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

const (
	// maxLead is how early a start may be and still count for the coming slot.
	maxLead = 15 * time.Second
	// cronDelay is how long after a due time a start is taken for the work of a cron that fired at that time.
	cronDelay = time.Minute
)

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

// scheduledDue reads --schedule, and returns the due time that a run begun at that moment belongs to.
func scheduledDue(text string, began time.Time) (schedule.Schedule, time.Time, error) {
	s, err := readSchedule(text)
	if err == nil {
		err = checkCronZone(s, began, cronZones())
	}
	if err != nil {
		return schedule.Schedule{}, time.Time{}, err
	}
	return s, dueOf(began, s), nil
}

// checkCronZone fails if a start is on time not in the schedule's zone, but in one that cron may fire by.
//
// Such a run would count for an earlier due time, and be skipped in silence if that one has run. Counting it for the
// moment at which cron fired is no cure, since hosts in different zones would then each run the job.
func checkCronZone(s schedule.Schedule, began time.Time, zones []*time.Location) error {
	if onTime(s, began) {
		return nil
	}
	for _, zone := range zones {
		if fired, err := s.In(zone); err == nil && onTime(fired, began) {
			return fmt.Errorf("--schedule is read in %s, where it is not due now, but cron seems to have started it by %s\n"+
				"Debian's cron fires by the host's zone, whatever TZ and CRON_TZ say. Start the schedule with CRON_TZ= "+
				"and the zone that cron uses. If you started this by hand, try again in a minute",
				describeZone(s, began), describeZone(fired, began))
		}
	}
	return nil
}

func onTime(s schedule.Schedule, began time.Time) bool { return began.Sub(dueOf(began, s)) < cronDelay }

func describeZone(s schedule.Schedule, now time.Time) string {
	return cmp.Or(s.ZoneName(), "the local zone") + s.Latest(now).Format(" (UTC-07:00)")
}

// cronZones are the zones that a cron may fire by. Debian's takes the host's, cronie obeys CRON_TZ, and one in a
// container may have been started with the TZ that we have.
func cronZones() []*time.Location {
	zones := []*time.Location{time.Local}
	// time.Local follows TZ, so the host's own zone has to be read from its file.
	if data, err := os.ReadFile("/etc/localtime"); err == nil {
		if host, err := time.LoadLocationFromTZData("Local", data); err == nil {
			zones = append(zones, host)
		}
	}
	if zone, err := crontabZone(); err == nil {
		zones = append(zones, zone)
	}
	return zones
}

// crontabZone is the zone of the variable CRON_TZ, or the local one.
func crontabZone() (*time.Location, error) {
	return time.LoadLocation(cmp.Or(strings.TrimSpace(os.Getenv("CRON_TZ")), "Local"))
}

// readSchedule takes the zone from the text, from a crontab's CRON_TZ, or from the host.
func readSchedule(text string) (schedule.Schedule, error) {
	zone, err := crontabZone()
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
