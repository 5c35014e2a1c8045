package master

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/quorum"
)

var epoch = time.Unix(1_000_000, 0)

func acquireOf(name string, now time.Time) *Acquire {
	return &Acquire{Request: Request{Claim: NewLayout("").NewClaim(name, "holder", Exclusive, now), Start: now}, TTL: time.Hour}
}

func releaseOf(acquire *Acquire, now time.Time) *Release {
	acquire.Claim.ended.Store(true)
	return &Release{Request: Request{Claim: acquire.Claim, Start: now}, TTL: acquire.TTL, Won: true, Token: 7}
}

func keysOf(entries []entry) (keys []string) {
	for _, e := range entries {
		keys = append(keys, e.request().Claim.Key)
	}
	return keys
}

// land ends the call of b.
func land(q *backlog, b *batch, again ...entry) {
	q.land(b)
	q.putBack(again)
}

func take(q *backlog, now time.Time) *batch {
	var b batch
	q.fill(&b, new([counterCount]int64), now)
	return &b
}

func TestCyclesBehindAFrozenMasterTakeBoundedMemory(t *testing.T) {
	var q backlog
	for i := range 100_000 {
		acquire := acquireOf(strconv.Itoa(i), epoch)
		require.True(t, q.push(acquire))
		require.True(t, needless(releaseOf(acquire, epoch), 0))
		q.raise(acquire.Claim.counter, int64(i+1))
	}
	require.LessOrEqual(t, q.len(), minSweep)
	require.Len(t, q.dirty, counterCount)
	require.Zero(t, take(&q, epoch).len())
}

func TestAFullBacklogRefusesUntilItsRequestsAreObsolete(t *testing.T) {
	var q backlog
	live := acquireOf("x", epoch)
	for range maxBacklog {
		require.True(t, q.push(live))
	}
	require.False(t, q.push(live))
	later, refusals := acquireOf("y", epoch.Add(2*quorum.RoundLimit)), 0
	for !q.push(later) {
		refusals++
		require.Less(t, refusals, minSweep)
	}
	require.Equal(t, 1, q.len())
}

func TestTheReleaseOfASentClaimWaitsAsLongAsItsKeyCanLast(t *testing.T) {
	for wait, sent := range map[time.Duration]int{time.Hour + longestFreeze: 1, time.Hour + longestFreeze + 1: 0} {
		var q backlog
		acquire := acquireOf("x", epoch)
		q.push(acquire)
		land(&q, take(&q, epoch))
		release := releaseOf(acquire, epoch)
		require.False(t, needless(release, 0))
		q.push(release)
		require.Len(t, take(&q, epoch.Add(wait)).releases, sent)
	}
}

func TestBatchesAreBoundedAndInOrder(t *testing.T) {
	var q backlog
	for i := range maxBatch + 1 {
		q.push(acquireOf(strconv.Itoa(i), epoch))
	}
	first := take(&q, epoch)
	require.Len(t, first.acquires, maxBatch)
	land(&q, first, first.acquires[0])
	second := take(&q, epoch).acquires
	require.Equal(t, []string{"0", strconv.Itoa(maxBatch)}, keysOf(second))
	require.False(t, q.ready())
}

func TestAKeyNeverExpiresBeforeItsLease(t *testing.T) {
	var b batch
	require.Equal(t, "1000", *b.millis(time.Second))
	require.Equal(t, "1001", *b.millis(time.Second + 1))
}

func TestAReleaseAndWhatFollowsItWaitForTheAcquireInFlight(t *testing.T) {
	var q backlog
	acquire, next := acquireOf("x", epoch), acquireOf("x", epoch)
	q.push(acquire)
	inFlight := take(&q, epoch)
	next.After = acquire.Claim
	q.push(releaseOf(acquire, epoch))
	q.push(next)
	q.push(acquireOf("y", epoch))
	require.Equal(t, []string{"y"}, keysOf(slices.Collect(take(&q, epoch).entries)))
	land(&q, inFlight)
	together := take(&q, epoch)
	require.Len(t, together.releases, 1)
	require.Len(t, together.acquires, 1)
}

func TestALeaveWaitsForEveryAttemptThatKeepsItsPlace(t *testing.T) {
	var q backlog
	place, early, winner := acquireOf("x", epoch).Claim, acquireOf("x", epoch), acquireOf("x", epoch)
	early.Place, early.Ticket = place, 1
	winner.Place, winner.Ticket, winner.After = place, 1, early.Claim
	q.push(early)
	inFlight := take(&q, epoch)
	q.push(winner) // on the other masters
	place.ended.Store(true)
	q.push(&Leave{Request{Claim: place, Start: epoch}})
	require.Zero(t, take(&q, epoch).len())
	land(&q, inFlight)
	last := take(&q, epoch)
	require.Len(t, last.others, 2)
	land(&q, last)
	require.Empty(t, q.joining)
}

func TestRenewalsGoFirstByNearestDeadline(t *testing.T) {
	var q backlog
	for i := range 2 * maxBatch {
		q.push(acquireOf(strconv.Itoa(i), epoch))
	}
	for _, left := range []time.Duration{time.Hour, time.Second, time.Minute} {
		q.push(&Extend{Request: acquireOf(left.String(), epoch).Request, Deadline: epoch.Add(left)})
	}
	require.Equal(t, []string{"1s", "1m0s", "1h0m0s"}, keysOf(take(&q, epoch).others))
}

func TestOnlyADistantMasterGetsSeveralCallsAtOnce(t *testing.T) {
	var near, far distance
	near.observe(100*time.Microsecond, 1)
	for range 1000 {
		near.observe(5*time.Millisecond, maxBatch) // busy, not distant
		far.observe(20*time.Millisecond, 1)
	}
	require.Equal(t, 1, near.window(16))
	require.Equal(t, 16, far.window(16))
}
