package record

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/schedule"
)

// epoch is the second 0 of these tests.
const epoch = Time(1_800_000_000 * time.Second)

func at(second int) Time { return epoch.Add(time.Duration(second) * time.Second) }

func secondOf(t Time) int { return int(time.Duration(t-epoch) / time.Second) }

func every(t *testing.T, seconds int) Timetable {
	timetable, err := schedule.Parse(fmt.Sprintf("@every %ds", seconds), time.UTC)
	require.NoError(t, err)
	return timetable
}

// rig plays instances against one record, which passes through its stored form at every step.
type rig struct {
	Record
	t      *testing.T
	policy Policy
	now    Time
	// starting makes the next decision that of an instance that has just started.
	starting bool
	holders  int
	// news adds up what the decisions have told.
	news News
}

// newRig has an instance start a job for every ten seconds.
func newRig(t *testing.T, p Policy) *rig {
	p.Timetable = every(t, 10)
	r := &rig{t: t, policy: p, now: epoch, starting: true}
	r.decide()
	return r
}

func (r *rig) clock() Clock { return r.Clock(r.now, r.now) }

func (r *rig) store() {
	r.Touch(r.clock())
	stored, err := Parse(r.String())
	require.NoError(r.t, err)
	r.Record = stored
}

// decide asks as the next holder of the job's lock.
func (r *rig) decide() Decision {
	r.holders++
	d := r.Decide(r.policy, Instance{Starting: r.starting, Holder: strconv.Itoa(r.holders)}, r.clock())
	r.starting = false
	r.news.GivenUp, r.news.Superseded = r.news.GivenUp+d.GivenUp, r.news.Superseded+d.Superseded
	r.store()
	return d
}

func (r *rig) start(due Time) Run {
	defer r.store()
	return r.Start(Run{Due: due, Start: r.now, Holder: strconv.Itoa(r.holders)})
}

func (r *rig) finish(run Run, result Result) {
	run.Result, run.End = result, r.now
	r.news.GivenUp += r.Finish(run, r.policy.Tries, r.clock()).GivenUp
	r.store()
}

// results says how the runs of some due times end, by second. An empty result is a crash. The others succeed.
type results map[int]Result

// serve follows the decisions up to a second, and returns each run as due@start.
func (r *rig) serve(until int, results results) string {
	var runs []string
	for r.now <= at(until) {
		d := r.decide()
		if !d.Run {
			require.Greater(r.t, d.Wake, r.now)
			r.now = d.Wake
			continue
		}
		require.Less(r.t, len(runs), 10_000, "the runs never end")
		run := r.start(d.Due)
		runs = append(runs, fmt.Sprintf("%d@%d", secondOf(d.Due), secondOf(r.now)))
		if result, listed := results[secondOf(d.Due)]; !listed {
			r.finish(run, Succeeded)
		} else if result != "" {
			r.finish(run, result)
		}
	}
	r.now = at(until)
	return strings.Join(runs, " ")
}

// deploy starts an instance with another schedule.
func (r *rig) deploy(seconds int) { r.policy.Timetable, r.starting = every(r.t, seconds), true }
