package schedule

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
)

// referenceYear stands for the present in what must not depend on a clock. The stored ID depends on it.
const referenceYear = 2025

// meansUTC matches the values of TZ for which UTC is right: none, its name, and a POSIX rule such as GMT0.
var meansUTC = regexp.MustCompile(`^:?(|(Etc/)?(UTC|GMT)|(?i:utc)|[A-Za-z]{3,}[+-]?0+(:00)*)$`)

// In returns the schedule with the same fields in another zone. An @every has no zone, and stays as it is.
func (s Schedule) In(zone *time.Location) (Schedule, error) {
	if s.every > 0 {
		return s, nil
	}
	// Go falls back to UTC in silence when TZ holds a POSIX rule such as CST-8, or a name that it cannot find.
	if tz := os.Getenv("TZ"); zone == time.Local && zone.String() == "UTC" && !meansUTC.MatchString(tz) {
		return Schedule{}, fmt.Errorf("the variable TZ is %q, which is not the name of a time zone known here; "+
			"set it to one such as Asia/Shanghai, or start the schedule with CRON_TZ= and such a name", tz)
	}
	s.zone, s.zoneName = zone, nameOf(zone)
	return s, nil
}

// ZoneName is the name of the schedule's zone, or "" if it has no zone or the name cannot be known.
func (s Schedule) ZoneName() string { return s.zoneName }

// nameOf returns a name under which another host finds the zone, or "" if none is known.
func nameOf(zone *time.Location) string {
	name := zone.String()
	if name == "Local" {
		name, _ = os.Readlink("/etc/localtime")
	}
	// Go calls the local zone by the path of its file when TZ has one.
	if _, below, found := strings.Cut(name, "zoneinfo/"); found {
		name = strings.TrimPrefix(below, "posix/")
	}
	named, err := time.LoadLocation(name)
	if meansUTC.MatchString(name) {
		// Mounting a host's /etc/localtime in a container overwrites the file that the link there leads to.
		named = time.UTC
	}
	// A fixed zone can carry any name, so the name counts only if it leads to the same offsets.
	if name == "" || err != nil || seasonalOffsets(named) != seasonalOffsets(zone) {
		return ""
	}
	return name
}

// seasonalOffsets are the zone's offsets in one winter and one summer. They tell zones apart that have no name.
func seasonalOffsets(zone *time.Location) [2]time.Duration {
	return [2]time.Duration{
		offsetAt(time.Date(referenceYear, time.January, 15, 0, 0, 0, 0, zone)),
		offsetAt(time.Date(referenceYear, time.July, 15, 0, 0, 0, 0, zone)),
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
