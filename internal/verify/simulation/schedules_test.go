package simulation

import (
	"context"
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
		l.serve("@every 20s", 5*second)
		l.serve("@every 25s", 30*second)
		l.serve("@every 20s", 55*second)
		l.serve("@every 25s", 56*second)
	})
	require.Equal(t, seconds(25, 20, 40, 50), l.runs)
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
	require.Equal(t, 2, strings.Count(l.log.String(), "no earlier times are replayed"))
}
