package record

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/schedule"
)

const (
	// lapseAfter is how late an instance may be for its due time before others take its schedule for replaced.
	// One that was only slow takes that back, and loses nothing.
	lapseAfter = 600 * time.Millisecond
	// dropAfter is how long a schedule that has lapsed stays in the record.
	dropAfter = time.Hour
	// maxCounted bounds the work of counting the times that a long downtime has missed.
	maxCounted = 100_000
)

// Timetable is a series of due times.
type Timetable interface {
	ID() string
	String() string
	Next(after time.Time) time.Time
	// Recent returns the last count times that are after from and not after to, oldest first.
	Recent(from, to time.Time, count int) []time.Time
}

// Policy is how an instance runs a job. Package redlockcron documents it.
type Policy struct {
	Name                string
	Timetable           Timetable
	Tries               int
	InOrder, LatestOnly bool
	Jitter              time.Duration
}

// Instance is what the instance that asks knows of itself.
type Instance struct {
	// Starting says that it has yet to see the record, and Away is the time since it last did, or started.
	Starting bool
	Away     time.Duration
	// Holder is the ID of the job's lock, if the instance has that.
	Holder string
}

// Decision is what to do next, and what has happened to the record on the way there.
type Decision struct {
	// Run says that Due is to start now.
	Run bool
	Due Time
	// Inquire says that a run has no end. Only who gets the job's lock can tell that it has crashed.
	Inquire bool
	// Wake is when to ask again, unless the record changes sooner.
	Wake Time
	News
}

// News is what people are to be told once the record is written.
type News struct {
	// Began is when the schedule has begun, if it is new.
	Began Time
	// Crashed has the runs that were found without an end.
	Crashed []Run
	// GivenUp counts the times that will never succeed, and Superseded those that LatestOnly has dropped.
	GivenUp, Superseded int
}

// Decide brings the record up to the time, and says what runs next. Any instance may ask, to
// learn whether the job's lock is worth taking, but a run starts only on the word given to its holder.
func (r *Record) Decide(p Policy, in Instance, c Clock) (d Decision) {
	r.leaveTheFuture(c)
	if in.Holder != "" {
		r.CloseCrashed(in.Holder, p.Tries, c, &d.News)
	}
	own := r.attend(p.Timetable, in, c, &d.News)
	r.giveUpOld(p, own, c.Now, &d.News)
	r.enter(p, own, c.Now, &d.News)
	d.Wake = At(p.Timetable.Next(max(c.Now, own.Entered).Time()))
	// It only rises, or instances on either side of a due time would rewrite it in turn.
	own.Awaited = max(own.Awaited, d.Wake)
	if p.LatestOnly {
		r.keepLatest(c.Now, &d.News)
	}
	d.Wake = min(d.Wake, r.lapseOthers(own.ID, c.Now, &d.News))
	d.Inquire = r.LastRun(Run.IsOpen) != nil
	if next := r.next(p, c.Now); next != nil && !r.Paused {
		if d.Run, d.Due = next.Ready <= c.Now, next.Due; !d.Run {
			d.Wake = min(d.Wake, next.Ready)
		}
	}
	return d
}

// attend returns the instance's schedule. One that is new, or that comes back after another
// has been in force, begins with the instance, so that it replays nothing.
func (r *Record) attend(timetable Timetable, in Instance, c Clock, news *News) *Schedule {
	own := r.ScheduleOf(timetable.ID())
	if own == nil || own.Crontab || (own.Lapsed && in.Starting) {
		if own != nil {
			news.GivenUp += r.leftBehind(*own)
		}
		news.Began = c.Best.Add(-in.Away)
		own = r.addSchedule(Schedule{ID: timetable.ID(), Entered: news.Began})
	}
	own.Text, own.Lapsed = cmp.Or(own.Text, timetable.String()), false
	return own
}

// lapseOthers notes the other schedules for whose due time no instance has come, and returns when to look again.
func (r *Record) lapseOthers(own string, now Time, news *News) (again Time) {
	again = math.MaxInt64
	for i := range r.Schedules {
		switch other := &r.Schedules[i]; {
		case other.ID == own || other.Crontab || other.Lapsed:
		case other.Awaited.Add(lapseAfter) <= now:
			other.Lapsed = true
		default:
			again = min(again, other.Awaited.Add(lapseAfter))
		}
	}
	r.Schedules = slices.DeleteFunc(r.Schedules, func(s Schedule) bool {
		drop := s.Lapsed && s.Awaited.Add(dropAfter) < now
		if drop {
			news.GivenUp += r.leftBehind(s)
		}
		return drop
	})
	return again
}

// leftBehind counts the times that fell due while a schedule was in force, and for which Owed had no room.
func (r *Record) leftBehind(s Schedule) int {
	timetable, err := schedule.Parse(s.Text, time.UTC)
	if err != nil || s.Crontab {
		return 0
	}
	return r.countUnsettled(timetable, s.Entered, s.Awaited)
}

// countUnsettled counts the due times between two moments that are neither done nor skipped.
func (r *Record) countUnsettled(timetable Timetable, after, before Time) (count int) {
	for due := timetable.Next(after.Time()); !due.IsZero() && At(due) < before && count < maxCounted; due = timetable.Next(due) {
		if !r.isSettled(At(due)) {
			count++
		}
	}
	return count
}

// giveUpOld gives up the times that are older than the last Remembered. A strict order gives up
// none, and a pause none until that many have fallen due since its end.
func (r *Record) giveUpOld(p Policy, own *Schedule, now Time, news *News) {
	if (r.Paused || p.InOrder) && !p.LatestOnly {
		return
	}
	since := func(o Owed) Time { return max(o.Due, o.Asked) }
	from := own.Entered
	for _, o := range r.Owed {
		from = min(from, since(o)-1)
	}
	if !p.LatestOnly {
		from = max(from, r.Steered)
	}
	recent := p.Timetable.Recent(from.Time(), now.Time(), Remembered+1)
	if len(recent) <= Remembered {
		return
	}
	oldest, had := At(recent[1]), len(r.Owed)
	r.Owed = slices.DeleteFunc(r.Owed, func(o Owed) bool { return since(o) < oldest })
	count := had - len(r.Owed) + r.countUnsettled(p.Timetable, own.Entered, oldest)
	if own.Entered = max(own.Entered, oldest-1); p.LatestOnly {
		news.Superseded += count
	} else {
		news.GivenUp += count
	}
}

func (r *Record) isSettled(due Time) bool { return r.Done.Has(due) || slices.Contains(r.Skipped, due) }

// enter makes the times that have fallen due owed, as far as there is room. The rest wait behind own.Entered.
func (r *Record) enter(p Policy, own *Schedule, now Time, news *News) {
	for r.hasRoom() || p.LatestOnly {
		next := p.Timetable.Next(own.Entered.Time())
		due := At(next)
		if next.IsZero() || due > now {
			return
		}
		switch own.Entered = due; {
		case r.isSettled(due) || r.owed(due) != nil:
		case r.Done.Line != nil && due < *r.Done.Line:
			// It may have run under another schedule, so it must not run now (Jobs).
			news.GivenUp++
		default:
			r.owe(Owed{Due: due, Ready: due.Add(p.delayOf(due))})
		}
	}
}

// hasRoom lets a new time in though many others keep failing. Those that were asked for have a limit of their own.
func (r *Record) hasRoom() bool {
	var entered, untried int
	for _, o := range r.Owed {
		if o.Asked == 0 {
			entered++
		}
		if o.Asked == 0 && o.Tries == 0 {
			untried++
		}
	}
	return untried < Remembered && entered < 2*Remembered
}

// delayOf is the jitter of a due time, which every instance works out alike.
func (p Policy) delayOf(due Time) time.Duration {
	if p.Jitter <= 0 {
		return 0
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", int64(due), p.Name))
	return time.Duration(binary.BigEndian.Uint64(sum[:]) % uint64(p.Jitter))
}

// keepLatest drops the schedule's times before the latest that could start. One that still
// waits out its jitter drops none, or a long jitter would let nothing run.
func (r *Record) keepLatest(now Time, news *News) {
	latest, had := Time(math.MinInt64), len(r.Owed)
	for i, o := range r.Owed {
		if o.Asked == 0 && (o.Ready <= now || o.Tries > 0 || had-i > Remembered) {
			latest = o.Due
		}
	}
	r.Owed = slices.DeleteFunc(r.Owed, func(o Owed) bool { return o.Asked == 0 && o.Due < latest })
	news.Superseded += had - len(r.Owed)
}

// next returns the time to run next, which may not be ready yet, or nil. The oldest that
// has not been tried goes first, so that those that keep failing hold up no later one.
func (r *Record) next(p Policy, now Time) (next *Owed) {
	for i := range r.Owed {
		o := &r.Owed[i]
		if p.InOrder || (o.Tries == 0 && o.Ready <= now) {
			return o
		}
		if next == nil || o.Ready < next.Ready {
			next = o
		}
	}
	return next
}
