package record

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPolicies(t *testing.T) {
	for name, c := range map[string]struct {
		policy  Policy
		results results
		// The instance is away until from.
		from, until int
		want        string
		news        News
	}{
		"each time runs once":           {until: 30, want: "10@10 20@20 30@30"},
		"missed times run oldest first": {from: 35, until: 40, want: "10@35 20@35 30@35 40@40"},
		"a failure holds up no other":   {results: results{10: Failed}, until: 30, want: "10@10 10@11 10@13 10@17 20@20 10@25 30@30"},
		"nor does a crash":              {results: results{10: ""}, from: 25, until: 28, want: "10@25 20@25 10@26 10@28"},
		"tries are limited":             {policy: Policy{Tries: 2}, results: results{10: Failed}, until: 20, want: "10@10 10@11 20@20", news: News{GivenUp: 1}},
		"a crash is a try":              {policy: Policy{Tries: 2}, results: results{10: ""}, until: 20, want: "10@10 10@11 20@20", news: News{GivenUp: 1}},
		"in order": {
			policy: Policy{InOrder: true, Tries: 5}, results: results{10: Failed}, until: 30,
			want: "10@10 10@11 10@13 10@17 10@25 20@25 30@30", news: News{GivenUp: 1},
		},
		"latest only": {policy: Policy{LatestOnly: true}, from: 1005, until: 1010, want: "1000@1005 1010@1010", news: News{Superseded: 99}},
		"a later time ends the tries": {
			policy: Policy{LatestOnly: true}, results: results{10: Failed}, until: 29, want: "10@10 10@11 10@13 10@17 20@20", news: News{Superseded: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.policy)
			r.now = at(c.from)
			require.Equal(t, c.want, r.serve(c.until, c.results))
			require.Equal(t, c.news, r.news)
		})
	}
}

func TestAnInterruptedRunIsNoTry(t *testing.T) {
	r := newRig(t, Policy{Tries: 1})
	r.now = at(10)
	r.finish(r.start(r.decide().Due), Interrupted)
	require.Equal(t, "10@10", r.serve(10, nil))
	require.Equal(t, 1, r.LastRun(Run.IsSuccess).Tries)
	require.Nil(t, r.LastRun(Run.IsFailure))
}

func TestALongDowntimeGivesUpAllButTheLatestTimesUnlessTheOrderIsStrict(t *testing.T) {
	for inOrder, runs := range map[bool]int{false: Remembered, true: 200} {
		r := newRig(t, Policy{InOrder: inOrder})
		r.now = at(2000)
		require.Len(t, strings.Fields(r.serve(2000, nil)), runs)
		require.Equal(t, 200-runs, r.news.GivenUp)
	}
}

func TestEveryTimeOfALongPauseStaysOwed(t *testing.T) {
	r := newRig(t, Policy{})
	r.SetPaused(true, r.clock())
	require.Empty(t, r.serve(2000, nil))
	require.Len(t, r.Owed, Remembered)
	r.SetPaused(false, r.clock())
	runs := strings.Fields(r.serve(2000, nil))
	require.Len(t, runs, 200)
	require.Equal(t, "10@2000", runs[0])
	require.Zero(t, r.news)
}

func TestJitterIsBoundedTheSameEverywhereAndLetsLatestOnlyRun(t *testing.T) {
	p := Policy{Name: "job", Jitter: 8 * time.Second}
	runs := newRig(t, p).serve(208, nil)
	require.Equal(t, runs, newRig(t, p).serve(208, nil))
	delays := map[int]bool{}
	for run := range strings.FieldsSeq(runs) {
		var due, start int
		_, err := fmt.Sscanf(run, "%d@%d", &due, &start)
		require.NoError(t, err)
		require.InDelta(t, 3.5, start-due, 3.5)
		delays[start-due] = true
	}
	require.Greater(t, len(delays), 4)
	require.NotEmpty(t, newRig(t, Policy{Jitter: time.Minute, LatestOnly: true}).serve(200, nil))
}

func TestAScheduleRunsNothingForTheTimeInWhichAnotherWasInForce(t *testing.T) {
	r := newRig(t, Policy{})
	require.Equal(t, "10@10", r.serve(15, nil))
	r.deploy(1000)
	require.Empty(t, r.serve(45, nil))
	r.deploy(10)
	require.Equal(t, "50@50", r.serve(55, nil))
}

func TestAnInstanceThatWasOnlySlowLosesNothingToAnotherSchedule(t *testing.T) {
	r := newRig(t, Policy{})
	r.deploy(25)
	require.Equal(t, "25@25", r.serve(35, nil))
	r.policy.Timetable = every(t, 10)
	require.Equal(t, "10@35 20@35 30@35", r.serve(35, nil))
}

func TestATimeBelowTheLineIsGivenUpAndNotRunAgain(t *testing.T) {
	r := newRig(t, Policy{})
	for second := 10; second <= 10+Remembered; second++ {
		r.Done.add(at(second))
	}
	r.now = at(85)
	require.Equal(t, "80@85", r.serve(85, nil))
	require.Equal(t, 1, r.news.GivenUp)
}

func TestAnOperatorsVerbs(t *testing.T) {
	r := newRig(t, Policy{})
	require.Equal(t, "10@10 20@20 30@30", r.serve(35, nil))
	require.NoError(t, r.Rerun(at(20), r.clock()))
	r.Skip(at(50))
	require.Equal(t, "20@35 40@40 60@60", r.serve(65, nil))
	require.Equal(t, 2, r.Forget(at(40), r.clock()))
	require.Equal(t, "40@65 60@65", r.serve(65, nil))

	r.now = at(70)
	run := r.start(r.decide().Due)
	require.NoError(t, r.Rerun(at(70), r.clock()))
	r.finish(run, Succeeded)
	require.Equal(t, "70@70", r.serve(70, nil), "it was asked for while it ran")

	for range Remembered {
		require.NoError(t, r.Ask(r.FreeTime(r.clock()), r.clock()))
	}
	require.ErrorIs(t, r.Ask(r.FreeTime(r.clock()), r.clock()), errTooManyAsked)
}

func TestOneWrongClockNeitherReplaysNorRunsAheadNorStopsAJob(t *testing.T) {
	const year = 365 * 24 * time.Hour
	now := at(25)
	for name, c := range map[string]struct{ own, masters Time }{
		"this host's is ahead":   {now.Add(year), now},
		"this host's was reset":  {now.Add(-year), now},
		"the masters' is ahead":  {now, now.Add(year)},
		"the masters' was reset": {now, now.Add(-year)},
	} {
		r := newRig(t, Policy{})
		d := r.Decide(r.policy, Instance{Starting: true}, r.Clock(c.own, c.masters))
		require.True(t, d.Run, name)
		require.Equal(t, []Owed{{Due: at(10), Ready: at(10)}, {Due: at(20), Ready: at(20)}}, r.Owed, name)
		if c.masters == now {
			var first Record
			d = first.Decide(r.policy, Instance{Starting: true}, first.Clock(c.own, c.masters))
			require.Equal(t, Decision{Wake: at(30), News: News{Began: now}}, d, name)
		}
	}
}

// Each read may be answered by other masters, so their time can lie before the record's last change.
func TestMastersThatAreALittleBehindLetNoFastClockRunTheFuture(t *testing.T) {
	r := newRig(t, Policy{})
	masters := epoch.Add(-2 * Tolerance)
	d := r.Decide(r.policy, Instance{}, r.Clock(epoch.Add(24*time.Hour), masters))
	require.Equal(t, Decision{Wake: at(10)}, d)
}

func TestAJobGoesOnOnceAllClocksAreBackFromTheFuture(t *testing.T) {
	r := newRig(t, Policy{LatestOnly: true})
	r.now = at(100_000)
	require.Equal(t, "100000@100000", r.serve(100_000, nil))
	r.now = at(25)
	require.Equal(t, "30@30", r.serve(35, nil))
}

func TestAHealthyJobsRecordIsSmall(t *testing.T) {
	r := newRig(t, Policy{})
	r.serve(5000, nil)
	require.Less(t, len(r.String()), 1024)
}

// Whatever fails, crashes, is paused or is asked for, each due time succeeds once or is counted as given up.
func TestEveryDueTimeIsAccountedFor(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		policy := Policy{Tries: random.IntN(4), InOrder: seed%4 == 1, LatestOnly: seed%4 == 2, Jitter: time.Duration(seed%3) * 4 * time.Second}
		r, successes := newRig(t, policy), map[Time]int{}
		for step := 0; step < 300 || len(r.Owed) > 0; step++ {
			calm := step >= 300
			if calm || random.IntN(20) == 0 {
				r.SetPaused(!calm && !r.Paused, r.clock())
			}
			if !calm && random.IntN(60) == 0 {
				r.now, r.starting = r.now.Add(time.Duration(random.IntN(1500))*time.Second), true
			}
			d := r.decide()
			require.LessOrEqual(t, len(r.Owed), 2*Remembered)
			require.Less(t, len(r.String()), 12<<10)
			if !d.Run {
				r.now = d.Wake
				continue
			}
			require.False(t, r.Paused)
			require.LessOrEqual(t, d.Due, r.now)
			require.Zero(t, successes[d.Due], "seed %d: a success was run again", seed)
			require.True(t, !policy.InOrder || d.Due == r.Owed[0].Due)
			run := r.start(d.Due)
			require.True(t, policy.Tries == 0 || run.Tries <= policy.Tries)
			switch result := []Result{Succeeded, Succeeded, Failed, Interrupted, ""}[random.IntN(5)]; {
			case calm || result == Succeeded:
				successes[d.Due]++
				r.finish(run, Succeeded)
			case result != "":
				r.finish(run, result)
			}
		}
		dueTimes := secondOf(r.Schedules[0].Entered) / 10
		require.Equal(t, dueTimes, len(successes)+r.news.GivenUp+r.news.Superseded, "seed %d", seed)
	}
}

func TestManyTimesThatKeepFailingHoldUpNoLaterOne(t *testing.T) {
	r, failing := newRig(t, Policy{}), results{}
	for i := range Remembered {
		failing[-10*i] = Failed
		require.NoError(t, r.Ask(at(-10*i), r.clock()))
	}
	require.Contains(t, r.serve(10, failing), "10@10")
}

func TestABacklogThatGoesWithItsScheduleIsCounted(t *testing.T) {
	r := newRig(t, Policy{})
	r.SetPaused(true, r.clock())
	r.serve(1005, nil)
	r.deploy(1_000_000)
	r.SetPaused(false, r.clock())
	require.Len(t, strings.Fields(r.serve(1020, nil)), Remembered)
	r.now = at(10_000)
	r.decide()
	require.Equal(t, 100-Remembered, r.news.GivenUp)
}

func TestInstancesOnEitherSideOfADueTimeDoNotRewriteTheRecord(t *testing.T) {
	r := newRig(t, Policy{})
	r.SetPaused(true, r.clock())
	r.serve(1000, nil)
	ahead := r.String()
	r.now = at(999)
	r.decide()
	require.Equal(t, ahead, r.String())
}
