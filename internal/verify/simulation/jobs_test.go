package simulation

import (
	"context"
	"flag"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/jobs"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/schedule"
	"github.com/redfence/redfence/internal/verify/promise"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockcron"
)

var jobLength = flag.Duration("job-length", time.Hour, "the virtual time for which TestAMinutelyJob runs")

const minutelyName = "minutely"

// minutely is a job that three instances run, and what has become of its due times.
type minutely struct {
	*world
	work random

	mu               sync.Mutex
	successes        map[int64]int // by due time
	failures, panics int
	// asked counts, by due time, the runs that an operator has asked for. skipped has the times that one has skipped.
	asked   map[int64]int
	skipped map[int64]bool
	// early has the due times that were started before they had come.
	early []time.Time
	// reruns has the due times that were started though a majority had their success on record.
	reruns []time.Time
}

func (j *minutely) run(ctx context.Context, due time.Time, _ fencing.Token) error {
	recorded := j.recordedOn(due) >= majority(len(j.group))
	j.mu.Lock()
	length, fails, panics := j.work.upTo(20*second), j.work.chance(0.2), j.work.chance(0.3)
	if recorded && j.asked[due.UnixNano()] == 0 {
		j.reruns = append(j.reruns, due)
	}
	// The masters' clocks drift, and two clocks that are ahead together can run a time early.
	const slack = 2 * second
	if time.Until(due) > slack && !slices.ContainsFunc(j.group, func(m *master) bool { return due.Sub(m.clock()) <= slack }) {
		j.early = append(j.early, due)
	}
	j.mu.Unlock()
	select {
	case <-time.After(length):
	case <-ctx.Done():
		fails = true
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if fails && panics {
		j.panics++
		panic(errChore)
	} else if fails {
		j.failures++
		return errChore
	}
	j.successes[due.UnixNano()]++
	return nil
}

func (j *minutely) recordedOn(due time.Time) (masters int) {
	j.locked(func() {
		for _, m := range j.group {
			if promise.ShowsDone(m.server.Field(prefix+minutelyName+recordSuffix, "value"), due) {
				masters++
			}
		}
	})
	return masters
}

// steer has an operator apply one verb to a job that has begun at first.
func (j *minutely) steer(first time.Time) {
	c, ctx := j.clientOn(j.group...), context.Background()
	defer c.close()
	// A time that lies a few minutes away, so that its run is not under way.
	past, coming := time.Now().Truncate(time.Minute).Add(-5*time.Minute), time.Now().Truncate(time.Minute).Add(2*time.Minute)
	switch verb := oneOf(j.random, "pause", "trigger", "rerun", "skip"); {
	case verb == "pause":
		j.reachIf(verb, redlockcron.Pause(ctx, c.Client, minutelyName))
		time.Sleep(j.upTo(3 * time.Minute))
		for redlockcron.Resume(ctx, c.Client, minutelyName) != nil {
			time.Sleep(second)
		}
	case verb == "trigger":
		j.reachIf(verb, redlockcron.Trigger(ctx, c.Client, minutelyName))
	case verb == "rerun" && past.After(first):
		j.mu.Lock()
		j.asked[past.UnixNano()]++
		j.mu.Unlock()
		j.reachIf(verb, redlockcron.Rerun(ctx, c.Client, minutelyName, past))
	case verb == "skip":
		if err := redlockcron.Skip(ctx, c.Client, minutelyName, coming); j.reachIf(verb, err) {
			j.skipped[coming.UnixNano()] = true
		}
	}
}

func (j *minutely) reachIf(milestone string, err error) bool {
	if err == nil {
		j.reach(Milestone(milestone))
	}
	return err == nil
}

// loseRecord rolls every master back to a snapshot, or empties them, while the instances live on.
func (j *minutely) loseRecord() {
	lose := oneOf(j.random, (*master).restartEmpty, (*master).restartFromSnapshot)
	for _, m := range j.group {
		m.save()
	}
	time.Sleep(j.upTo(3 * time.Minute))
	for _, m := range j.group {
		lose(m)
	}
	time.Sleep(2 * time.Minute) // for the Recover, after which they put the record back
	j.reach("lost record")
}

// deploy starts three instances, of which one has a wrong clock. It returns what stops them all.
func (j *minutely) deploy() (stop func(crash bool)) {
	ctx, cancel := context.WithCancel(context.Background())
	var instances sync.WaitGroup
	clients := []*client{j.clientOn(j.group...), j.clientOn(j.group...), j.clientOn(j.group...)}
	for _, c := range clients[1:] {
		instances.Go(func() {
			_ = redlockcron.Run(ctx, c.Client, minutelyName, "* * * * *", j.run, redlock.WithTTL(10*second))
		})
	}
	wrong := jobs.Service{
		Policy: record.Policy{Name: minutelyName, Timetable: must(schedule.Parse("* * * * *", time.Local))},
		Lock:   lockopt.Options{TTL: 10 * second}, ClockError: oneOf(j.random, -24*time.Hour, -30*second, 30*second, 24*time.Hour),
		Func: func(ctx context.Context, due time.Time, token int64) error {
			return j.run(ctx, due, fencing.Token(token))
		},
	}
	instances.Go(func() { _ = wrong.Serve(ctx, (*engine.Client)(clients[0].Client)) })
	return func(crash bool) {
		for _, c := range clients {
			if crash {
				c.crash()
			}
		}
		cancel()
		instances.Wait()
		for _, c := range clients {
			c.close()
		}
	}
}

func TestAMinutelyJobSucceedsAtEveryDueTime(t *testing.T) {
	j := &minutely{successes: map[int64]int{}, asked: map[int64]int{}, skipped: map[int64]bool{}}
	var first, last time.Time
	var result Result
	scenario := Scenario{Name: "minutely-job", play: func(w *world) {
		j.world, j.work = w, w.fork()
		w.found(3)
		first = time.Now().Truncate(time.Minute).Add(time.Minute)
		for end := w.now() + *jobLength; w.now() < end; {
			stop := j.deploy()
			time.Sleep(second + w.upTo(4*time.Minute))
			w.loseMinority(0)
			time.Sleep(10*second + w.upTo(4*time.Minute))
			j.steer(first)
			if w.chance(0.4) {
				j.loseRecord()
			}
			stop(w.chance(0.5))
			w.reach("deploy")
			time.Sleep(oneOf(w.random, second, w.upTo(5*time.Minute)))
		}
		last = time.Now()
		stop := j.deploy()
		time.Sleep(10 * time.Minute)
		stop(false)
	}}
	synctest.Test(t, func(*testing.T) { result = scenario.Play(*firstSeed, false) })

	require.Empty(t, result.Violations)
	require.Empty(t, j.reruns)
	var dueTimes, twice int
	for due := first; due.Before(last); due = due.Add(time.Minute) {
		at := due.UnixNano()
		if j.skipped[at] && j.asked[at] == 0 {
			require.Zero(t, j.successes[at], "%v was skipped", due)
			continue
		}
		require.Positive(t, j.successes[at], "%v never succeeded", due)
		dueTimes, twice = dueTimes+1, twice+max(0, j.successes[at]-1-j.asked[at])
	}
	var triggered int
	for at := range j.successes {
		if at%int64(time.Minute) != 0 {
			triggered++
		}
	}
	require.Equal(t, result.Reached["trigger"], triggered)
	require.Empty(t, j.early)
	require.Positive(t, j.panics)
	require.Positive(t, result.Reached["lost record"])
	require.GreaterOrEqual(t, slices.Min(slices.Collect(maps.Keys(j.successes))), first.Add(-time.Minute).UnixNano()+1, "a time before the beginning was replayed")
	require.Positive(t, j.failures)
	// Only a crash between a success and its record may repeat one.
	require.LessOrEqual(t, twice, result.Reached["crash"])
	t.Logf("%d due times, %d failed runs, %d successes repeated; %v", dueTimes, j.failures, twice, result.Reached)
}
