package master

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/quorum"
)

var epoch = time.Unix(1_000_000, 0)

func acquireOf(name string, now time.Time) *Request {
	r := &Request{Op: Acquire, Claim: &Claim{}, Start: now, TTL: time.Hour}
	r.Claim.Init(NewLayout(""), name, "holder", now)
	return r
}

func releaseOf(acquire *Request, now time.Time) *Request {
	acquire.Claim.ended.Store(true)
	return &Request{Op: Release, Claim: acquire.Claim, Start: now, TTL: acquire.TTL, Token: 7}
}

func take(q *backlog, now time.Time) *batch {
	var b batch
	q.fill(&b, new([counterSlots]int64), now)
	return &b
}

func TestCyclesBehindAFrozenMasterTakeBoundedMemory(t *testing.T) {
	var q backlog
	for i := range 100_000 {
		acquire := acquireOf(strconv.Itoa(i), epoch)
		require.True(t, q.push(acquire))
		require.True(t, releaseOf(acquire, epoch).needless(0))
		q.raise(acquire.Claim.slot, int64(i+1))
	}
	require.LessOrEqual(t, len(q.entries), minSweep)
	require.Len(t, q.dirty, counterSlots)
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
	require.Len(t, q.entries, 1)
}

func TestTheReleaseOfASentClaimWaitsAsLongAsItsKeyCanLast(t *testing.T) {
	for wait, sent := range map[time.Duration]int{time.Hour + longestFreeze: 1, time.Hour + longestFreeze + 1: 0} {
		var q backlog
		acquire := acquireOf("x", epoch)
		q.push(acquire)
		require.Len(t, take(&q, epoch).acquires, 1)
		release := releaseOf(acquire, epoch)
		require.False(t, release.needless(0))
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
	q.putBack(first.acquires[:1])
	second := take(&q, epoch).acquires
	require.Equal(t, []string{"0", strconv.Itoa(maxBatch)}, []string{second[0].Claim.Key, second[1].Claim.Key})
	require.True(t, q.empty())
}

func TestAKeyNeverExpiresBeforeItsLease(t *testing.T) {
	var b batch
	require.Equal(t, "1000", *b.millis(time.Second))
	require.Equal(t, "1001", *b.millis(time.Second + 1))
}
