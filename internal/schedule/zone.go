package schedule

import (
	"os"
	"strings"
	"time"
)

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
	// A fixed zone can carry any name, so the name counts only if it leads to the same offsets.
	named, err := time.LoadLocation(name)
	if name == "" || err != nil || seasonalOffsets(named) != seasonalOffsets(zone) {
		return ""
	}
	return name
}

// seasonalOffsets are the zone's offsets in one winter and one summer. They tell zones apart that have no name.
func seasonalOffsets(zone *time.Location) [2]time.Duration {
	return [2]time.Duration{
		offsetAt(time.Date(2025, time.January, 15, 0, 0, 0, 0, zone)),
		offsetAt(time.Date(2025, time.July, 15, 0, 0, 0, 0, zone)),
	}
}
