package jobs

import (
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/jobs/record"
)

// ErrSlotsAhead is documented by package redlock.
var ErrSlotsAhead = errors.New("redlock: the job's record has run ahead of the clock")

// Refusal says why a Call has not run its due time.
type Refusal struct {
	Obstacle record.Obstacle
	// Run is the one that has taken the time, if the record still has it.
	Run *record.Run
	// OtherSchedule says that this run was of another line of a crontab. LongBefore says
	// that it began so long before the call that it was of another tick in the same period.
	OtherSchedule, LongBefore bool

	text string
}

func (r *Refusal) Error() string { return r.text }

// Is matches ErrSlotsAhead if times from the future are the cause.
func (r *Refusal) Is(target error) bool {
	return target == ErrSlotsAhead && r.Obstacle == record.Crowded
}

// IsQuiet reports whether another instance has run this very time, which is the only refusal that nobody need hear of.
func (r *Refusal) IsQuiet() bool {
	return r.Obstacle == record.Taken && !r.OtherSchedule && !r.LongBefore
}

// Unremarkable returns nil for the refusals that Once and Ensure answer with false alone, and else err. The log has those that are not quiet.
func (c Call) Unremarkable(err error) error {
	r, is := errors.AsType[*Refusal](err)
	if is && (r.Obstacle == record.Taken || r.Obstacle == record.Skipped || (r.Obstacle == record.TooOld && c.AtMostOnce)) {
		return nil
	}
	return err
}

// refusal returns nil if the time is the caller's to run.
func (b *bid) refusal(s *state) error {
	due := record.At(b.Due)
	r := &Refusal{Obstacle: s.ObstacleTo(due, s.clock)}
	var why string
	switch r.Obstacle {
	case record.None:
		return nil
	case record.Taken:
		why = b.describeTaken(s, r)
	case record.TooOld:
		why = fmt.Sprintf("the job remembers only its latest %d due times, so nothing shows whether this one has run; "+
			"`redfence job rerun` lets it run all the same", record.Remembered)
	case record.Crowded:
		latest := s.Done.Times[len(s.Done.Times)-1]
		r.text = fmt.Sprintf("%v: %q has slots up to %v; put the clock right that wrote them, and reset the job's slots", ErrSlotsAhead, b.name, latest)
		return r
	case record.Paused:
		why = "the job is paused, until `redfence job resume`"
	case record.Skipped:
		why = "an operator has skipped that time"
	case record.WrongClock:
		why = describeSkew(s) + ": put the wrong one right"
	}
	r.text = fmt.Sprintf("redlock: %q was not run for %v: %s", b.name, due, why)
	return r
}

func describeSkew(s *state) string {
	return fmt.Sprintf("this machine's clock says %s, and the masters' %s",
		s.clock.Own.Time().UTC().Format(time.RFC3339), s.readAt.Add(s.stored.Skew).UTC().Format(time.RFC3339))
}

// describeTaken also fills in r.
func (b *bid) describeTaken(s *state, r *Refusal) string {
	// Hosts that fire for one tick do so within seconds, and a crontab's next tick is a minute later.
	const sameTick = 45 * time.Second
	if r.Run = s.LastRun(func(run record.Run) bool { return run.Due == record.At(b.Due) }); r.Run == nil {
		return "it has run"
	}
	if other := s.ScheduleOf(r.Run.Schedule); other != nil && b.Crontab != nil && other.ID != b.Crontab.ID() {
		r.OtherSchedule = true
		return fmt.Sprintf("that time was taken under the schedule %q, and this run has %q; give each line a name of its own", other.Text, b.Crontab)
	}
	before := s.clock.Best.Add(-time.Since(b.began)).Time().Sub(r.Run.Start.Time())
	if r.LongBefore = b.Period > 0 && before > min(b.Period/2, sameTick); r.LongBefore {
		return fmt.Sprintf("the one run of that period began %v earlier, on %s", before.Round(time.Second), r.Run.Host)
	}
	return "it has run on " + r.Run.Host
}
