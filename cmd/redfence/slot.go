package main

import (
	"slices"
	"strings"
	"time"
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

// jobName is what a job's slots are recorded under. Two jobs that share only
// some of their names must not take each other's slots.
func jobName(names []string) string {
	return strings.Join(distinct(names), "+")
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
