package redlockcron

import "time"

const (
	day = 24 * time.Hour
	// maxEarly allows for a wall clock that was set back while a timer ran.
	maxEarly = 5 * time.Second
)

// Period divides time into the stretches in which a job runs once.
type Period struct {
	length time.Duration
	zone   *time.Location // set if the stretches are calendar dates
}

// Every is the period of a job that runs each d. Periods begin at multiples of
// d as [time.Time.Truncate] counts them, so an hour's begin on the hour in UTC,
// and daylight saving does not move them. For an uneven schedule, give the
// shortest gap between two runs.
//
// Do not use it for a schedule in a zone with daylight saving, unless d is an hour
// or less: two runs can fall into one period, and the second is lost. Use [Run].
func Every(d time.Duration) Period { return Period{length: d} }

// Daily is the period of a job that runs at most once for each calendar date in
// zone, which must be the zone of its schedule. It suits weekly and monthly jobs
// too.
func Daily(zone *time.Location) Period {
	if zone == nil {
		return Period{}
	}
	return Period{length: day, zone: zone}
}

// Slot names the period of a job that fires at t, for [redlock.Client.Once].
// A job may fire early by a tenth of the period, up to five seconds, and still
// count for the period that is about to begin.
//
// Each instance fires by its own clock and reads t from it, so they agree on the
// slot even if their clocks do not agree on the time.
func (p Period) Slot(t time.Time) time.Time {
	early := min(p.length/10, maxEarly)
	if p.zone == nil {
		return t.Add(early).Truncate(p.length)
	}
	// The date stands as midnight in UTC, since the zone's own may repeat or be missing.
	_, offset := t.In(p.zone).Zone()
	return t.UTC().Add(time.Duration(offset)*time.Second + early).Truncate(day)
}
