package simulation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockcron"
)

// timeline runs a job on one master, with times counted from the midnight at which the virtual clock starts.
type timeline struct {
	*world
	// fails says whether the run of a due time fails.
	fails func(due time.Duration) bool

	mu sync.Mutex
	// runs has the due time of each run, and starts when it began.
	runs, starts []time.Duration
	log          strings.Builder
}

func onTimeline(t *testing.T, play func(*timeline)) *timeline {
	l := &timeline{fails: func(time.Duration) bool { return false }}
	synctest.Test(t, func(*testing.T) {
		Scenario{Name: t.Name(), play: func(w *world) {
			l.world, w.options = w, []redlock.Option{redlock.WithLogger(slog.New(slog.NewTextHandler(l, nil)))}
			w.start(1)
			w.expectRepaired(w.tryRepair(newServers)) // so that the job starts at midnight
			play(l)
		}}.Play(1, false)
	})
	return l
}

func (l *timeline) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(line)
}

func (l *timeline) until(at time.Duration) { time.Sleep(at - l.now()) }

// serve runs an instance until a time.
func (l *timeline) serve(schedule string, until time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), until-l.now())
	defer cancel()
	c := l.newClient(newRandom(1, 1), l.group)
	defer c.close()
	_ = redlockcron.Run(ctx, c.Client, "job", schedule, func(_ context.Context, due time.Time, _ fencing.Token) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.runs, l.starts = append(l.runs, due.Sub(l.began)), append(l.starts, l.now())
		if l.fails(due.Sub(l.began)) {
			return errChore
		}
		return nil
	})
}

func seconds(all ...time.Duration) []time.Duration {
	for i := range all {
		all[i] *= second
	}
	return all
}

func TestANewScheduleReplaysNothingAndThenCatchesUp(t *testing.T) {
	l := onTimeline(t, func(l *timeline) {
		l.until(35 * second)
		l.serve("@every 10s", 36*second)
		l.until(75 * second)
		l.serve("@every 10s", 85*second)
	})
	require.Equal(t, seconds(40, 50, 60, 70, 80), l.runs)
	require.Equal(t, 1, strings.Count(l.log.String(), "no earlier times are replayed"))
}

func TestAFailingTimeIsTriedAfterGrowingPausesAndHoldsUpNoOther(t *testing.T) {
	l := onTimeline(t, func(l *timeline) {
		l.fails = func(due time.Duration) bool { return due == 10*second }
		l.serve("@every 10s", 35*second)
	})
	require.Equal(t, seconds(10, 10, 10, 10, 20, 10, 30), l.runs)
	require.InDeltaSlice(t, seconds(10, 11, 13, 17, 20, 25, 30), l.starts, float64(second/2))
	require.Equal(t, 5, strings.Count(l.log.String(), `level=WARN msg="redlock: a job failed"`))
}

func TestATimeIsGivenUpOnceWhenItIs64DueTimesOld(t *testing.T) {
	l := onTimeline(t, func(l *timeline) {
		l.fails = func(due time.Duration) bool { return due == 2*second }
		l.tasks.Go(func() { l.serve("@every 2s", 141*second) })
		l.serve("@every 2s", 141*second)
		l.until(401 * second)
		l.serve("@every 2s", 409*second)
	})
	log := l.log.String()
	require.Equal(t, 2, strings.Count(log, "level=ERROR"), log)
	require.Contains(t, log, "count=1 ")
	require.Contains(t, log, "count=66 ", "of the 130 times that the downtime missed")
	require.NotContains(t, l.runs, 272*second)
	require.Contains(t, l.runs, 274*second)
}

func TestTwoSchedulesSideBySideDoNotResetEachOther(t *testing.T) {
	l := onTimeline(t, func(l *timeline) {
		l.tasks.Go(func() { l.serve("@every 20s", 65*second) })
		l.until(5 * second)
		l.serve("@every 25s", 30*second)
		l.serve("@every 25s", 65*second)
	})
	require.Equal(t, seconds(20, 25, 40, 50, 60), l.runs)
}

func TestGoingBackToAnOldScheduleReplaysNothing(t *testing.T) {
	l := onTimeline(t, func(l *timeline) {
		l.serve("CRON_TZ=UTC */10 * * * *", 5*second)
		l.until(2 * time.Hour)
		l.serve("CRON_TZ=UTC 5 * * * *", l.now()+second)
		l.serve("CRON_TZ=UTC */10 * * * *", l.now()+5*second)
	})
	require.Empty(t, l.runs)
}

func TestAJobThatHasLostItsDataRunsTheTimesOfThePauseAndNoEarlierOne(t *testing.T) {
	l := onTimeline(t, func(l *timeline) {
		l.endAfter(35*second, func() { l.group[0].server.Connect(io.Discard).Do("FLUSHALL") })
		l.serve("@every 10s", 85*second)
	})
	// The flush is a Recover, whose pause outlasts the times 40, 50 and 60. They run late.
	require.Equal(t, seconds(10, 20, 30, 40, 50, 60, 70, 80), l.runs)
	require.Equal(t, 1, strings.Count(l.log.String(), "no earlier times are replayed"), "the instance has put the record back")
}

// steer applies a verb at a time, through a client of its own.
func (l *timeline) steer(at time.Duration, verb func(context.Context, *redlock.Client, string) error) {
	l.tasks.Go(func() {
		l.until(at)
		c := l.newClient(newRandom(2, 2), l.group)
		defer c.close()
		if err := verb(context.Background(), c.Client, "job"); err != nil {
			_, _ = fmt.Fprintln(l, "the verb failed:", err)
		}
	})
}

func TestAVerbTakesEffectAtOnce(t *testing.T) {
	l := onTimeline(t, func(l *timeline) {
		l.steer(110*second, redlockcron.Pause)
		l.steer(350*second, redlockcron.Resume)
		l.steer(360*second, redlockcron.Trigger)
		l.steer(370*second, func(ctx context.Context, c *redlock.Client, job string) error {
			return errors.Join(redlockcron.Rerun(ctx, c, job, l.began.Add(100*second)), redlockcron.Skip(ctx, c, job, l.began.Add(400*second)))
		})
		l.serve("@every 100s", 505*second)
	})
	require.NotContains(t, l.log.String(), "the verb failed")
	require.InDeltaSlice(t, seconds(100, 200, 300, 360, 100, 500), l.runs, float64(second))
	require.InDeltaSlice(t, seconds(100, 350, 350, 360, 370, 500), l.starts, float64(second))
}

func TestANewInstanceLeavesTimeToPutBackWhatASnapshotHasLost(t *testing.T) {
	l := onTimeline(t, func(l *timeline) {
		l.endAfter(15*second, l.group[0].save)
		l.endAfter(45*second, func() {
			l.group[0].restartFromSnapshot()
			// The instance that knows better is the slower to hear that Redis is back.
			for _, c := range l.liveClients() {
				slower := c.link(l.group[0])
				l.locked(func() { slower.distance = 150 * ms })
			}
			l.serve("@every 10s", 105*second)
		})
		l.serve("@every 10s", 105*second)
	})
	require.Equal(t, seconds(10, 20, 30, 40, 50, 60, 70, 80, 90, 100), l.runs)
}

func TestAPanicIsAFailedTryWithItsStackInTheLog(t *testing.T) {
	l := onTimeline(t, func(l *timeline) {
		l.fails = func(time.Duration) bool {
			if len(l.runs) == 1 {
				panic("cannot reach https://hooks.example/SECRET")
			}
			return false
		}
		l.serve("@every 10s", 15*second)
	})
	require.Equal(t, seconds(10, 10), l.runs)
	require.Regexp(t, `a job failed.*error="panic: cannot reach https://hooks.example".*stack=.*schedules_test.go`, l.log.String())
}

func TestASuccessOutlastsAnOutageThatCostsItsLease(t *testing.T) {
	l := onTimeline(t, func(l *timeline) {
		l.fails = func(time.Duration) bool {
			if len(l.runs) == 1 {
				path := l.liveClients()[0].link(l.group[0])
				l.mu.Unlock() // which the log needs
				defer l.mu.Lock()
				l.endAfter(45*second, path.refuse())
			}
			return false
		}
		l.serve("@every 100s", 190*second)
	})
	require.Equal(t, seconds(100), l.runs)
}
