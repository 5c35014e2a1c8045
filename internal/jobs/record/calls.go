package record

import (
	"cmp"
	"slices"
	"time"
)

// farOff is how wrong a caller's clock must seem for its due time to be refused. The masters' clock may be
// the wrong one, and one that has merely drifted must stop no job.
const farOff = 15 * time.Minute

// Obstacle is why a due time that a caller names is not to run.
type Obstacle uint8

const (
	// None lets it run.
	None Obstacle = iota
	// Taken says that the time is done.
	Taken
	// TooOld says that nothing is known of it any more, and Crowded that times from the future are the cause.
	TooOld
	Crowded
	// Paused and Skipped are an operator's doing.
	Paused
	Skipped
	// WrongClock says that the caller has named a time that only its own clock takes for the present.
	WrongClock
)

// ObstacleTo is for Once and Ensure, whose callers have a scheduler of their own.
func (r *Record) ObstacleTo(due Time, c Clock) Obstacle {
	o := r.owed(due)
	switch isAsked := o != nil && o.Asked != 0; {
	case min(c.Own, due) > c.Now.Add(farOff), r.Exists() && max(c.Own, due) < c.Now.Add(-farOff):
		return WrongClock
	case r.Done.Has(due) && !isAsked:
		return Taken
	case r.Done.IsTooOld(due) && !isAsked && len(r.Done.Times) > 0 && r.Done.Times[len(r.Done.Times)-1] > c.Now.Add(Tolerance):
		return Crowded
	case r.Done.IsTooOld(due) && !isAsked:
		return TooOld
	case slices.Contains(r.Skipped, due):
		return Skipped
	case r.Paused:
		return Paused
	default:
		return None
	}
}

// StartCall is Start for a time with no obstacle. With atMostOnce the time is done from now on, whatever becomes of the run (Jobs).
// crontab is the schedule by which the caller was started, or nil.
func (r *Record) StartCall(run Run, atMostOnce bool, crontab Timetable, c Clock) Run {
	// A caller has chosen its time already, so a new record need not decide which of two clocks is right.
	r.Seen = cmp.Or(r.Seen, min(c.Own, c.Now))
	r.leaveTheFuture(c)
	if crontab != nil {
		if run.Schedule = crontab.ID(); r.ScheduleOf(run.Schedule) == nil {
			r.addSchedule(Schedule{ID: run.Schedule, Text: crontab.String(), Crontab: true})
		}
	}
	run = r.Start(run)
	// A crontab's schedule stays only while a recent run is of it.
	r.Schedules = slices.DeleteFunc(r.Schedules, func(s Schedule) bool {
		return s.Crontab && r.LastRun(func(run Run) bool { return run.Schedule == s.ID }) == nil
	})
	if atMostOnce {
		r.Done.add(run.Due)
		r.settle(run.Due)
	}
	return run
}
