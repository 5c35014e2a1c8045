package redlockcron_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockcron"
	"github.com/redfence/redfence/redlocktest"
)

const patience = 30 * time.Second

// job is what every instance schedules.
type job struct {
	schedule func() gocron.JobDefinition
	period   redlockcron.Period
	zone     *time.Location
	task     func()
	lockOpts []redlock.LockOption
}

// crontab gives each scheduler a definition of its own, since gocron writes to it while another's reads it.
func crontab(text string, withSeconds bool) func() gocron.JobDefinition {
	return func() gocron.JobDefinition { return gocron.CronJob(text, withSeconds) }
}

// instance is one gocron scheduler with a client of its own.
type instance struct {
	t       *testing.T
	clock   clockwork.Clock
	results chan error // one a tick: nil for a run, or why Lock failed
}

func (j job) start(t *testing.T, group *redlocktest.Group, clock clockwork.Clock) instance {
	i := instance{t: t, clock: clock, results: make(chan error, 1000)}
	locker, err := redlockcron.NewLocker(group.NewClient(), j.period, j.lockOpts...)
	require.NoError(t, err)
	redlockcron.SetClock(locker, clock.Now)
	scheduler, err := gocron.NewScheduler(gocron.WithDistributedLocker(locker), gocron.WithClock(clock), gocron.WithLocation(j.zone))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, scheduler.Shutdown()) })
	_, err = scheduler.NewJob(j.schedule(), gocron.NewTask(j.task), gocron.WithName("job"),
		gocron.WithDaylightSavingsTimePolicy(gocron.DaylightSavingsTimeRunAfterTransition),
		gocron.WithEventListeners(
			gocron.AfterJobRuns(func(uuid.UUID, string) { i.results <- nil }),
			gocron.AfterLockError(func(_ uuid.UUID, _ string, err error) { i.results <- err })))
	require.NoError(t, err)
	scheduler.Start()
	return i
}

// advanceTo moves a fake clock, once the scheduler has set its timer on it.
func (i instance) advanceTo(when time.Time) {
	clock := i.clock.(*clockwork.FakeClock)
	ctx, cancel := context.WithTimeout(i.t.Context(), patience)
	defer cancel()
	require.NoError(i.t, clock.BlockUntilContext(ctx, 1))
	clock.Advance(when.Sub(clock.Now()))
}

func (i instance) result() error {
	select {
	case err := <-i.results:
		return err
	case <-time.After(patience):
		require.FailNow(i.t, "the job did not fire")
		return nil
	}
}

func aMillisecond() { time.Sleep(time.Millisecond) }

func TestAShortJobRunsOnceATickOnThreeSchedulers(t *testing.T) {
	t.Parallel()
	group, start := redlocktest.New(t, 3), instant(t, "2026-06-01T12:00:00Z")
	var runs atomic.Int64
	j := job{
		schedule: crontab("* * * * *", false), period: redlockcron.Every(time.Minute), zone: time.UTC,
		task: func() { runs.Add(1); aMillisecond() },
	}
	var instances []instance
	for range 3 {
		instances = append(instances, j.start(t, group, clockwork.NewFakeClockAt(start)))
	}
	for tick := 1; tick <= 12; tick++ {
		// On odd ticks each fires after the one before has finished; on even ticks all fire together.
		var results []error
		for n := range instances {
			i := instances[(tick+n)%3]
			i.advanceTo(start.Add(time.Duration(tick)*time.Minute + time.Duration(n)*time.Second))
			if tick%2 == 1 {
				results = append(results, i.result())
			}
		}
		for n := len(results); n < 3; n++ {
			results = append(results, instances[n].result())
		}
		require.ElementsMatch(t, []error{nil, redlockcron.ErrTaken, redlockcron.ErrTaken}, results, "tick %d", tick)
		require.EqualValues(t, tick, runs.Load())
	}
}

// skewed is the real clock, set wrong.
type skewed struct {
	clockwork.Clock
	by time.Duration
}

func (s skewed) Now() time.Time { return s.Clock.Now().Add(s.by) }

func TestAShortJobIsNotRepeatedInRealTime(t *testing.T) {
	bedtest.Slow(t)
	t.Parallel()
	group, start := redlocktest.New(t, 3), time.Now()
	var runs atomic.Int64
	j := job{
		schedule: crontab("* * * * * *", true), period: redlockcron.Every(time.Second), zone: time.UTC,
		task: func() { runs.Add(1); aMillisecond() },
	}
	for n := range 3 {
		j.start(t, group, skewed{clockwork.NewRealClock(), time.Duration(n) * -100 * time.Millisecond})
	}
	require.Eventually(t, func() bool { return runs.Load() >= 5 }, patience, 10*time.Millisecond)
	// Unlocked, the three would get to five runs in two ticks.
	require.Greater(t, time.Since(start), 3*time.Second)
}

func TestAJobThatOutlastsItsLeaseNeverOverlaps(t *testing.T) {
	bedtest.Slow(t)
	t.Parallel()
	const lease = 2 * time.Second
	group := redlocktest.New(t, 3)
	var running, runs atomic.Int64
	j := job{
		schedule: crontab("* * * * * *", true), period: redlockcron.Every(time.Second), zone: time.UTC,
		lockOpts: []redlock.LockOption{redlock.WithTTL(lease)},
		task: func() {
			assert.EqualValues(t, 1, running.Add(1), "runs at once")
			defer running.Add(-1)
			if runs.Add(1) == 1 {
				time.Sleep(2 * lease)
			}
		},
	}
	var instances []instance
	for range 3 {
		instances = append(instances, j.start(t, group, clockwork.NewRealClock()))
	}
	for !errors.Is(instances[0].result(), redlock.ErrHeld) {
		require.Less(t, runs.Load(), int64(5), "no tick was skipped during the long run")
	}
	require.Eventually(t, func() bool { return runs.Load() >= 2 }, patience, 10*time.Millisecond)
}

func TestADailyJobRunsOnceInTheHourThatRepeats(t *testing.T) {
	t.Parallel()
	group := redlocktest.New(t, 3)
	j := job{schedule: crontab("30 1 * * *", false), zone: zone(t, "America/New_York"), task: aMillisecond}
	j.period = redlockcron.Daily(j.zone)

	early := j.start(t, group, clockwork.NewFakeClockAt(instant(t, "2026-11-01T01:00:00-04:00")))
	early.advanceTo(instant(t, "2026-11-01T01:30:00-04:00"))
	require.NoError(t, early.result())

	// gocron skips the second 01:30 only in a scheduler that saw the first.
	restarted := j.start(t, group, clockwork.NewFakeClockAt(instant(t, "2026-11-01T01:45:00-04:00")))
	restarted.advanceTo(instant(t, "2026-11-01T01:30:00-05:00"))
	require.ErrorIs(t, restarted.result(), redlockcron.ErrTaken)

	restarted.advanceTo(instant(t, "2026-11-02T01:30:00-05:00"))
	require.NoError(t, restarted.result())
}

func TestADailyJobRunsOnceWhenItsHourVanishes(t *testing.T) {
	t.Parallel()
	for _, schedule := range []gocron.JobDefinition{
		gocron.CronJob("30 2 * * *", false),
		gocron.DailyJob(1, gocron.NewAtTimes(gocron.NewAtTime(2, 30, 0))),
	} {
		group := redlocktest.New(t, 3)
		j := job{schedule: func() gocron.JobDefinition { return schedule }, zone: zone(t, "America/New_York"), task: aMillisecond}
		j.period = redlockcron.Daily(j.zone)
		start := instant(t, "2026-03-07T00:00:00-05:00")
		first, second := j.start(t, group, clockwork.NewFakeClockAt(start)), j.start(t, group, clockwork.NewFakeClockAt(start))
		for _, when := range []string{"2026-03-07T02:30:00-05:00", "2026-03-08T03:30:00-04:00", "2026-03-09T02:30:00-04:00"} {
			first.advanceTo(instant(t, when))
			require.NoError(t, first.result(), when)
			second.advanceTo(instant(t, when))
			require.ErrorIs(t, second.result(), redlockcron.ErrTaken, when)
		}
	}
}
