package simulation

import (
	"context"
	"flag"
	"maps"
	"slices"
	"strconv"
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

var jobLength = flag.Duration("job-length", 30*time.Minute, "the virtual time for which TestAMinutelyJob runs")

const minutelyName = "minutely"

// minutely is a job that three instances run, and what has become of its due times.
type minutely struct {
	*world
	work random

	mu        sync.Mutex
	successes map[int64]int // by due time
	failures  int
	// reruns has the due times that were started though a majority had their success on record.
	reruns []time.Time
}

func (j *minutely) run(ctx context.Context, due time.Time, _ fencing.Token) error {
	recorded := j.recordedOn(due) >= majority(len(j.group))
	j.mu.Lock()
	length, fails := j.work.upTo(20*second), j.work.chance(0.2)
	if recorded {
		j.reruns = append(j.reruns, due)
	}
	j.mu.Unlock()
	select {
	case <-time.After(length):
	case <-ctx.Done():
		fails = true
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if fails {
		j.failures++
		return errChore
	}
	j.successes[due.Unix()]++
	return nil
}

func (j *minutely) recordedOn(due time.Time) (masters int) {
	j.locked(func() {
		for _, m := range j.group {
			if strings.Contains(m.server.Field(prefix+minutelyName+"__redfence__once", "value"), strconv.FormatInt(due.UnixNano(), 10)+"=") {
				masters++
			}
		}
	})
	return masters
}

// deploy starts three instances, and returns what stops them all.
func (j *minutely) deploy() (stop func(crash bool)) {
	ctx, cancel := context.WithCancel(context.Background())
	var instances sync.WaitGroup
	clients := []*client{j.clientOn(j.group...), j.clientOn(j.group...), j.clientOn(j.group...)}
	for _, c := range clients {
		instances.Go(func() {
			_ = redlockcron.Run(ctx, c.Client, minutelyName, "* * * * *", j.run, redlock.WithTTL(10*second))
		})
	}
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
	j := &minutely{successes: map[int64]int{}}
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
			time.Sleep(w.upTo(4 * time.Minute))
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
		require.Positive(t, j.successes[due.Unix()], "%v never succeeded", due)
		dueTimes, twice = dueTimes+1, twice+j.successes[due.Unix()]-1
	}
	require.GreaterOrEqual(t, slices.Min(slices.Collect(maps.Keys(j.successes))), first.Unix(), "a time before the beginning was replayed")
	require.Positive(t, j.failures)
	// Only a crash between a success and its record may repeat one.
	require.LessOrEqual(t, twice, result.Reached["crash"])
	t.Logf("%d due times, %d failed runs, %d successes repeated; %v", dueTimes, j.failures, twice, result.Reached)
}
