package lane

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

func TestWhatArrivesDuringACallToANearMasterSharesTheNext(t *testing.T) {
	r := newRig(t)
	r.acquire("a")
	first := r.sends("acquire a")
	r.acquire("b")
	r.acquire("c")
	r.sends("nothing")
	r.answer(first)
	r.sends("acquire b, acquire c")
}

func TestOnlyADistantMasterGetsSeveralCallsAtOnce(t *testing.T) {
	var near, far Distance
	for second := range time.Duration(10) {
		now := began.Add(second * time.Second)
		near.observe(now, 100*time.Microsecond, 1)
		near.observe(now, 5*ms, script.MaxBatch) // busy, not distant
		far.observe(now, 20*ms, 1)
	}
	require.Equal(t, 1, near.window(16))
	require.Equal(t, 16, far.window(16))
}

func TestRenewalsGoFirstByNearestDeadlineAndThenReleases(t *testing.T) {
	r := newRig(t)
	held := r.hold("held")
	r.acquire("new")
	r.release(held)
	r.renew("later", time.Hour)
	r.renew("sooner", time.Second)
	r.sends("extend sooner, extend later, release held, acquire new")
}

func TestACallIsBoundedInOperationsAndInBytes(t *testing.T) {
	r := newRig(t)
	for i := range script.MaxBatch + 1 {
		r.acquire(strconv.Itoa(i))
	}
	r.answer(r.Next(r.now))
	r.answer(r.sends("acquire " + strconv.Itoa(script.MaxBatch)))

	for range 100 {
		r.acquire(strings.Repeat("x", 1024))
	}
	require.InDelta(t, maxCallBytes/1024, len(r.Next(r.now).Ops), 4)
}

func TestAReleaseAndWhatFollowsItWaitForTheAcquireInFlight(t *testing.T) {
	r := newRig(t).distant(20 * ms)
	first := r.acquire("x")
	inFlight := r.sends("acquire x")
	r.release(first)
	r.acquire("x").After = []*script.Claim{first.Claim}
	r.acquire("y")
	r.sends("acquire y")
	r.pass(20 * ms)
	r.answer(inFlight)
	r.sends("release x, acquire x")
}

func TestALeaveWaitsForEveryAttemptThatKeepsItsPlace(t *testing.T) {
	r := newRig(t).distant(20 * ms)
	place, attempt := r.request("x"), r.acquire("x")
	attempt.Place, attempt.Ticket = place.Claim, 1
	inFlight := r.sends("acquire x")
	place.Claim.Ended.Store(true)
	r.Push(r.now, &script.Leave{Request: place})
	r.sends("nothing")
	r.answer(inFlight)
	r.sends("leave x")
}

func TestATryAndItsEndorsementStayBehindTheReleaseOfAFailedAttempt(t *testing.T) {
	r := newRig(t).distant(20 * ms)
	failed := r.acquire("x")
	inFlight := r.sends("acquire x")
	r.release(failed)
	try := r.acquire("x")
	try.After = []*script.Claim{failed.Claim}
	r.sends("nothing")
	r.Push(r.now, &script.Endorse{Request: try.Request, OnReply: func(int, script.EndorseReply, error) {}})
	r.sends("nothing")
	r.answer(inFlight)
	r.sends("release x, acquire x, endorse x")
}

func TestAnIdleMasterIsAskedOnceASecond(t *testing.T) {
	r := newRig(t)
	require.True(t, r.WakeAt(r.now).IsZero(), "not before the client has used it")
	r.Watch(r.now)
	for range 3 {
		c, after := r.await()
		require.Equal(t, Heartbeat, after)
		require.True(t, c.Examine)
		r.answer(c)
	}
}

func TestAMasterIsExaminedUntilItPassesAndThenOnceASecondHoweverBusy(t *testing.T) {
	r := newRig(t)
	r.Watch(r.now)
	r.acquire("x")
	first := r.sends("acquire x")
	require.True(t, first.Examine)
	r.fail(first, forbidden)
	var examined []bool
	for range 5 {
		r.acquire("y")
		c, _ := r.await()
		examined = append(examined, c.Examine)
		r.answer(c)
		r.pass(400 * ms)
	}
	require.Equal(t, []bool{true, false, false, true, false}, examined)
}

func TestManyOperationsBringTheSweepForward(t *testing.T) {
	r := newRig(t).distant(ms)
	for sent := 1; sent <= sweepAfter+1; sent++ {
		r.acquire("x")
		c := r.sends("acquire x")
		require.Equal(t, sent > sweepAfter, c.Examine, "call %d", sent)
		r.answer(c)
	}
}

func TestAPausedMasterIsSentNothingTwice(t *testing.T) {
	r := newRig(t)
	r.acquire("x")
	call := r.sends("acquire x")
	r.pass(MinStall)
	probe := r.sends("a probe on a new connection")
	r.pass(300 * ms)
	r.answer(probe) // it wakes up, and happens to answer the probe first
	r.pass(ms)
	r.answer(call)
	r.pass(time.Second)
	r.sends("nothing")
}

func TestACallIsDeadOnceALaterOneIsAnswered(t *testing.T) {
	r := newRig(t)
	r.acquire("x")
	dead := r.sends("acquire x")
	r.pass(MinStall)
	r.answer(r.sends("a probe on a new connection"))
	again, after := r.await()
	require.Equal(t, "acquire x", describe(again))
	require.Less(t, after, 100*ms)
	require.True(t, again.entries[0].resent)
	require.Equal(t, dead.Number, again.GivenUp, "the master is told to refuse the first, should it still arrive")
}

func TestALargeCallGetsTheTimeThatANarrowLinkNeeds(t *testing.T) {
	r := newRig(t)
	for range 60 {
		r.renew(strings.Repeat("x", 900), time.Minute)
	}
	large := r.Next(r.now)
	r.pass(MinStall)
	r.answer(r.sends("a probe on a new connection"))
	r.pass(1500 * ms)
	r.sends("nothing")
	r.answer(large)
	r.sends("nothing")
}

func TestPatienceGrowsWhileCallsKeepDying(t *testing.T) {
	r := newRig(t)
	r.release(r.hold("x"))
	r.sends("release x")
	var waits []time.Duration
	for range 3 {
		probe, waited := r.await()
		r.answer(probe)
		again, _ := r.await()
		require.Equal(t, "release x", describe(again))
		waits = append(waits, waited)
	}
	require.IsIncreasing(t, waits)
}

func TestASilentMasterIsDownAndItsOperationsGoOnWaiting(t *testing.T) {
	r := newRig(t)
	r.acquire("x")
	call := r.sends("acquire x")
	r.pass(MinStall)
	r.sends("a probe on a new connection")
	r.acquire("y")
	r.pass(MinStall)
	require.Equal(t, Output{Down: ErrSilent}, r.Output())
	r.answer(call)
	r.sends("acquire y")
}

func TestAnOperationGetsASecondTryAfterAProbe(t *testing.T) {
	r := newRig(t)
	r.acquire("x")
	r.fail(r.sends("acquire x"), broken)
	r.answer(r.sends("a probe"))
	r.fail(r.sends("acquire x"), broken)
	require.Equal(t, []string{"x: EOF"}, r.givenUp())
}

func TestAFailedProbeFailsAllThatWaitsButKeepsTheReleases(t *testing.T) {
	r := newRig(t)
	r.release(r.hold("held"))
	r.fail(r.sends("release held"), broken)
	r.acquire("new")
	r.fail(r.sends("a probe"), broken)
	require.Equal(t, []string{"held: EOF", "new: EOF"}, r.givenUp())
	probe, _ := r.await()
	r.answer(probe)
	r.sends("release held")
}

func TestAReleaseThatKeepsFailingIsSentAgainWithGrowingPauses(t *testing.T) {
	for name, refuse := range map[string]func(*rig, *Call){
		"its connection breaks": func(r *rig, c *Call) { r.fail(c, broken) },
		"its call is refused":   func(r *rig, c *Call) { r.fail(c, forbidden) },
		"it is refused":         func(r *rig, c *Call) { r.answerWith(c, errors.New("NOREPLICAS")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.release(r.hold("x"))
			calls := 0
			for r.now.Sub(began) < time.Minute {
				c, _ := r.await()
				calls++
				if c.Probe {
					r.answer(c)
				} else {
					refuse(r, c)
				}
				require.Less(t, calls, 200)
			}
		})
	}
}

func TestARefusalBelongsToTheRequestThatCausedIt(t *testing.T) {
	r := newRig(t)
	r.acquire("a")
	r.acquire("b")
	bad := r.acquire("forbidden")
	r.acquire("d")
	r.fail(r.sends("acquire a, acquire b, acquire forbidden, acquire d"), forbidden)
	r.answer(r.sends("a probe"))
	r.answer(r.sends("acquire a, acquire b"))
	r.renew("held", time.Second)
	r.answer(r.sends("extend held")) // the search does not hold others up
	r.fail(r.sends("acquire forbidden, acquire d"), forbidden)
	r.fail(r.sends("acquire forbidden"), forbidden)
	r.answer(r.sends("acquire d"))
	require.Equal(t, []string{"forbidden: NOPERM"}, r.givenUp())

	r.release(bad)
	r.sends("nothing") // the master has run none of it
}

func TestAnAcquireThatCanNoLongerFinishIsNotSent(t *testing.T) {
	r := newRig(t).distant(20 * ms)
	r.acquire("late").Deadline = r.now.Add(100 * ms)
	r.acquire("patient").Deadline = r.now.Add(time.Second)
	r.now = r.now.Add(90 * ms)
	r.sends("acquire patient")
	require.Equal(t, []string{"late: " + ErrLate.Error()}, r.givenUp())
}

func TestABurstIsLetThroughButAStandingQueueIsOverload(t *testing.T) {
	r := newRig(t).distant(100 * time.Microsecond)
	serve := func(arrivals int) {
		for range arrivals {
			r.acquire("x")
		}
		c := r.Next(r.now)
		r.pass(100 * ms)
		r.answer(c)
	}
	for range 10 {
		serve(script.MaxBatch)
	}
	serve(4 * script.MaxBatch)
	for range 3 {
		require.False(t, r.Overloaded())
		serve(0)
	}
	for range 10 {
		serve(2 * script.MaxBatch)
	}
	require.True(t, r.Sheds(r.now, time.Time{}))
	for r.Due(r.now) {
		serve(0)
	}
	require.False(t, r.Sheds(r.now, time.Time{}), "there is room again")
	require.True(t, r.Sheds(r.now, r.now.Add(100*ms)), "but not for an attempt that would be cut short")
	for range 4 * script.MaxBatch {
		r.acquire("x")
	}
	require.True(t, r.Sheds(r.now, time.Time{}), "those that were shed are no burst")
	for range 20 {
		serve(1)
	}
	require.False(t, r.Overloaded())
}

func TestOneQuickAnswerOfAMasterThatWorksInBurstsLetsNoFloodIn(t *testing.T) {
	r := newRig(t).distant(100 * time.Microsecond)
	for range 40 * script.MaxBatch {
		r.acquire("x")
	}
	answerAfter := func(took time.Duration) {
		c := r.Next(r.now)
		if len(c.Ops) == 0 { // it only measures the distance
			r.pass(100 * time.Microsecond)
			r.answer(c)
			c = r.Next(r.now)
		}
		r.pass(took)
		r.answer(c)
	}
	for range 10 {
		answerAfter(100 * ms)
	}
	require.True(t, r.Sheds(r.now, time.Time{}))
	answerAfter(ms)
	require.True(t, r.Sheds(r.now, time.Time{}))
}

func TestCyclesBehindAFrozenMasterTakeBoundedMemory(t *testing.T) {
	r := newRig(t)
	for i := range 100_000 {
		r.release(r.acquire(strconv.Itoa(i)))
		require.True(t, r.Output().GivenUp[0].Result.Unsent)
	}
	require.LessOrEqual(t, r.backlog.len(), minSweep)
	r.sends("nothing")
}

func TestAFullBacklogRefusesUntilItsOperationsAreObsolete(t *testing.T) {
	r := newRig(t)
	live := r.acquire("x")
	for range maxBacklog {
		r.Push(r.now, live)
	}
	require.Equal(t, []string{"x: " + ErrOverloaded.Error()}, r.givenUp())
	r.now = r.now.Add(2 * quorum.VoteLifetime)
	for refusals := 0; r.backlog.len() > 1; refusals++ {
		r.acquire("y")
		require.Less(t, refusals, minSweep)
	}
}

func TestTheReleaseOfASentClaimWaitsAsLongAsItsKeyCanLast(t *testing.T) {
	for wait, sent := range map[time.Duration]string{time.Hour + longestFreeze: "release x", time.Hour + longestFreeze + 1: "nothing"} {
		r := newRig(t)
		r.release(r.hold("x"))
		r.now = r.now.Add(wait)
		r.sends(sent)
	}
}

func TestAClosedLaneSendsWhatItHasOnceMore(t *testing.T) {
	r := newRig(t)
	r.release(r.hold("x"))
	r.answerWith(r.sends("release x"), errors.New("NOREPLICAS"))
	r.Close()
	r.acquire("y")
	require.Equal(t, []string{"y: " + ErrClosed.Error()}, r.givenUp())
	r.answerWith(r.sends("release x"), errors.New("NOREPLICAS"))
	require.True(t, r.Drained())
	require.True(t, r.WakeAt(r.now).IsZero())
}

// serve keeps the backlog full for d. Each call takes distance, and perOperation for each of its operations. It returns the size of the last.
func (r *rig) serve(d, distance, perOperation time.Duration) (last int) {
	for end := r.now.Add(d); r.now.Before(end); {
		for r.backlog.len() < script.MaxBatch {
			r.acquire("x")
		}
		c := r.Next(r.now)
		r.pass(distance + perOperation*time.Duration(len(c.Ops)))
		r.answer(c)
		last = cmp.Or(len(c.Ops), last)
	}
	return last
}

func TestASlowMasterGetsSmallerCallsUntilItIsFastAgain(t *testing.T) {
	r := newRig(t).distant(10 * ms)
	require.LessOrEqual(t, r.serve(20*time.Second, 10*ms, 2*ms), 2*leastBudget)
	require.Equal(t, 10*ms, r.distance.Least(), "its own queue does not pass for distance")
	require.Equal(t, script.MaxBatch, r.serve(time.Second, 10*ms, 0))
}

func TestABusyLaneFollowsAMasterThatMovesAway(t *testing.T) {
	r := newRig(t).distant(100 * time.Microsecond)
	require.Equal(t, script.MaxBatch, r.serve(6*time.Second, 300*ms, 0), "small calls would not help a master that is only late")
	require.Equal(t, 16, r.window(r.now))
	r.serve(ms, 100*time.Microsecond, 0)
	require.Equal(t, 1, r.window(r.now))
}

func TestNeitherASlowCallNorItsBacklogIsOverload(t *testing.T) {
	r := newRig(t).distant(100 * time.Microsecond)
	r.acquire("slow")
	c := r.Next(r.now)
	for range 20 * script.MaxBatch {
		r.acquire("x")
	}
	r.pass(450 * ms)
	for ; c != nil; c = r.Next(r.now) {
		r.pass(10 * ms)
		r.answer(c)
		require.False(t, r.Sheds(r.now, time.Time{}))
	}
}

func TestAConnectionThatIsRefusedBesideOneThatWorksFailsNothing(t *testing.T) {
	r := newRig(t).distant(20 * ms)
	r.acquire("a")
	works := r.sends("acquire a")
	r.acquire("b")
	r.fail(r.sends("acquire b"), broken)
	r.sends("nothing")
	r.pass(20 * ms)
	r.answer(works)
	r.sends("acquire b")
	r.acquire("c")
	r.sends("nothing")
	require.Zero(t, r.Output())
	require.Equal(t, 16, r.window(r.now.Add(4*regrowth)))
}

func TestADeadMasterKeepsNoReleaseBeyondALeaseThatItNeverHad(t *testing.T) {
	r := newRig(t)
	held := r.request("x")
	r.now = r.now.Add(time.Second)
	held.Start = r.now
	r.Push(r.now, &script.Release{Request: held, TTL: 10 * time.Second, Won: true})
	r.probing = true
	for r.backlog.len() > 0 {
		probe, _ := r.await()
		r.fail(probe, broken)
	}
	require.InDelta(t, 11, r.now.Sub(held.Start).Seconds(), 1)
}

func TestACallThatWasGivenUpIsNamedUntilTheMasterCanNoteIt(t *testing.T) {
	r := newRig(t).distant(ms)
	r.acquire("x")
	lost := r.sends("acquire x")
	r.fail(lost, broken)
	for _, full := range []bool{true, false} {
		r.acquire("y")
		c, _ := r.await()
		require.Equal(t, lost.Number, c.GivenUp)
		r.Answered(r.now, c, Reply{Examined: true, RefusesWrites: full, Results: make([]any, len(c.Ops))})
	}
	require.Zero(t, r.givenUp())
	require.Zero(t, r.Machine.givenUp)
}

func TestNeitherRunOfACallThatWasTakenForDeadPassesForTheOnlyOne(t *testing.T) {
	r := newRig(t).distant(ms)
	r.acquire("x")
	first := r.sends("acquire x")
	probe, _ := r.await()
	r.answer(probe)
	second, _ := r.await()
	require.Equal(t, "acquire x", describe(second))
	for _, c := range []*Call{first, second} {
		r.answer(c)
		require.True(t, c.entries[0].resent)
	}
}

func TestCallersWithShortDeadlinesDoNotKeepAnIdleLaneOverloaded(t *testing.T) {
	r := newRig(t).distant(30 * ms)
	r.Watch(r.now)
	r.overloaded, r.aboveAt = true, r.now
	for range 2 {
		c, _ := r.await()
		r.Sheds(r.now, r.now.Add(100*ms))
		r.pass(30 * ms)
		r.answer(c)
	}
	require.False(t, r.Sheds(r.now, r.now.Add(100*ms)))
}
